"""Single frequencies at which one class's images stand out. No model is involved."""

import math

import torch
from torch import Tensor

from freq_shortcuts.spectrum.filtering import energy, half_spectrum, present
from freq_shortcuts.spectrum.grid import FrequencyGrid, grid_of
from freq_shortcuts.spectrum.masks import top_mask

_OVER_NEIGHBOURS = 1.5  # a spike's score is over this many times its second highest neighbour's
# These floors keep a ring with no energy, or values with no spread, from being divided by zero.
_RELATIVE_AMPLITUDE_FLOOR = 1e-4  # a share of the mean amplitude
_ABSOLUTE_AMPLITUDE_FLOOR = 1e-30
_VARIANCE_FLOOR = 1e-4


def spikes(own: Tensor, others: Tensor, most: int = 5) -> Tensor:
    """Return `[F]`: a z-score where `own` images differ from `others` at a lone frequency, else 0.

    They may differ in energy, or in their mean coefficient, which finds a fixed pattern that is
    fainter than the pictures. Natural differences between classes are broad, so a spike has to
    tower over its neighbours. Only the `most` highest are given.
    """
    grid = grid_of(own)
    if min(len(own), len(others)) < 2:
        return torch.zeros(grid.count)
    own_amplitudes, own_coefficients = _whitened(own)
    other_amplitudes, other_coefficients = _whitened(others)
    amplitude_scores = z_score(own_amplitudes, other_amplitudes)

    # A fixed pattern's mean coefficient differs both from that of the others and from zero.
    from_others = z_score(own_coefficients, other_coefficients).abs()
    from_zero = z_score(own_coefficients, torch.zeros_like(own_coefficients)).abs()
    best_channel = torch.minimum(from_others, from_zero).amax(0)
    coefficient_scores = best_channel * 2**0.5  # a complex value's variance is that of two parts

    scores = torch.maximum(
        _only_peaks(amplitude_scores, grid), _only_peaks(coefficient_scores, grid)
    )
    scores = _zero_unless(present(own).any(0), scores)
    return _zero_unless(top_mask(scores, most), scores)


def _only_peaks(scores: Tensor, grid: FrequencyGrid) -> Tensor:
    """Return the z-scores `[F]` that are beyond chance and tower over their neighbours, else 0."""
    chance = 1 + math.sqrt(2 * math.log(grid.count))  # above the largest of F normal values
    # The highest neighbour is passed over, since it may be a second spike.
    second_highest_neighbour = grid.neighbours(scores).topk(2, dim=0).values[1]
    is_peak = (scores > chance) & (scores > _OVER_NEIGHBOURS * second_highest_neighbour)
    return _zero_unless(is_peak, scores)


def _zero_unless(keep: Tensor, scores: Tensor) -> Tensor:
    """Return the scores where `keep` is true, and 0 elsewhere. NaN stays NaN."""
    return scores * keep


def _whitened(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return amplitudes `[N, F]` and coefficients `[N, C, F]`, relative to their ring.

    Each is divided by its image's mean amplitude at that radius.
    """
    grid = grid_of(images)
    amplitudes = (energy(images) / grid.members).clamp(min=0).sqrt()
    ring = grid.radius.round().long()
    n_rings = int(ring.max()) + 1
    ring_sums = torch.zeros(len(images), n_rings).to(amplitudes).index_add(1, ring, amplitudes)
    ring_means = ring_sums / torch.bincount(ring).clamp(min=1)
    floor = _RELATIVE_AMPLITUDE_FLOOR * amplitudes.mean() + _ABSOLUTE_AMPLITUDE_FLOOR
    scale = ring_means[:, ring] + floor
    return amplitudes / scale, grid.from_half(half_spectrum(images)) / scale.unsqueeze(1)


def z_score(first: Tensor, second: Tensor) -> Tensor:
    """Return the difference of two samples' means over its standard error, as in Welch's test.

    The samples lie along the first dimension, and may be complex.
    """
    first_mean = first.mean(0)
    second_mean = second.mean(0)
    variance = _variance_of_mean(first, first_mean) + _variance_of_mean(second, second_mean)
    return (first_mean - second_mean) / (variance + _VARIANCE_FLOOR).sqrt()


def _variance_of_mean(sample: Tensor, mean: Tensor) -> Tensor:
    """Return the squared standard error of the sample's `mean` along the first dimension."""
    # Along that dimension, this is many times as fast as `var`.
    sum_of_squares = (sample - mean).abs().square_().sum(0)
    return sum_of_squares / (len(sample) - 1) / len(sample)
