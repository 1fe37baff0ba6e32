"""Single frequencies at which one class's images stand out. No model is involved."""

import math

import torch
from torch import Tensor

from freq_shortcuts.spectrum.filtering import energy, half_spectrum, present
from freq_shortcuts.spectrum.grid import FrequencyGrid, grid_of
from freq_shortcuts.spectrum.masks import top_mask

_OVER_NEIGHBOURS = 1.5


def spikes(own: Tensor, others: Tensor, most: int = 5) -> Tensor:
    """`[F]`: a z-score where `own` images differ from `others` at one frequency alone, else 0.

    They may differ in energy, or in their mean coefficient, which finds a fixed pattern that is
    fainter than the pictures. Natural differences between classes are broad, so a spike has to
    tower over its neighbours. Only the `most` highest are given.
    """
    grid = grid_of(own)
    if min(len(own), len(others)) < 2:
        return torch.zeros(grid.count)
    (own_level, own_wave), (other_level, other_wave) = _whitened(own), _whitened(others)
    louder = z_score(own_level, other_level)
    steadier = torch.minimum(
        z_score(own_wave, other_wave).abs(), z_score(own_wave, torch.zeros_like(own_wave)).abs()
    )
    chance = 1 + math.sqrt(2 * math.log(grid.count))  # above the largest of F normal values
    found = [
        z * ((z > chance) & (z > _OVER_NEIGHBOURS * _second_highest_neighbour(z, grid)))
        for z in (louder, steadier.amax(0) * 2**0.5)
    ]
    scores = torch.maximum(*found) * present(own).any(0)
    return scores * top_mask(scores, most)


def _whitened(images: Tensor) -> tuple[Tensor, Tensor]:
    """Amplitudes `[N, F]` and coefficients `[N, C, F]`, over the image's mean at that radius."""
    grid = grid_of(images)
    amplitude = (energy(images) / grid.members).clamp(min=0).sqrt()
    ring = grid.radius.round().long()
    total = (
        torch.zeros(len(images), int(ring.max()) + 1).to(amplitude).index_add(1, ring, amplitude)
    )
    floor = 1e-4 * amplitude.mean() + 1e-30
    scale = (total / torch.bincount(ring).clamp(min=1))[:, ring] + floor
    return amplitude / scale, grid.from_half(half_spectrum(images)) / scale.unsqueeze(1)


def z_score(first: Tensor, second: Tensor) -> Tensor:
    means = first.mean(0), second.mean(0)
    # Along the first dimension this is many times as fast as `var`. The values may be complex.
    errors = (
        (s - m).abs().square_().sum(0) / (len(s) - 1) / len(s)
        for s, m in zip((first, second), means, strict=True)
    )
    return (means[0] - means[1]) / (next(errors) + next(errors) + 1e-4).sqrt()


def _second_highest_neighbour(values: Tensor, grid: FrequencyGrid) -> Tensor:
    """The highest may be a second spike."""
    return grid.neighbours(values).topk(2, dim=0).values[1]
