"""A mean with its interval, and a claim that is weighed by it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from freq_shortcuts.utils.statistics import wilson_interval


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval, from `count` cases."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    count: int = 0

    @staticmethod
    def mean(values: Iterable[float]) -> "Estimate":
        """With Student's interval. Values that are NaN are left out."""
        known = np.array([value for value in values if not math.isnan(value)], float)
        if len(known) < 2:
            return Estimate(*known.tolist(), count=len(known))  # type: ignore[misc]
        reach = stats.t.ppf(0.975, len(known) - 1) * stats.sem(known)
        mean = float(known.mean())
        return Estimate(mean, mean - reach, mean + reach, len(known))

    @staticmethod
    def share(values: Iterable[float]) -> "Estimate":
        """With Wilson's interval, which is wide enough for cases that are shares themselves."""
        cases = np.array(list(values), float)
        if not len(cases):
            return Estimate()
        return Estimate(cases.mean(), *wilson_interval(cases.sum(), len(cases)), len(cases))

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


@dataclass(frozen=True)
class Claim:
    """It holds if what is `measured` lies above the `bar`. `cases` says what is counted."""

    name: str
    claim: str
    measured: str
    estimate: Estimate = Estimate()
    bar: float = math.nan
    cases: str = ""

    @property
    def holds(self) -> str:
        if not self.estimate.count:
            return "not measured"
        if self.estimate.low > self.bar + 1e-12:
            return "yes"
        return "no" if self.estimate.high < self.bar else "unclear"

    def row(self) -> dict[str, object]:
        words = {"name": self.name, "claim": self.claim, "measured": self.measured}
        scale = f"{self.estimate.count} {self.cases}" if self.estimate.count else ""
        judged = {"bar": self.bar, "scale": scale, "holds": self.holds}
        return words | self.estimate.columns("value") | judged
