"""The Optuna study that the shipped thresholds come from, and the comparison of searches."""

import re
from collections.abc import Iterable

import pandas as pd

from benchmarks.planted.auditing import evidence, resumed
from benchmarks.planted.cases import UNSEEN_KIND, Case, cases
from benchmarks.planted.summary import NEGATIVE_ROLES
from benchmarks.real_images import RESULTS
from benchmarks.tables import keep, show
from freq_shortcuts import AuditSettings
from freq_shortcuts.verdicts.decision import confirmed
from freq_shortcuts.verdicts.thresholds import EFFECT_OF, Thresholds
from freq_shortcuts.verdicts.tuning import Tuning, optimise

CAP = 0.025  # half of the 5% that must hold on other models
TRIALS = 1500
# The upper end keeps the study from silencing natural shortcuts, which count as false alarms here.
LEVELS = [step / 20 for step in range(2, 13)]
_COMPARED = r"c-(cifar10|fashion|two_class)-[01]"  # the slower searches can afford these
_NUDGES = (0.05, 0.1, 0.15)


def _evidence(chosen: Iterable[Case], search: str) -> pd.DataFrame:
    table = resumed(chosen, evidence, search)
    return table.assign(role=table["role"].mask(table["kind"] == UNSEEN_KIND, "left out"))


def _rates(table: pd.DataFrame, flagged: pd.Series) -> tuple[float, float]:
    """Recall, and the share of false alarms."""
    roles = table["role"]
    return flagged[roles == "positive"].mean(), flagged[roles.isin(NEGATIVE_ROLES)].mean()


def _flagged(table: pd.DataFrame, thresholds: Thresholds) -> pd.Series:
    alpha = AuditSettings().alpha
    flags = (confirmed(rows, thresholds, alpha)[0] for _, rows in table.groupby("model"))
    return pd.concat(flags).sort_index()


def _fragility(table: pd.DataFrame, thresholds: Thresholds) -> float:
    """The mean error rate if all the thresholds were a little higher, or a little lower."""

    def rates(nudge: float) -> tuple[float, float]:
        moved = {name: max(0.01, value + nudge) for name, value in thresholds.model_dump().items()}
        return _rates(table, Thresholds(**moved).passes(table))

    return sum(1 - rates(nudge)[0] + rates(-nudge)[1] for nudge in _NUDGES) / len(_NUDGES)


def study(table: pd.DataFrame, trials: int = TRIALS) -> Tuning[Thresholds]:
    """Most recall under the cap. Ties go to the least fragile thresholds, then to the lowest."""

    def objective(thresholds: Thresholds) -> float:
        recall, false_alarms = _rates(table, _flagged(table, thresholds))
        if false_alarms > CAP:
            return CAP - false_alarms
        return recall - 0.01 * _fragility(table, thresholds)

    levels = dict.fromkeys(EFFECT_OF, LEVELS)
    return optimise(
        Thresholds, levels, objective, "recall", trials, 0, lambda t: -sum(t.model_dump().values())
    )


def tune() -> None:
    table = _evidence(cases("tuning"), "contrast")
    best = study(table).best
    keep(table.drop(columns="mask").assign(flagged=_flagged(table, best)), "planted_tuning")
    (RESULTS / "thresholds.json").write_text(
        best.model_dump_json(indent=1, include=set(EFFECT_OF)) + "\n"
    )
    recall, false_alarms = _rates(table, _flagged(table, best))
    print(
        f"Tuned: {best}. On the tuning part: recall {recall:.3f}, false alarms {false_alarms:.3f}."
    )
    if best != Thresholds():
        print("These differ from the shipped ones, in src/freq_shortcuts/verdicts/thresholds.py.")


def compare_searches() -> None:
    """Each search is judged with thresholds that were tuned for it."""
    rows = []
    compared = [case for case in cases("tuning") if re.fullmatch(_COMPARED, case.name)]
    for search in ("contrast", "dfm", "learned", "hfss"):
        table = _evidence(compared, search)
        flagged, roles = _flagged(table, study(table, TRIALS // 5).best), table["role"]
        positives, negatives = flagged[roles == "positive"], flagged[roles.isin(NEGATIVE_ROLES)]
        rows.append(
            {
                "search": search,
                "found": f"{positives.sum()} of {len(positives)}",
                "false alarms": f"{negatives.sum()} of {len(negatives)}",
            }
        )
    keep(pd.DataFrame(rows), "planted_searches")
    show("The searches on the tuning part", pd.DataFrame(rows))
