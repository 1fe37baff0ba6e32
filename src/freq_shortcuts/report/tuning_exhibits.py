"""The figure and the table of the Optuna studies that tune the thresholds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from freq_shortcuts.report import drawing
from freq_shortcuts.report.exhibit import Exhibit

_RATES = ["recall", "false_alarms"]
_VALIDATED_RATES = ["validated_recall", "validated_false_alarms"]
# Every other column of the trials holds a threshold.
_NOT_THRESHOLDS = ["trial", "study", "chosen", "on_front", *_RATES, *_VALIDATED_RATES]


class _StudyNames(NamedTuple):
    """What the report calls a study, and the thresholds that its first trial starts from."""

    title: str
    first_trial: str


_STUDIES = {
    "verdict": _StudyNames(title="The verdict", first_trial="shipped"),
    "rule": _StudyNames(title="The paper's criterion", first_trial="the paper's"),
}


def tuning_exhibits(trials: pd.DataFrame) -> Iterator[Exhibit]:
    """Yield a figure of each study's trials, and a table of its first and its chosen thresholds."""
    studies = [study for study in _STUDIES if study in set(trials["study"])]
    if not studies:
        return
    figure, axes = drawing.panels(1, len(studies), width=4.2, height=2.9)
    rows = []
    for panel, study in zip(axes[0], studies, strict=True):
        names = _STUDIES[study]
        # The columns that are dropped hold the other study's thresholds.
        own_trials = trials[trials["study"] == study].dropna(axis=1, how="all")
        first = own_trials.iloc[0]
        chosen = own_trials[own_trials["chosen"]].iloc[0]
        _draw_trials(panel, own_trials, {names.first_trial: first, "chosen": chosen})
        panel.set(
            title=names.title,
            xlabel="false alarm rate",
            ylabel="share of shortcuts found",
            ylim=(0, 1),
        )
        rows.append(_table_row(names.title, names.first_trial, first))
        rows.append(_table_row(names.title, "chosen", chosen) | dict(chosen[_VALIDATED_RATES]))

    caption = (
        "Each point is a set of thresholds that Optuna tried on cases whose shortcuts are known. "
        "On the Pareto front, no other trial finds more shortcuts with fewer false alarms. Of the "
        "trials that find about the most shortcuts within the budget of false alarms, the one with "
        "the fewest false alarms is chosen."
    )
    yield Exhibit("tuning", "Tuning the thresholds", caption, trials, figure, folded=True)

    caption = (
        "Recall is here the share of the known shortcuts that are found. Expect the validated "
        "rates, which are cross-validated over the sets of cases. The others are from the cases "
        "that the thresholds were tuned on."
    )
    table = pd.DataFrame(rows)[["rule", "point", *_RATES, *_VALIDATED_RATES, "thresholds"]]
    table = table.round(2).rename(columns=lambda name: name.replace("_", " "))
    yield Exhibit("thresholds", "The thresholds", caption, table, folded=True)


def _table_row(rule: str, point: str, trial: pd.Series) -> dict[str, Any]:
    """Return a trial's rates, and its thresholds as one text, under the names of its row."""
    thresholds = trial[trial.index.difference(_NOT_THRESHOLDS, sort=False)]
    text = ", ".join(f"{name} {value:g}" for name, value in thresholds.items())
    return {"rule": rule, "point": point, **trial[_RATES], "thresholds": text}


def _draw_trials(axes: Axes, trials: pd.DataFrame, marked: dict[str, pd.Series]) -> None:
    """Draw the trials' recall against their false alarms, with their Pareto front.

    `marked` holds two trials by name. The first gets a black cross, and the second a red ring.
    """
    front = trials[trials["on_front"]].sort_values("false_alarms")
    axes.plot(
        trials["false_alarms"], trials["recall"], ".", color=drawing.GREY, ms=2, label="trial"
    )
    axes.plot(
        front["false_alarms"], front["recall"], ".-", color=drawing.BLUE, label="Pareto front"
    )
    for (name, trial), marker in zip(marked.items(), ("kx", "ro"), strict=True):
        axes.plot(trial["false_alarms"], trial["recall"], marker, mfc="none", ms=9, label=name)
    axes.legend(loc="lower right")
