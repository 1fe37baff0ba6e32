"""The real benchmark. `measure` takes about an hour on two cores, and the rest read its tables."""

import argparse

from benchmarks.sources import measuring, summary
from benchmarks.sources.cases import cases
from benchmarks.sources.drawn import drawn_cases
from benchmarks.tables import keep

_SAMPLE = 7  # every seventh case is in the sample, which thus has every kind of model


def measure() -> None:
    keep(measuring.each(measuring.real, ((c.name, (c,)) for c in cases())), "sources")
    names = ((part, c.name) for part in ("tuning", "held_out") for *_, c in drawn_cases(part))
    keep(measuring.each(measuring.drawn, ((n, (p, n)) for p, n in names)), "sources_drawn")


def on_the_sample(measure: str) -> None:
    sample = ((case.name, (case,)) for case in list(cases())[::_SAMPLE])
    keep(measuring.each(getattr(measuring, measure), sample), f"sources_{measure}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.sources", description=__doc__)
    parser.add_argument("step", choices=["measure", "audited", "reseeded", "report"])
    step = parser.parse_args().step
    {"measure": measure, "report": summary.report}.get(step, lambda: on_the_sample(step))()
