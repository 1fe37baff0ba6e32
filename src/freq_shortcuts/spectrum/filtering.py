"""Filtering images, and their energy by frequency."""

import torch
from torch import Tensor

from freq_shortcuts.spectrum.grid import FrequencyGrid, grid_of
from freq_shortcuts.utils.errors import InputError

# A frequency is present if its amplitude exceeds this share of the brightest pixel's rounding.
_FAINTEST_PRESENT = 0.25


def apply_mask(images: Tensor, mask: Tensor) -> Tensor:
    """Return the images with only the frequencies where `mask` is true. Nothing is clipped.

    Args:
        images: float `[..., C, H, W]`.
        mask: bool `[H, W]`, centred and conjugate-symmetric, or `[N, H, W]`, one for each image.

    Examples:
        The centre of a mask is the frequency 0, so keeping it alone leaves each channel's mean.

        >>> import torch
        >>> import freq_shortcuts as fs
        >>> images = torch.arange(16.0).view(1, 1, 4, 4)
        >>> mask = torch.zeros(4, 4, dtype=torch.bool)
        >>> mask[2, 2] = True
        >>> fs.apply_mask(images, mask).unique()
        tensor([7.5000])
    """
    images = torch.as_tensor(images)
    mask = torch.as_tensor(mask, device=images.device)
    if not images.is_floating_point():
        raise InputError(f"images are {images.dtype}. Pass the float tensor that the model takes.")
    mask_per_image = mask.ndim == 3 and images.ndim == 4 and len(mask) == len(images)
    if mask.shape[-2:] != images.shape[-2:] or not (mask.ndim == 2 or mask_per_image):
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
    """Return the images' `rfft2`, in float32 or better, since half-precision tensors lack it."""
    return torch.fft.rfft2(images.to(torch.promote_types(images.dtype, torch.float32)))


def filtered(images: Tensor, keep: Tensor) -> Tensor:
    """Return `images [N, C, H, W]` with each frequency scaled by `keep`, `[F]` or `[N, F]`."""
    return from_spectrum(half_spectrum(images), keep, grid_of(images)).to(images.dtype)


def from_spectrum(spectrum: Tensor, keep: Tensor, grid: FrequencyGrid) -> Tensor:
    """Return the images of a `half_spectrum`, with each frequency scaled by `keep`."""
    gain = gain_of(keep, grid, spectrum.device)
    return torch.fft.irfft2(spectrum * gain, s=(grid.height, grid.width))


def gain_of(keep: Tensor, grid: FrequencyGrid, device: torch.device) -> Tensor:
    """Return `keep`, `[F]` or `[N, F]`, laid out as a factor for a `half_spectrum`."""
    gain = keep.to(device)[..., grid.half_index.to(device)]
    return gain.unsqueeze(-3) if keep.ndim == 2 else gain


def inner_products(first: Tensor, second: Tensor) -> Tensor:
    """Return `[N, F]`: each frequency's part of the inner product of two batches `[N, C, H, W]`."""
    grid = grid_of(first)
    product = (half_spectrum(first).conj() * half_spectrum(second)).real.sum(-3)
    return grid.from_half(product) * grid.members.to(first.device) / (grid.height * grid.width)


def energy(images: Tensor) -> Tensor:
    """Return `[N, F]`: each frequency's part of an image's sum of squares."""
    return inner_products(images, images)


def present(images: Tensor) -> Tensor:
    """Return `[N, F]`: false where a frequency is so faint that it is only the pixels' rounding."""
    grid = grid_of(images)
    amplitude = grid.from_half(half_spectrum(images).abs().amax(-3)) / (grid.height * grid.width)
    peak = images.abs().amax((-3, -2, -1)).unsqueeze(-1)
    rounding = torch.finfo(amplitude.dtype).eps * peak
    return amplitude > _FAINTEST_PRESENT * rounding


class FrequencyRemover:
    """Removes single frequencies from `images [N, C, H, W]` with no inverse FFT.

    By cos(a + b) = cos a cos b - sin a sin b, one frequency's wave is a matrix of rank two.
    """

    def __init__(self, images: Tensor) -> None:
        grid = grid_of(images)
        self._grid = grid
        self._pixels = images.permute(0, 2, 3, 1).flatten(2).contiguous()  # [N, H, W * C]
        scale = grid.members.to(images) / (grid.height * grid.width)
        spectrum = half_spectrum(images)
        self._amplitude = grid.from_half(spectrum) * scale  # [N, C, F], complex
        self._down = torch.view_as_real(_waves(grid.height).to(spectrum))  # [u, H, cos and sin]
        self._across = _waves(grid.width).to(spectrum)  # [v, W], complex

    def __call__(self, rows: Tensor, frequencies: Tensor) -> Tensor:
        """Return `[n, C, H, W]`: for each i, image `rows[i]` without frequency `frequencies[i]`."""
        grid = self._grid
        amplitude = self._amplitude[rows, :, frequencies].unsqueeze(1)  # [n, 1, C]
        across = self._across[grid.v[frequencies]].unsqueeze(2)  # [n, W, 1]
        across = (across * amplitude).flatten(1)  # [n, W * C]
        # The product of these two factors is the frequency's wave, negated.
        left = self._down[grid.u[frequencies]]  # [n, H, 2]
        right = torch.stack([-across.real, across.imag], dim=1)  # [n, 2, W * C]
        result = self._pixels[rows].baddbmm_(left, right)
        return result.unflatten(2, (grid.width, -1)).permute(0, 3, 1, 2)


def _waves(length: int) -> Tensor:
    """Return `[cycles, position]`: the complex unit waves along a side of `length`."""
    steps = torch.arange(length, dtype=torch.float64)
    return torch.exp(2j * torch.pi * torch.outer(steps, steps) / length)
