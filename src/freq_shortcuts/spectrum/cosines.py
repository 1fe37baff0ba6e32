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
    steps = torch.arange(length, dtype=torch.float64)
    return torch.nn.functional.normalize(
        torch.cos(math.pi * steps[:, None] * (steps + 0.5) / length)
    )


def cosines(images: Tensor) -> Tensor:
    """The orthonormal DCT-II of the last two dimensions."""
    down, across = (_basis(length).to(images) for length in images.shape[-2:])
    return down @ images @ across.T


def from_cosines(coefficients: Tensor) -> Tensor:
    down, across = (_basis(length).to(coefficients) for length in coefficients.shape[-2:])
    return down.T @ coefficients @ across


def resized(images: Tensor, size: Sequence[int]) -> Tensor:
    """With every frequency that both sizes can hold unchanged."""
    (height, width), (tall, wide) = images.shape[-2:], size
    if (height, width) == (tall, wide):
        return images
    fitted = torch.nn.functional.pad(cosines(images), (0, wide - width, 0, tall - height))
    return from_cosines(fitted) * math.sqrt(tall * wide / height / width)


def polar(height: int, width: int) -> tuple[Tensor, Tensor]:
    """For each coefficient, its radius as a share of Nyquist's, and its direction.

    The directions are 0 for horizontal stripes, 1 for diagonal ones and 2 for vertical ones.
    """
    down, across = torch.arange(height)[:, None] / height, torch.arange(width) / width
    return torch.hypot(down, across), (torch.atan2(across, down) * 6 / math.pi).long().clamp(max=2)


def cell_means(values: Tensor, cells: Tensor) -> Tensor:
    """`[..., cell]`: the mean of `values [..., H, W]` in each of the `cells [H, W]`, from 0."""
    cells = cells.flatten()
    counts = torch.bincount(cells).clamp(min=1).to(values.device)
    sums = values.new_zeros(*values.shape[:-2], len(counts))
    return sums.index_add(-1, cells.to(values.device), values.flatten(-2)) / counts


def opponent(images: Tensor, back: bool = False) -> Tensor:
    """RGB as brightness and colour, or `back`. Other numbers of channels are left as they are."""
    if images.shape[1] != 3:
        return images
    matrix = _OPPONENT.to(images)
    return torch.einsum("oc,nchw->nohw", matrix.T if back else matrix, images)
