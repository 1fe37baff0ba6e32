"""What `fs.audit` makes of each case. The verdicts are drawn from its measures afterwards."""

from typing import Any

import pandas as pd

import freq_shortcuts as fs
from benchmarks.sources import truth
from benchmarks.sources.cases import Case
from benchmarks.sources.drawn import drawn_cases
from freq_shortcuts.paper.rule import dfm_rates

_SETTINGS = {
    "illustrated": 0,
    "stop_near_chance": False,
    "method": "gradient",
    "tuning": {"trials": 2},
}
_CROSSED = 10  # images of each class from a second source
_WORDS = ["class", "verdict", "severity", "reason", "sentence", "display_name", "paper_measures"]


def measures_of(subject: Any, paper: bool, **more: Any) -> pd.DataFrame:
    """A row for each class. With `paper`, the columns such as `tpr_0.05` have its DFMs' rates."""
    result = fs.audit(subject.classifier, subject.audited, paper=paper, settings=_SETTINGS, **more)
    table = result.verdicts.drop(columns=_WORDS).filter(regex="^(?!dfm_|.*_rule)")
    causes = {label: found.cause for label, found in result.differences.items()}
    table["cause"] = table["label"].map(lambda label: causes.get(label, "spectrum"))
    if paper:
        rates = dfm_rates(result.rates).pivot(
            index="label", columns="top", values=["tpr", "fpr", "lead"]
        )
        table = table.join(rates.set_axis([f"{name}_{top}" for name, top in rates], axis=1))
    return table.assign(recall_units=result.recall["n_units"][: len(table)])


def real(case: Case, paper: bool) -> pd.DataFrame:
    """With its sources named, and a few images from a second one."""
    found, shifted = truth.subject(case), truth.crossed_images(case, _CROSSED)
    known = truth.truth_of(case, found.classifier).drop(columns="recall")
    return known.join(measures_of(found, paper, source_column="source", shifted_images=shifted))


def reseeded(case: Case) -> pd.DataFrame:
    """With another seed, and with the second source's images given but no source named."""
    found, shifted = truth.subject(case), truth.crossed_images(case, _CROSSED)
    known = truth.truth_of(case, found.classifier).drop(columns="recall")
    return known.join(measures_of(found, False, seed=1, shifted_images=shifted))


def drawn(part: str, name: str) -> pd.DataFrame:
    group, module, case = next(each for each in drawn_cases(part) if each[2].name == name)
    found = module.subject(case)
    known = found.truth.rename(columns={"model": "case", "recall_lost": "true_lost"})
    known = known.reindex(
        columns="case class role kind share true_cause true_lost even_accuracy".split()
    )
    return known.assign(set=group, part=part).join(measures_of(found, part == "tuning"))
