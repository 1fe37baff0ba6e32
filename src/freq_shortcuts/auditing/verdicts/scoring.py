"""A rule's recall and false alarms, on cases whose truth is known.

A table of cases has a row for each class. The rows of one `case` are judged together: it is flagged
if any of them is, and it either has a `shortcut` or not. Cases belong to a `family`, such as the
real ones or the user's own, and those of one `set` share their images.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

Flags = Callable[[Mapping[str, np.ndarray], Any], np.ndarray]  # from columns and thresholds
_REPEATS = 6  # of each case, with the noise that another sample of images would give
# About how far the benchmark's measures move when an audit gets another seed.
_NOISE_OF_GAPS = 0.1  # on a logarithmic scale
_NOISE_OF_RATES = 0.06
_EXACT = ("top",)


@dataclass(frozen=True, eq=False)
class ScoredCases:
    """Cases that are ready to score many thresholds on.

    Attributes:
        cases: a row for each case, with its `family`, its `set` and whether it has a `shortcut`.
        columns: each measure as `[repeat, row]`, with the rows in the order of the cases.
        starts: the first row of each case.
    """

    cases: pd.DataFrame
    columns: dict[str, np.ndarray]
    starts: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        """Return the cases of the `table`, repeated so that no threshold sits at one's edge."""
        numbers = pd.factorize(table["case"])[0]
        order = numbers.argsort(kind="stable")
        rng = np.random.default_rng(0)
        columns = {}
        for name, column in table.drop(columns="shortcut").select_dtypes([float, bool]).items():
            columns[str(name)] = _remeasured(str(name), column.to_numpy(), rng)[:, order]
        cases = table.groupby("case", sort=False)[["family", "set", "shortcut"]].first()
        return cls(cases, columns, np.cumsum([0, *np.bincount(numbers)[:-1]]))

    def flagged(self, flags: Flags, thresholds: Any) -> np.ndarray:
        """Return, for each case, the share of its repeats that are flagged."""
        rows = flags(self.columns, thresholds)
        shares: np.ndarray = np.logical_or.reduceat(rows, self.starts, axis=1).mean(0)
        return shares

    def rater(self, counted: np.ndarray) -> Callable[[np.ndarray], tuple[float, float]]:
        """Return a function from `flagged` shares to the recall and the false alarms.

        Only the `counted` cases are rated. The recall is the mean over the families. The false
        alarms are those of the worst family, so that an easy one frees no budget for the others.
        """
        members = pd.get_dummies(self.cases["family"]).to_numpy(float) * counted[:, None]
        has_shortcut = self.cases["shortcut"].to_numpy(bool)[:, None]
        positives = _averaging(members * has_shortcut)
        negatives = _averaging(members * ~has_shortcut)

        def rates(shares: np.ndarray) -> tuple[float, float]:
            recalls = shares @ positives
            recall = recalls.mean() if len(recalls) else 0.0
            return float(recall), float((shares @ negatives).max(initial=0))

        return rates

    def folds(self, count: int) -> np.ndarray:
        """Return each case's fold. A set stays whole, and each family is spread over the folds."""
        sets = self.cases.groupby("family")["set"].transform(lambda each: pd.factorize(each)[0])
        return sets.to_numpy(int) % count


def _remeasured(name: str, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `[repeat, row]`. Each row draws its own noise, so further cases change none."""
    if values.dtype == bool or name in _EXACT:
        return np.tile(values, (_REPEATS, 1))
    noise = rng.spawn(1)[0].normal(size=(len(values), _REPEATS)).T
    if name.endswith("gap"):
        return values * np.exp(_NOISE_OF_GAPS * noise)
    return values + _NOISE_OF_RATES * noise


def _averaging(members: np.ndarray) -> np.ndarray:
    """Return the weights that average each family, without the families that have no member."""
    present = members[:, members.any(0)]
    return present / present.sum(0)
