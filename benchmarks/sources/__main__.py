"""The verdict's benchmark. With the training, it takes about 90 minutes on two cores."""

import argparse

from benchmarks.runner import each
from benchmarks.sources import measuring, shipping, summary
from benchmarks.sources.cases import cases, skewed_cases
from benchmarks.sources.drawn import drawn_cases
from benchmarks.tables import keep

_WITH_THE_PAPER, _RESEEDED = 3, 6  # every so many cases; the kinds of model take turns in fives


def real() -> None:
    named = ((case.name, (case, not n % _WITH_THE_PAPER)) for n, case in enumerate(cases()))
    keep(each(measuring.real, named), "sources")


def drawn() -> None:
    names = ((part, c.name) for part in ("tuning", "held_out") for *_, c in drawn_cases(part))
    keep(each(measuring.drawn, ((name, (part, name)) for part, name in names)), "sources_drawn")


def reseeded() -> None:
    named = ((case.name, (case,)) for case in list(cases())[::_RESEEDED])
    keep(each(measuring.reseeded, named), "sources_reseeded")


def skewed() -> None:
    keep(each(measuring.real, ((c.name, (c, False)) for c in skewed_cases())), "sources_skewed")


if __name__ == "__main__":
    steps = {s.__name__: s for s in (real, drawn, reseeded, skewed, shipping.ship, summary.report)}
    parser = argparse.ArgumentParser("python -m benchmarks.sources", description=__doc__)
    parser.add_argument("steps", nargs="+", choices=steps)
    for name in parser.parse_args().steps:
        steps[name]()
