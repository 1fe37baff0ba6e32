"""Choosing a rule's thresholds with Optuna, on cases whose truth is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
from pydantic import Field

from freq_shortcuts.auditing.verdicts.scoring import Flags, ScoredCases
from freq_shortcuts.utils.config import Settings
from freq_shortcuts.utils.process_state import silenced

T = TypeVar("T", bound=Settings)
_WORTH_A_MOVE = 0.02  # of the recall; a smaller gain is one or two cases, and mostly luck
_POPULATION = 20  # of NSGA-II, which then has 15 generations in the default number of trials
_FOLDS = 3


class TuningSettings(Settings):
    """The budgets are shares of the clean cases, and hold in each family of cases."""

    cases: str | None = None  # a file of the user's own labelled cases
    trials: int = Field(default=300, ge=2)
    false_alarms: float = Field(default=0.1, ge=0, lt=1)  # that may get a `shortcut`
    stopped: float = Field(default=0.5, ge=0, le=1)  # that may fail the gate


@dataclass(frozen=True, eq=False)
class Study:
    """A search for the most recall within a `budget` of false alarms.

    It varies the thresholds in `bounds`, and leaves the others as they are. `flags` is the rule.
    """

    name: str
    bounds: Mapping[str, tuple[float, float]]
    flags: Flags
    budget: float
    trials: int
    seed: int = 0

    def run(
        self, cases: ScoredCases, counted: np.ndarray, start: T, *, tries_start: bool
    ) -> tuple[T, pd.DataFrame]:
        """Return the best thresholds on the `counted` cases, and a row for each trial.

        With `tries_start`, trial 0 is the `start`, which is kept unless another is clearly better.
        """
        import optuna

        rates_of = cases.rater(counted)
        points: list[T] = []

        def objective(trial: optuna.Trial) -> tuple[float, float]:
            values = {
                name: round(trial.suggest_float(name, low, high), 2)
                for name, (low, high) in self.bounds.items()
            }
            is_start = tries_start and trial.number == 0
            points.append(start if is_start else start.model_copy(update=values))
            return rates_of(cases.flagged(self.flags, points[-1]))

        with silenced("optuna"):
            sampler = optuna.samplers.NSGAIISampler(population_size=_POPULATION, seed=self.seed)
            study = optuna.create_study(directions=["maximize", "minimize"], sampler=sampler)
            if tries_start:
                inside = {n: np.clip(getattr(start, n), *ends) for n, ends in self.bounds.items()}
                study.enqueue_trial(inside)
            study.optimize(objective, n_trials=self.trials)
        recall, false_alarms = np.array([t.values for t in study.get_trials(deepcopy=False)]).T
        positives = int(cases.cases["shortcut"][counted].sum())
        best = self._best(recall, false_alarms, positives)
        is_near_best = recall[0] >= recall[best] - _WORTH_A_MOVE
        if tries_start and false_alarms[0] <= self.budget and is_near_best:
            best = 0
        table = pd.DataFrame(map(dict, points))[list(self.bounds)].rename_axis("trial")
        table = table.reset_index().assign(
            study=self.name,
            recall=recall,
            false_alarms=false_alarms,
            chosen=table.index == best,
            on_front=table.index.isin([trial.number for trial in study.best_trials]),
        )
        return points[best], table

    def _best(self, recall: np.ndarray, false_alarms: np.ndarray, positives: int) -> int:
        """Return the trial with the fewest false alarms, of those with about the best recall.

        Those are within one standard error of it, for so many `positives`. The very best recall
        owes something to luck, and uses up the budget, which new cases then exceed. If no trial is
        within the budget, only the nearest ones count.
        """
        is_allowed = false_alarms <= max(self.budget, false_alarms.min())
        highest = min(recall[is_allowed].max(), 1.0)
        standard_error = np.sqrt(highest * (1 - highest) / max(positives, 1))
        is_good = is_allowed & (recall >= highest - standard_error)
        return int(np.lexsort((-recall, false_alarms, ~is_good))[0])


def tune(studies: Sequence[Study], table: pd.DataFrame, start: T) -> tuple[T, pd.DataFrame]:
    """Return the thresholds after the `studies`, one after the other, and a row for each trial.

    The row of a study's chosen trial also has its cross-validated rates. For those, each fold of
    the cases is judged by studies of the other folds, which never see the `start`, since that was
    chosen on all of them.
    """
    cases = ScoredCases.of(table)
    everything = np.ones(len(cases.cases), dtype=bool)
    folds = cases.folds(_FOLDS)
    held_out = np.zeros((len(studies), len(folds)))
    for fold in np.unique(folds):
        point = start
        for shares, study in zip(held_out, studies, strict=True):
            point = study.run(cases, folds != fold, point, tries_start=False)[0]
            shares[folds == fold] = cases.flagged(study.flags, point)[folds == fold]
    point = start
    tables = []
    for shares, study in zip(held_out, studies, strict=True):
        point, trials = study.run(cases, everything, point, tries_start=True)
        validated = cases.rater(everything)(shares)
        trials.loc[trials["chosen"], ["validated_recall", "validated_false_alarms"]] = validated
        tables.append(trials)
    return point, pd.concat(tables, ignore_index=True)
