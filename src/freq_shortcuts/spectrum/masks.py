"""Masks with a plain shape, as vectors `[F]`: the best-scoring frequencies, bands, passes."""

from typing import Literal

import torch
from torch import Tensor

from freq_shortcuts.spectrum.grid import FrequencyGrid

BandShape = Literal["square", "circular"]


def ranking(scores: Tensor) -> Tensor:
    """Frequency numbers by falling score. Of two equal scores, the lower frequency is first."""
    return torch.argsort(scores, dim=-1, descending=True, stable=True)


def top_mask(scores: Tensor, size: int) -> Tensor:
    """The `size` best frequencies of each row of `scores [..., F]`."""
    empty = torch.zeros_like(scores, dtype=torch.bool)
    return empty.scatter(-1, ranking(scores)[..., :size], True)


def lowest(grid: FrequencyGrid, size: int) -> Tensor:
    """The `size` frequencies nearest to DC."""
    return torch.arange(grid.count) < size


def low_pass(grid: FrequencyGrid, cutoff: float) -> Tensor:
    """Frequencies below `cutoff`, a share of the Nyquist radius."""
    return grid.radius < cutoff * grid.nyquist


def band_numbers(grid: FrequencyGrid, shape: BandShape) -> Tensor:
    """`[F]`: the band, 1 to 4. At 32 px the edges are 4, 8 and 12, each in the band above it."""
    side = min(grid.height, grid.width)
    square = torch.maximum(
        grid.u.abs().double() * side / grid.height, grid.v.abs().double() * side / grid.width
    )
    distance = square if shape == "square" else grid.radius
    return (distance / (grid.nyquist / 4)).floor().long().clamp(max=3) + 1


def ring_means(grid: FrequencyGrid, values: Tensor) -> Tensor:
    """`[..., F]`, with each value replaced by the mean of its ring.

    For a mask, that is each frequency's chance of being in it after a shuffle within the rings.
    """
    rings = torch.nn.functional.one_hot(grid.radius.round().long()).double()
    return values.double() @ rings / rings.sum(0).clamp(min=1) @ rings.T
