"""The cosine transform, which, unlike Fourier's, sees no step between an image's opposite edges."""

import math
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

# Brightness, and two colour differences. The rows are orthonormal.
_OPPONENT = torch.nn.functional.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]))


@lru_cache(maxsize=16)
def _basis(length: int) -> Tensor:
    """Return the orthonormal DCT-II matrix `[frequency, position]` for a side of `length`."""
    steps = torch.arange(length, dtype=torch.float64)
    waves = torch.cos(math.pi * steps[:, None] * (steps + 0.5) / length)
    return torch.nn.functional.normalize(waves)


def cosines(images: Tensor) -> Tensor:
    """Return the orthonormal DCT-II of the last two dimensions."""
    down = _basis(images.shape[-2]).to(images)
    across = _basis(images.shape[-1]).to(images)
    return down @ images @ across.T


def from_cosines(coefficients: Tensor) -> Tensor:
    """Return the images whose `cosines` are these coefficients."""
    down = _basis(coefficients.shape[-2]).to(coefficients)
    across = _basis(coefficients.shape[-1]).to(coefficients)
    return down.T @ coefficients @ across


def resized(images: Tensor, size: Sequence[int]) -> Tensor:
    """Return the images at `size` (H, W), with every frequency that both sizes hold unchanged."""
    height, width = images.shape[-2:]
    new_height, new_width = size
    if (height, width) == (new_height, new_width):
        return images
    padding = (0, new_width - width, 0, new_height - height)  # where it is negative, it crops
    coefficients = torch.nn.functional.pad(cosines(images), padding)
    return from_cosines(coefficients) * math.sqrt(new_height * new_width / height / width)


def polar(height: int, width: int) -> tuple[Tensor, Tensor]:
    """Return two maps `[H, W]`: each coefficient's radius as a share of Nyquist's, and direction.

    The directions are 0 for horizontal stripes, 1 for diagonal ones and 2 for vertical ones.
    """
    down = torch.arange(height)[:, None] / height
    across = torch.arange(width) / width
    radius = torch.hypot(down, across)
    sector = torch.atan2(across, down) * 6 / math.pi  # three sectors of π / 6 fill the quadrant
    return radius, sector.long().clamp(max=2)


def cell_means(values: Tensor, cells: Tensor) -> Tensor:
    """Return `[..., cell]`: the mean of `values [..., H, W]` in each cell.

    `cells [H, W]` gives each point's cell, numbered from 0. An empty cell's mean is 0.
    """
    cells = cells.flatten()
    counts = torch.bincount(cells).clamp(min=1).to(values.device)
    sums = values.new_zeros(*values.shape[:-2], len(counts))
    return sums.index_add(-1, cells.to(values.device), values.flatten(-2)) / counts


def opponent(images: Tensor, back: bool = False) -> Tensor:
    """Return RGB images as brightness and two colour differences, or with `back`, the reverse.

    Images with another number of channels are left as they are.
    """
    if images.shape[1] != 3:
        return images
    matrix = _OPPONENT.to(images)
    return torch.einsum("oc,nchw->nohw", matrix.T if back else matrix, images)
