"""Masks with a plain shape, as vectors `[F]`: the best-scoring frequencies, bands, passes."""

from typing import Literal

import torch
from torch import Tensor

from freq_shortcuts.spectrum.grid import FrequencyGrid

BandShape = Literal["square", "circular"]
_BANDS = 4  # of equal width up to the Nyquist radius; the last also holds what lies beyond it


def ranking(scores: Tensor) -> Tensor:
    """Return frequency numbers by falling score. Of two equal scores, the lower number is first."""
    return torch.argsort(scores, dim=-1, descending=True, stable=True)


def top_mask(scores: Tensor, size: int) -> Tensor:
    """Return the mask of the `size` best frequencies of each row of `scores [..., F]`."""
    empty = torch.zeros_like(scores, dtype=torch.bool)
    return empty.scatter(-1, ranking(scores)[..., :size], True)


def low_pass(grid: FrequencyGrid, cutoff: float) -> Tensor:
    """Return the mask of the frequencies below `cutoff`, a share of the Nyquist radius."""
    return grid.radius < cutoff * grid.nyquist


def band_numbers(grid: FrequencyGrid, shape: BandShape) -> Tensor:
    """Return `[F]`: each frequency's band, from 1 to 4.

    At 32 px the edges are 4, 8 and 12, each in the band above it.
    """
    if shape == "square":
        side = min(grid.height, grid.width)
        down = grid.u.abs().double() * side / grid.height
        across = grid.v.abs().double() * side / grid.width
        distance = torch.maximum(down, across)
    else:
        distance = grid.radius
    band_width = grid.nyquist / _BANDS
    return (distance / band_width).floor().long().clamp(max=_BANDS - 1) + 1


def ring_means(grid: FrequencyGrid, values: Tensor) -> Tensor:
    """Return `values [..., F]` with each replaced by the mean of its ring, its rounded radius.

    For a mask, that is each frequency's chance of being in it after a shuffle within the rings.
    """
    membership = torch.nn.functional.one_hot(grid.radius.round().long()).double()  # [F, rings]
    means = values.double() @ membership / membership.sum(0).clamp(min=1)
    return means @ membership.T
