"""A mean with its interval, and a claim that is weighed by it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from freq_shortcuts.utils.statistics import wilson_interval

_ROUNDING = 1e-12  # an interval that clears the bar by no more than this doesn't clear it


@dataclass(frozen=True)
class Estimate:
    """A `value` with its 95% interval, from `count` cases. What is unknown is NaN."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    count: int = 0

    @staticmethod
    def mean(values: Iterable[float]) -> "Estimate":
        """Return the mean of the values that aren't NaN, with Student's interval.

        A single value has no interval.
        """
        known = np.array([value for value in values if not math.isnan(value)], float)
        if len(known) == 0:
            return Estimate()
        mean = float(known.mean())
        if len(known) == 1:
            return Estimate(mean, count=1)
        half_width = stats.t.ppf(0.975, len(known) - 1) * stats.sem(known)
        return Estimate(mean, mean - half_width, mean + half_width, len(known))

    @staticmethod
    def share(values: Iterable[float]) -> "Estimate":
        """Return the mean of values from 0 to 1, with Wilson's interval.

        That is meant for flags, and is wide enough for cases that are shares themselves.
        """
        cases = np.array(list(values), float)
        if not len(cases):
            return Estimate()
        low, high = wilson_interval(cases.sum(), len(cases))
        return Estimate(cases.mean(), low, high, len(cases))

    def columns(self, name: str) -> dict[str, float]:
        """Return the estimate as the cells `name`, `name_low` and `name_high` of a table."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


@dataclass(frozen=True)
class Claim:
    """One of the paper's claims. It holds if the whole interval of its measure is above the `bar`.

    Attributes:
        name: its key in the tables and in MLflow.
        claim: what the paper says.
        measured: what the `estimate` is of.
        cases: what the estimate's `count` counts, in the plural.
    """

    name: str
    claim: str
    measured: str
    estimate: Estimate = Estimate()
    bar: float = math.nan
    cases: str = ""

    @property
    def holds(self) -> str:
        """Return `yes`, `no`, `unclear` if the interval doesn't decide, or `not measured`."""
        if not self.estimate.count:
            return "not measured"
        if self.estimate.low > self.bar + _ROUNDING:
            return "yes"
        return "no" if self.estimate.high < self.bar else "unclear"

    def row(self) -> dict[str, object]:
        """Return the claim's row of the table `claims`."""
        return {
            "name": self.name,
            "claim": self.claim,
            "measured": self.measured,
            **self.estimate.columns("value"),
            "bar": self.bar,
            "scale": f"{self.estimate.count} {self.cases}" if self.estimate.count else "",
            "holds": self.holds,
        }
