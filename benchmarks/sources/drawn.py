"""The drawn traces and planted patterns that the same rule must find, at 28 and 32 px."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

from benchmarks.planted import cases as planted_cases
from benchmarks.planted import truth as planted_truth
from benchmarks.traces import cases as trace_cases
from benchmarks.traces import truth as trace_truth


def drawn_cases(part: str) -> Iterator[tuple[str, ModuleType, Any]]:
    """Of `tuning` or `held_out`: each case, after its set and the module that trains it."""
    yield from (("traces", trace_truth, case) for case in trace_cases.cases(part))
    yield from (("patterns", planted_truth, case) for case in planted_cases.cases(part))
