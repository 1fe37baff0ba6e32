"""Intervals for rates, for their differences, and for gaps.

Of these, scipy has only Wilson's, and only for whole counts. Ours may be fractional, since a group
of related images counts once. The normal quantiles come from `scipy.special`, which is much
quicker to import than `scipy.stats`.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

_Z = float(special.ndtri(0.975))  # a 95% interval reaches this many standard errors each way
# A robust spread is itself uncertain. Times gap² / groups, this is what that adds to a gap's
# variance.
_SPREAD_VARIANCE = 0.68


@dataclass(frozen=True)
class Estimate:
    """A value, and its interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%})"


def wilson_interval(hits: float, count: float) -> tuple[float, float]:
    """Return Wilson's 95% interval for the rate `hits / count`. Both may be fractional."""
    if not count:
        return 0.0, 1.0
    centre = (hits + _Z**2 / 2) / (count + _Z**2)
    variance_of_hits = max(0.0, hits * (count - hits)) / count
    half_width = _Z * math.sqrt(variance_of_hits + _Z**2 / 4) / (count + _Z**2)
    return max(0.0, centre - half_width), min(1.0, centre + half_width)


def rate(name: str, margins: np.ndarray, groups: np.ndarray | None = None) -> dict[str, float]:
    """Return a table's cells for the share of positive margins, its 95% interval, and their count.

    Args:
        name: `tpr` or `fpr`. The count is then called `n_images` or `n_others`.
        margins: one for each image. NaN is left out.
        groups: each image's group. In the interval, a group counts as one image.
    """
    hits = int((margins > 0).sum())
    count = int((~np.isnan(margins)).sum())
    units = count if groups is None else len(np.unique(groups))
    low, high = wilson_interval(hits * units / max(count, 1), units)
    count_name = "n_images" if name == "tpr" else "n_others"
    return {
        name: hits / count if count else math.nan,
        f"{name}_low": low,
        f"{name}_high": high,
        count_name: count,
    }


def mean_of_rates(rates: np.ndarray, counts: np.ndarray) -> tuple[float, float, float]:
    """Return the unweighted mean of rates from `counts` images each, and its interval's ends.

    The interval is Wilson's, for one rate of as many images as give the mean's precision.
    """
    mean = float(rates.mean())
    effective_count = len(counts) ** 2 / float((1 / counts).sum())
    low, high = wilson_interval(mean * effective_count, effective_count)
    return mean, low, high


def paired_change(changes: np.ndarray, alpha: float) -> Estimate:
    """Return the mean of differences from -1 to 1, one for each group, with a 1 - alpha interval.

    Agresti and Min's half an image in each cell keeps the interval open when no answer changes.
    """
    # The 2 x 2 table gains two images, and half of that lies in the cells that changed.
    count = len(changes) + 2
    sum_of_squares = float((changes**2).sum()) + 1
    variance = (sum_of_squares - float(changes.sum()) ** 2 / count) / count**2
    change = float(changes.mean()) if len(changes) else 0.0
    return _normal_interval(change, variance, alpha)


def unpaired_change(before: np.ndarray, after: np.ndarray, alpha: float) -> Estimate:
    """Return the change in the mean share between two sets of groups, with a 1 - alpha interval.

    The interval is Agresti and Caffo's.
    """
    change = float(after.mean() - before.mean()) if len(before) and len(after) else 0.0
    variance = _agresti_caffo_variance(before) + _agresti_caffo_variance(after)
    return _normal_interval(change, variance, alpha)


def _agresti_caffo_variance(shares: np.ndarray) -> float:
    """Return the variance of the mean of `shares`, with one success and one failure added."""
    count = len(shares) + 2
    mean = (float(shares.sum()) + 1) / count
    return mean * (1 - mean) / count


def _normal_interval(change: float, variance: float, alpha: float) -> Estimate:
    """Return `change` with its normal 1 - alpha interval, kept within -1 to 1."""
    half_width = float(special.ndtri(1 - alpha / 2)) * math.sqrt(variance)
    return Estimate(change, max(-1.0, change - half_width), min(1.0, change + half_width))


def gap_interval(gap: Any, groups: Any) -> tuple[Any, Any]:
    """Return the 95% interval of a difference of medians over a robust spread.

    `groups` is the number of groups on each side. Both arguments may be arrays.
    """
    # The median of n standard normal values has a variance of π / 2n, and there are two medians.
    # The second term is the error of the spread that they are divided by. No gap is negative.
    variance = (math.pi + _SPREAD_VARIANCE * gap**2) / groups
    half_width = _Z * np.sqrt(variance)
    return np.maximum(gap - half_width, 0), gap + half_width
