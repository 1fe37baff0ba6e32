"""Intervals for rates, for their differences, and for gaps."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

_Z = float(special.ndtri(0.975))


@dataclass(frozen=True)
class Estimate:
    """A value, and its interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%})"


def wilson_interval(hits: float, count: float) -> tuple[float, float]:
    if not count:
        return 0.0, 1.0
    centre = (hits + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(max(0.0, hits * (count - hits)) / count + _Z**2 / 4) / (count + _Z**2)
    return max(0.0, centre - reach), min(1.0, centre + reach)


def rate(name: str, margins: np.ndarray, groups: np.ndarray | None = None) -> dict[str, float]:
    """For `tpr` or `fpr`: the share of positive margins, its 95% interval, and their number."""
    hits, count = int((margins > 0).sum()), int((~np.isnan(margins)).sum())
    units = count if groups is None else len(np.unique(groups))
    low, high = wilson_interval(hits * units / max(count, 1), units)
    shares = {name: hits / count if count else math.nan, f"{name}_low": low, f"{name}_high": high}
    return shares | {"n_images" if name == "tpr" else "n_others": count}


def mean_of_rates(rates: np.ndarray, counts: np.ndarray) -> tuple[float, float, float]:
    """With Wilson's interval for one rate of as many images as give the mean's precision."""
    mean, count = float(rates.mean()), len(counts) ** 2 / float((1 / counts).sum())
    return mean, *wilson_interval(mean * count, count)


def paired_change(changes: np.ndarray, alpha: float) -> Estimate:
    """The mean of differences from -1 to 1, one for each group.

    Agresti and Min's half an image in each cell keeps the interval open when no answer changes.
    """
    count = len(changes) + 2
    variance = (float((changes**2).sum()) + 1 - float(changes.sum()) ** 2 / count) / count**2
    return _around(float(changes.mean()) if len(changes) else 0.0, variance, alpha)


def unpaired_change(before: np.ndarray, after: np.ndarray, alpha: float) -> Estimate:
    """From shares of two sets of groups, with the interval of Agresti and Caffo."""
    shares = [
        ((float(side.sum()) + 1) / (len(side) + 2), len(side) + 2) for side in (before, after)
    ]
    change = float(after.mean() - before.mean()) if len(before) and len(after) else 0.0
    return _around(change, sum(share * (1 - share) / count for share, count in shares), alpha)


def _around(change: float, variance: float, alpha: float) -> Estimate:
    reach = float(special.ndtri(1 - alpha / 2)) * math.sqrt(variance)
    return Estimate(change, max(-1.0, change - reach), min(1.0, change + reach))


def gap_interval(gap: Any, groups: Any) -> tuple[Any, Any]:
    """The 95% interval of a difference of medians over a robust spread, with `groups` a side."""
    reach = _Z * np.sqrt((math.pi + 0.68 * gap**2) / groups)
    return np.maximum(gap - reach, 0), gap + reach
