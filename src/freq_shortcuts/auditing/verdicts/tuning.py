"""Choosing a rule's thresholds with Optuna, on cases whose truth is known.

A table of cases has a row for each class. The rows of one `case` are judged together: it is flagged
if any of them is, and it either has a `shortcut` or not. Each `family` of cases counts alike.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field

from freq_shortcuts.utils.borrowing import silenced
from freq_shortcuts.utils.config import Settings

T = TypeVar("T", bound=Settings)
Flags = Callable[[Mapping[str, np.ndarray], Any], np.ndarray]  # from columns and thresholds
_REPEATS = 6  # of each case, with the noise that another sample of images would give
_NOISE_OF_GAPS, _NOISE_OF_RATES = 0.1, 0.06
_WORTH_A_MOVE = 0.02  # of the recall


class TuningSettings(Settings):
    """The budgets are shares of the clean cases."""

    cases: str | None = None  # a file of the user's own labelled cases
    trials: int = Field(default=300, ge=2)
    false_alarms: float = Field(default=0.1, ge=0, lt=1)  # that may get a `shortcut`
    stopped: float = Field(default=0.3, ge=0, le=1)  # that may fail the gate


@dataclass(frozen=True, eq=False)
class Study(Generic[T]):
    """A search within `bounds`, which leaves the other thresholds as they are at its `start`."""

    name: str
    start: T
    bounds: Mapping[str, tuple[float, float]]
    flags: Flags
    cases: pd.DataFrame
    budget: float

    def run(self, trials: int, seed: int = 0) -> tuple[T, pd.DataFrame]:
        """The best point within the budget, and a row for each trial. Trial 0 is the `start`.

        Trials are drawn at random, so that a set can be left out of the choice among them. That
        gives the cross-validated rates, which stand in the row of the chosen trial.
        """
        import optuna

        points, flagged = [], []

        def rates(trial: optuna.Trial) -> tuple[float, float]:
            values = {name: trial.suggest_float(name, *ends) for name, ends in self.bounds.items()}
            values = {name: round(value, 2) for name, value in values.items()}
            points.append(self.start.model_copy(update=values if trial.number else {}))
            flagged.append(self._flagged(points[-1]))
            return tuple(self._rates(flagged[-1]))

        with silenced("optuna"):
            sampler = optuna.samplers.RandomSampler(seed)
            study = optuna.create_study(directions=["maximize", "minimize"], sampler=sampler)
            study.optimize(rates, n_trials=trials)
        shares = np.array(flagged)
        recall, false_alarms = self._rates(shares).T
        best = self._choice(recall, false_alarms)
        if false_alarms[0] <= self.budget and recall[0] >= recall[best] - _WORTH_A_MOVE:
            best = 0
        table = (
            pd.DataFrame(map(dict, points))[list(self.bounds)].rename_axis("trial").reset_index()
        )
        table = table.assign(study=self.name, recall=recall, false_alarms=false_alarms)
        table["chosen"] = table["trial"] == best
        table["on_front"] = table["trial"].isin([t.number for t in study.best_trials])
        table.loc[best, ["validated_recall", "validated_false_alarms"]] = self._validated(
            shares[1:]
        )
        return points[best], table

    @cached_property
    def _each_case(self) -> pd.DataFrame:
        return self.cases.groupby("case", sort=False)[["family", "set", "shortcut"]].first()

    @cached_property
    def _remeasured(self) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each column as `[repeat, row]`, in the order of the cases; and where each case starts."""
        numbers, rng = pd.factorize(self.cases["case"])[0], np.random.default_rng(0)
        columns = {}
        for name, column in self.cases.select_dtypes(float).items():
            values, noise = column.to_numpy(), rng.normal(size=(_REPEATS, len(column)))
            if str(name).endswith("gap"):
                values = values * np.exp(_NOISE_OF_GAPS * noise)
            else:
                values = values + _NOISE_OF_RATES * noise * (name != "top")
            columns[str(name)] = values[:, numbers.argsort(kind="stable")]
        return columns, np.cumsum([0, *np.bincount(numbers)[:-1]])

    def _flagged(self, point: T) -> np.ndarray:
        """For each case, the share of its repeats that are flagged."""
        columns, starts = self._remeasured
        return np.logical_or.reduceat(self.flags(columns, point), starts, axis=1).mean(0)

    def _weights(self, cases: pd.DataFrame) -> np.ndarray:
        """`[case, 2]`: what each counts in the recall, and in the share of false alarms."""
        each = 1 / cases.groupby(["family", "shortcut"])["set"].transform("size")
        weights = np.stack([each * cases["shortcut"], each * ~cases["shortcut"]], 1)
        return weights / np.maximum(weights.sum(0), 1e-9)

    @cached_property
    def _all_weights(self) -> np.ndarray:
        return self._weights(self._each_case)

    def _rates(self, shares: np.ndarray) -> np.ndarray:
        return shares @ self._all_weights

    def _choice(self, recall: np.ndarray, false_alarms: np.ndarray) -> int:
        """If no trial is within the budget, it is the nearest."""
        return int(np.lexsort((false_alarms, -recall, np.maximum(false_alarms, self.budget)))[0])

    def _validated(self, shares: np.ndarray) -> np.ndarray:
        cases, judged = self._each_case, np.zeros(shares.shape[1])
        for name in cases["set"].unique():
            out = (cases["set"] == name).to_numpy()
            best = self._choice(*(shares[:, ~out] @ self._weights(cases[~out])).T)
            judged[out] = shares[best, out]
        return self._rates(judged)
