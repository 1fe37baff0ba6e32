"""The thresholds that an audit used, their rates on the labelled cases, and Optuna's trials."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.verdicts.cases import labelled_cases, verdict_cases, verdict_studies
from freq_shortcuts.auditing.verdicts.scoring import ScoredCases
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.auditing.verdicts.tuning import TuningSettings
from freq_shortcuts.tracking.metrics import Metric
from freq_shortcuts.tracking.runs import ChildRun, TrackedRun

_SHOWN_STUDIES = ("verdict", "rule")  # the gate's study has one threshold, and no child runs
_TRIALS_PER_STUDY = 10
_RATES = ("recall", "false_alarms")
_VALIDATED_RATES = ("validated_recall", "validated_false_alarms")
# The columns of a table of trials that hold neither a threshold nor a rate.
_TRIAL_DESCRIPTORS = ("trial", "study", "chosen", "on_front")


def record_thresholds(run: TrackedRun, result: AuditResult, own_cases: pd.DataFrame | None) -> None:
    """Record the thresholds of an audit as parameters, their rates as metrics, and the trials.

    `own_cases` are the labelled cases that the user has added to those of the package.
    """
    provenance = result.provenance
    trials = _trials_behind(result)
    is_tuned = (trials["study"] == "verdict").any()
    run.log_settings(
        {"audit": {"thresholds": provenance.thresholds}, "tuned_rule": provenance.tuned_rule}
    )
    run.log_tags({"thresholds": "tuned" if is_tuned else "given"})
    run.log_metrics(_rates_on_cases(Thresholds.parse(provenance.thresholds), own_cases))
    run.log_metrics(_rates_of_chosen(trials))
    run.log_children([_as_child(trial) for trial in best_trials(trials).to_dict("records")])


def _trials_behind(result: AuditResult) -> pd.DataFrame:
    """Return the trials of the studies whose choice the audit used.

    A run from the node `judge` with the user's own thresholds still holds the earlier trials.
    """
    trials = result.trials
    chosen = trials[trials["chosen"] & (trials["study"] != "rule")]
    for name, used in result.provenance.thresholds.items():
        if name in chosen and (chosen[name].dropna() != used).any():
            return trials[trials["study"] == "rule"]
    return trials


def _rates_on_cases(thresholds: Thresholds, own_cases: pd.DataFrame | None) -> Iterator[Metric]:
    """Yield the rates of the verdict and of the gate on the labelled cases, and their counts."""
    cases = ScoredCases.of(verdict_cases(labelled_cases(own_cases)))
    has_shortcut = cases.cases["shortcut"].to_numpy(bool)
    yield Metric("thresholds/cases_with_shortcut", has_shortcut.sum())
    yield Metric("thresholds/clean_cases", (~has_shortcut).sum())
    rates_of = cases.rater(np.ones_like(has_shortcut))
    for study in verdict_studies(TuningSettings()):
        rates = rates_of(cases.flagged(study.flags, thresholds))
        for name, value in zip(_RATES, rates, strict=True):
            yield Metric(f"thresholds/{study.name}/{name}", value)


def _rates_of_chosen(trials: pd.DataFrame) -> Iterator[Metric]:
    """Yield the rates that only the tuning knows: the cross-validated ones, and the rule's."""
    for trial in trials[trials["chosen"]].to_dict("records"):
        names = (*_RATES, *_VALIDATED_RATES) if trial["study"] == "rule" else _VALIDATED_RATES
        for name in names:
            yield Metric(f"thresholds/{trial['study']}/{name}", trial[name])


def best_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the chosen trials, and after them others that are spread over each Pareto front."""
    studies = [trials[trials["study"] == name] for name in _SHOWN_STUDIES]
    best = [_best_of_study(study) for study in studies if len(study)]
    if not best:
        return trials.head(0)
    return pd.concat(best).sort_values("chosen", ascending=False, kind="stable")


def _best_of_study(trials: pd.DataFrame) -> pd.DataFrame:
    """Return one study's chosen trial and some of its Pareto front. Of ties, one is enough."""
    chosen = trials[trials["chosen"]]
    distinct = pd.concat([chosen, trials[trials["on_front"]]]).drop_duplicates(list(_RATES))
    others = distinct[~distinct["chosen"]].sort_values("false_alarms")
    count = min(len(others), _TRIALS_PER_STUDY - len(chosen))
    places = np.linspace(0, len(others) - 1, count).round().astype(int)
    return pd.concat([chosen, others.iloc[places]])


def _as_child(trial: Mapping[Any, Any]) -> ChildRun:
    """Return a row of the trials as a child run, with its thresholds and its rates."""
    thresholds = {}
    rates = {}
    for column, value in trial.items():
        if column in _TRIAL_DESCRIPTORS or pd.isna(value):
            continue
        if column.endswith(_RATES):
            rates[column] = value
        else:
            thresholds[column] = value
    name = f"{trial['study']}, trial {trial['trial']}"
    if trial["chosen"]:
        name += " (chosen)"
    return ChildRun(name, {"optuna_study": trial["study"]}, thresholds, rates)
