"""The thresholds of one audit, and the Optuna trials that they were chosen from."""

from functools import lru_cache
from typing import TypeVar

import pandas as pd

from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.verdicts.cases import SHIPPED_TRIALS, labelled_cases, run_studies
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.auditing.verdicts.tuning import TuningSettings
from freq_shortcuts.paper.rule import Rule

Tuned = TypeVar("Tuned", Thresholds, Rule)


def tune_thresholds(own_cases: pd.DataFrame | None, audit: AuditSettings) -> pd.DataFrame:
    """Return Optuna's trials, among which the `chosen` ones have the thresholds of the two rules.

    Where the user has changed a threshold of the verdict, all of its thresholds stand as given.
    """
    tunes_verdict = not audit.fixes_thresholds
    if own_cases is not None:
        return run_studies(labelled_cases(own_cases), audit.tuning, tunes_verdict, audit.paper)
    return _on_the_shipped_cases(audit.tuning, tunes_verdict, audit.paper).copy()


@lru_cache
def _on_the_shipped_cases(settings: TuningSettings, verdict: bool, paper: bool) -> pd.DataFrame:
    """The default studies are seeded, so their trials come with the package. A test reruns them."""
    if settings != TuningSettings():
        return run_studies(labelled_cases(), settings, verdict, paper)
    trials = pd.read_csv(SHIPPED_TRIALS)
    is_wanted = trials["study"].map({"verdict": verdict, "gate": verdict, "rule": paper})
    if not is_wanted.any():
        return trials.loc[[], ["trial", "study", "chosen"]]
    return trials[is_wanted].dropna(axis=1, how="all").reset_index(drop=True)


def chosen_in(trials: pd.DataFrame, kind: type[Tuned]) -> Tuned:
    """Return the thresholds of the chosen trials. Each study has chosen some of them."""
    chosen = trials[trials["chosen"]]
    names = [name for name in kind.model_fields if name in chosen]
    return kind.parse({name: float(chosen[name].dropna().iloc[0]) for name in names})


def thresholds_of(trials: pd.DataFrame, audit: AuditSettings) -> Thresholds:
    """Return the user's own thresholds if they have changed any, and else the tuned ones."""
    if audit.fixes_thresholds:
        return Thresholds.parse(audit.thresholds)
    return chosen_in(trials, Thresholds)
