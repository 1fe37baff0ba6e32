"""The verdict's benchmark. With the training, it takes about two hours on two cores."""

import argparse

from benchmarks.runner import each
from benchmarks.sources import measuring, shipping, summary
from benchmarks.sources.cases import cases, skewed_cases
from benchmarks.sources.drawn import drawn_cases
from benchmarks.tables import keep

_WITH_THE_PAPER, _RESEEDED = 3, 6  # every so many cases; the kinds of model take turns in fives


def real() -> None:
    keep(each(measuring.real, ((case.name, (case,)) for case in cases())), "sources")


def drawn() -> None:
    names = ((part, c.name) for part in ("tuning", "held_out") for *_, c in drawn_cases(part))
    keep(each(measuring.drawn, ((name, (part, name)) for part, name in names)), "sources_drawn")


def paper() -> None:
    """The DFMs' rates, on a sample of the real cases and on the drawn ones for tuning."""
    named = [(case.name, (case,)) for case in list(cases())[::_WITH_THE_PAPER]]
    named += [(case.name, (case.name,)) for *_, case in drawn_cases("tuning")]
    keep(each(measuring.dfms, named), "sources_dfms")


def reseeded() -> None:
    """A sample, and every confounded case in which the report has to choose among classes."""
    chosen = [
        case
        for number, case in enumerate(cases())
        if number % _RESEEDED == 0 or (case.kind == "confounded" and len(case.sources) > 2)
    ]
    keep(each(measuring.reseeded, ((case.name, (case,)) for case in chosen)), "sources_reseeded")


def skewed() -> None:
    keep(each(measuring.real, ((c.name, (c,)) for c in skewed_cases())), "sources_skewed")


if __name__ == "__main__":
    known = (real, drawn, paper, reseeded, skewed, shipping.ship, shipping.trials, summary.report)
    steps = {step.__name__: step for step in known}
    parser = argparse.ArgumentParser("python -m benchmarks.sources", description=__doc__)
    parser.add_argument("steps", nargs="+", choices=steps)
    for name in parser.parse_args().steps:
        steps[name]()
