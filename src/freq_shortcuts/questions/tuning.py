"""Choosing the rule's thresholds with Optuna, on cases whose truth is known.

The table of cases has a row for each class, with its measures. Rows of one `case` are judged
together: it is found if any of them is a `shortcut`, and stopped if any isn't `none`. A case is
`confounded` or not, and each `family` of cases counts alike.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from freq_shortcuts.base.borrowing import silenced
from freq_shortcuts.base.config import Settings
from freq_shortcuts.questions.rule import Thresholds, verdicts_of

_PRICE = 5  # of each share over a budget, in shares of confounded cases


class Budget(Settings):
    """The shares of clean cases that may get a `shortcut`, and that may fail the gate."""

    false_alarms: float = 0.08
    stopped: float = 0.3


@dataclass(frozen=True)
class Rates:
    """Shares of the confounded cases that are `found` and `passed`, and of the clean ones."""

    found: float
    passed: float
    false_alarms: float
    stopped: float

    @classmethod
    def of(cls, cases: np.ndarray, confounded: np.ndarray, verdicts: np.ndarray) -> "Rates":
        """For rows whose `cases` are numbered from 0."""
        truth, flagged, stopped = (
            np.bincount(cases, each) > 0
            for each in (confounded, verdicts == "shortcut", verdicts != "none")
        )
        shares = (flagged[truth], ~stopped[truth], flagged[~truth], stopped[~truth])
        return cls(*(float(share.mean()) if len(share) else 0.0 for share in shares))

    def worth(self, budget: Budget) -> float:
        """To pass a confounded model is the worst fault, so it counts twice."""
        excess = (self.false_alarms - budget.false_alarms, self.stopped - budget.stopped)
        return self.found - 2 * self.passed - _PRICE * sum(max(share, 0) for share in excess)


def tuned(
    cases: pd.DataFrame, budgets: dict[str, Budget], trials: int = 600, seed: int = 0
) -> Thresholds:
    """The thresholds that find the most within the `budgets`, which are by family."""
    import optuna

    families = [
        (
            pd.factorize(rows["case"])[0],
            {str(c): rows[c].to_numpy() for c in rows},
            budgets[str(name)],
        )
        for name, rows in cases.groupby("family")
    ]
    bounds = {
        name: (field.metadata[0].ge, field.metadata[1].le)
        for name, field in Thresholds.model_fields.items()
    }

    def worth(trial: optuna.Trial) -> float:
        least = Thresholds(**{n: trial.suggest_float(n, *ends) for n, ends in bounds.items()})
        return sum(
            Rates.of(numbers, rows["confounded"], verdicts_of(rows, least)).worth(budget)
            for numbers, rows, budget in families
        )

    with silenced("optuna"):
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=trials // 3)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.optimize(worth, n_trials=trials)
    return Thresholds(**study.best_params)
