"""The drawn traces and planted patterns that the same rule must find, at 28 and 32 px."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

from benchmarks.planted import cases as planted_cases
from benchmarks.planted import truth as planted_truth
from benchmarks.traces import cases as trace_cases
from benchmarks.traces import truth as trace_truth

_TRACES = {"cifar10": 16, "fashion": 3, "two_class": 6, "two_class_decoy": 2}  # models a task
_PATTERNS = {"cifar10": 2, "two_class": 8}


def drawn_cases(part: str) -> Iterator[tuple[str, ModuleType, Any]]:
    """Of `tuning` or `held_out`: each case, after its set and the module that trains it."""
    for name, cases, truth, counts in (
        ("traces", trace_cases, trace_truth, _TRACES),
        ("patterns", planted_cases, planted_truth, _PATTERNS),
    ):
        for case in cases.cases(part):
            series, _, number = case.name.split("-")
            if series != "first" and int(number) < counts.get(case.task.name, 0):
                yield name, truth, case
