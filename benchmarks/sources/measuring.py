"""What `fs.audit` makes of each case. The verdicts are drawn from its measures afterwards."""

from typing import Any

import pandas as pd

import freq_shortcuts as fs
from benchmarks.sources import truth
from benchmarks.sources.cases import Case
from benchmarks.sources.drawn import drawn_cases
from freq_shortcuts.paper.rule import RATES, dfm_rates

_SETTINGS = {
    "illustrated": 0,
    "stop_near_chance": False,
    "method": "gradient",
    "tuning": {"trials": 2},
}
_CROSSED = 10  # images of each class from a second source
_JUDGED = ["class", "verdict", "severity", "reason", "sentence", "files_unexplained"]


def measures_of(subject: Any, **more: Any) -> pd.DataFrame:
    """A row for each class."""
    result = fs.audit(subject.classifier, subject.audited, paper=False, settings=_SETTINGS, **more)
    table = result.verdicts.drop(columns=_JUDGED).filter(regex="^(?!dfm_|display_|paper_|.*_rule)")
    causes = {label: found.cause for label, found in result.differences.items()}
    table["cause"] = table["label"].map(lambda label: causes.get(label, "spectrum"))
    shifted = result.recall[result.recall["images"] == "shifted"].set_index("label")
    return table.assign(
        recall_units=result.test_recall["n_units"],
        shifted_recall=shifted["recall"],
        shifted_units=shifted["n_units"],
    )


def _real(case: Case, **more: Any) -> pd.DataFrame:
    found = truth.subject(case)
    known = truth.truth_of(case, found.classifier).drop(columns="recall")
    known = known.rename(columns={"own_source": "confounded"})
    shifted = truth.crossed_images(case, _CROSSED)
    return known.join(measures_of(found, shifted_images=shifted, **more))


def real(case: Case) -> pd.DataFrame:
    """With its sources named, and a few images from a second one."""
    return _real(case, source_column="source")


def reseeded(case: Case) -> pd.DataFrame:
    """With another seed, and with the second source's images given but no source named."""
    return _real(case, seed=1)


def _drawn_subject(part: str, name: str) -> tuple[str, Any]:
    group, module, case = next(each for each in drawn_cases(part) if each[2].name == name)
    return group, module.subject(case)


def drawn(part: str, name: str) -> pd.DataFrame:
    group, found = _drawn_subject(part, name)
    known = found.truth.rename(columns={"model": "case", "recall_lost": "true_lost"})
    known = known.reindex(
        columns="case class role kind share true_cause true_lost even_accuracy".split()
    )
    return known.assign(set=group, part=part).join(measures_of(found))


def dfms(case: Case | str) -> pd.DataFrame:
    """For a real case, or a drawn one by name: a row for each class and DFM, with its rates."""
    is_real = isinstance(case, Case)
    found = truth.subject(case) if is_real else _drawn_subject("tuning", case)[1]
    result = fs.audit(found.classifier, found.audited, settings=_SETTINGS)
    rates = dfm_rates(result.rates).assign(case=case.name if is_real else case)
    return rates[["case", "label", *RATES]]
