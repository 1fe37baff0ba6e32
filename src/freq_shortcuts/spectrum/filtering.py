"""Filtering images, and their energy by frequency."""

import torch
from torch import Tensor

from freq_shortcuts.spectrum.grid import FrequencyGrid, grid_of
from freq_shortcuts.utils.errors import InputError


def apply_mask(images: Tensor, mask: Tensor) -> Tensor:
    """Keep the frequencies where `mask` is true. Nothing is clipped.

    Args:
        images: float `[..., C, H, W]`.
        mask: bool `[H, W]`, centred and conjugate-symmetric, or `[N, H, W]`, one for each image.
    """
    images = torch.as_tensor(images)
    mask = torch.as_tensor(mask, device=images.device)
    if not images.is_floating_point():
        raise InputError(f"images are {images.dtype}. Pass the float tensor that the model takes.")
    one_each = mask.ndim == 3 and images.ndim == 4 and len(mask) == len(images)
    if mask.shape[-2:] != images.shape[-2:] or not (mask.ndim == 2 or one_each):
        raise InputError(
            f"mask has shape {list(mask.shape)} and images {list(images.shape)}. "
            "Pass one [H, W] mask of the images' size, such as masks[0], or one for each image."
        )
    grid = grid_of(images)
    keep = grid.from_map(mask)
    if not torch.equal(grid.to_map(keep), mask):
        raise InputError(
            "mask is not conjugate-symmetric about [H // 2, W // 2]. "
            "Centre it, and give (u, v) and (-u, -v) the same value."
        )
    return filtered(images, keep)


def half_spectrum(images: Tensor) -> Tensor:
    """`rfft2`, which half-precision tensors lack."""
    return torch.fft.rfft2(images.to(torch.promote_types(images.dtype, torch.float32)))


def filtered(images: Tensor, keep: Tensor) -> Tensor:
    """`images [N, C, H, W]` with each frequency scaled by `keep`, `[F]` or `[N, F]`."""
    return from_spectrum(half_spectrum(images), keep, grid_of(images)).to(images.dtype)


def from_spectrum(spectrum: Tensor, keep: Tensor, grid: FrequencyGrid) -> Tensor:
    """Like `filtered`, from a `half_spectrum` that is at hand."""
    gain = gain_of(keep, grid, spectrum.device)
    return torch.fft.irfft2(spectrum * gain, s=(grid.height, grid.width))


def gain_of(keep: Tensor, grid: FrequencyGrid, device: torch.device) -> Tensor:
    """`keep`, as a factor for a `half_spectrum`."""
    gain = keep.to(device)[..., grid.half_index.to(device)]
    return gain.unsqueeze(-3) if keep.ndim == 2 else gain


def inner_products(first: Tensor, second: Tensor) -> Tensor:
    """`[N, F]`: each frequency's part of the inner product of two batches `[N, C, H, W]`."""
    grid = grid_of(first)
    product = (half_spectrum(first).conj() * half_spectrum(second)).real.sum(-3)
    return grid.from_half(product) * grid.members.to(first.device) / (grid.height * grid.width)


def energy(images: Tensor) -> Tensor:
    """`[N, F]`: each frequency's part of an image's sum of squares."""
    return inner_products(images, images)


def present(images: Tensor) -> Tensor:
    """`[N, F]`: false where a frequency is so faint that it is only the pixels' rounding."""
    grid = grid_of(images)
    amplitude = grid.from_half(half_spectrum(images).abs().amax(-3)) / (grid.height * grid.width)
    peak = images.abs().amax((-3, -2, -1)).unsqueeze(-1)
    return amplitude > torch.finfo(amplitude.dtype).eps * peak / 4


class FrequencyRemover:
    """Removes single frequencies from `images [N, C, H, W]` with no inverse FFT.

    By cos(a + b) = cos a cos b - sin a sin b, one frequency's wave is a matrix of rank two.
    """

    def __init__(self, images: Tensor) -> None:
        self._grid = grid = grid_of(images)
        self._rows = images.permute(0, 2, 3, 1).flatten(2).contiguous()  # [N, H, W * C]
        scale = grid.members.to(images) / (grid.height * grid.width)
        spectrum = half_spectrum(images)
        self._amplitude = grid.from_half(spectrum) * scale  # [N, C, F]
        self._down = torch.view_as_real(_waves(grid.height).to(spectrum))
        self._across = _waves(grid.width).to(spectrum)

    def __call__(self, rows: Tensor, frequencies: Tensor) -> Tensor:
        """`[n, C, H, W]`: image `rows[i]` without frequency `frequencies[i]`."""
        grid = self._grid
        amplitude = self._amplitude[rows, :, frequencies].unsqueeze(1)
        across = (self._across[grid.v[frequencies]].unsqueeze(2) * amplitude).flatten(1)
        right = torch.stack([-across.real, across.imag], dim=1)
        result = self._rows[rows].baddbmm_(self._down[grid.u[frequencies]], right)
        return result.unflatten(2, (grid.width, -1)).permute(0, 3, 1, 2)


def _waves(length: int) -> Tensor:
    """`[cycles, position]` of complex unit waves."""
    steps = torch.arange(length, dtype=torch.float64)
    return torch.exp(2j * torch.pi * torch.outer(steps, steps) / length)
