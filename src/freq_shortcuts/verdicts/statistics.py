"""Intervals for rates, one-sided tests on margins, and the correction across classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

_Z = float(special.ndtri(0.975))


@dataclass(frozen=True)
class Effect:
    """A difference of rates with its 95% interval, and the p-value of its being no gain."""

    size: float
    low: float
    high: float
    p: float

    @staticmethod
    def weakest(effects: list["Effect"]) -> "Effect":
        """An effect that must hold against every baseline: an intersection-union test."""
        sizes, lows, highs = zip(*((e.size, e.low, e.high) for e in effects), strict=True)
        return Effect(min(sizes), min(lows), min(highs), max(e.p for e in effects))


UNMEASURED = Effect(math.nan, math.nan, math.nan, 1.0)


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


def gain(
    flips: list[np.ndarray], margins: list[np.ndarray], weights: Sequence[float] = ()
) -> Effect:
    """The sum of the means of independent samples of differences, one for each unit of evidence.

    Args:
        flips: differences of hits, from -1 to 1, which give the size and its interval.
        margins: the same differences in softened margins, which give the test (Welch's t).
        weights: of the means, in the size. By default, 1 each.
    """
    weighted = list(zip(flips, weights or [1.0] * len(flips), strict=True))
    size = sum(weight * float(sample.mean()) for sample, weight in weighted)
    # Agresti and Min's half an image in each cell keeps the interval open when no image flips.
    variance = sum(
        (float((s**2).sum()) + 1 - float(s.sum()) ** 2 / (len(s) + 2)) * (w / (len(s) + 2)) ** 2
        for s, w in weighted
    )
    reach = _Z * math.sqrt(variance)
    return Effect(size, max(-1.0, size - reach), min(1.0, size + reach), _one_sided(margins))


def _one_sided(samples: list[np.ndarray]) -> float:
    if any(len(sample) < 2 for sample in samples):
        return 1.0
    mean = sum(float(sample.mean()) for sample in samples)
    # The floor stops a tiny difference that is the same in every image from counting as certain.
    parts = [(float(sample.var(ddof=1)) + 1e-4) / len(sample) for sample in samples]
    freedom = sum(parts) ** 2 / sum(
        p**2 / (len(s) - 1) for p, s in zip(parts, samples, strict=True)
    )
    return float(special.stdtr(freedom, -mean / math.sqrt(sum(parts))))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjusted p-values that bound the chance of any false claim among them."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1.0)
