"""Small filters that the signatures and the edits share."""

from functools import cache, lru_cache
from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d, conv2d, pad

from freq_shortcuts.spectrum.cosines import from_cosines, opponent


def blurred(maps: Tensor, reach: int, mode: str = "replicate") -> Tensor:
    """Return the mean over a square of `2 * reach + 1` around each pixel, padded by `mode`."""
    side = 2 * reach + 1
    sums = pad(maps, (reach,) * 4, mode)
    for dim in (-2, -1):
        shifted = [sums.narrow(dim, shift, maps.shape[dim]) for shift in range(side)]
        sums = sum(shifted[1:], shifted[0])
    return sums / side**2


def thumbnails(maps: Tensor, side: int) -> Tensor:
    """Return `[..., side, side]`: the mean of each zone, as `adaptive_avg_pool2d` gives it.

    MPS has that operation only for sizes that `side` divides.
    """
    down = _zone_weights(maps.shape[-2], side).to(maps)
    across = _zone_weights(maps.shape[-1], side).to(maps)
    return down.T @ (maps @ across)


@lru_cache(maxsize=16)
def _zone_weights(length: int, zones: int) -> Tensor:
    """Return `[length, zones]`: each pixel's weight in the mean of each zone."""
    return adaptive_avg_pool1d(torch.eye(length), zones)


@cache
def _cosine_filters(side: int) -> Tensor:
    """Return `[side², 1, side, side]`: the basis of the cosine transform, as a convolution's."""
    return from_cosines(torch.eye(side**2).view(-1, 1, side, side))


def local_cosines(images: Tensor, side: int, stride: int = 1) -> Tensor:
    """Return `[N, C, side², H', W']`: each patch's cosine transform, in brightness and colour."""
    planes = opponent(images).flatten(0, 1)[:, None]
    coefficients = conv2d(planes, _cosine_filters(side).to(images), stride=stride)
    return coefficients.unflatten(0, images.shape[:2])


def from_local_cosines(coefficients: Tensor, side: int) -> Tensor:
    """Return the inverse of `local_cosines` at stride 1, without `side - 1` pixels at each edge.

    Each pixel is the mean of what the `side²` patches that cover it say. On a CPU this way is five
    times as fast as a transposed convolution.
    """
    filters = _cosine_filters(side).flip(2, 3).flatten(1).to(coefficients)
    patches = (filters.T @ coefficients.flatten(3)).view(coefficients.shape)
    height = coefficients.shape[-2] - side + 1
    width = coefficients.shape[-1] - side + 1
    estimates = [
        patches[:, :, y * side + x, y : y + height, x : x + width]
        for y, x in product(range(side), repeat=2)
    ]
    return opponent(sum(estimates[1:], estimates[0]), back=True) / side**2


def spectrum(images: Tensor) -> Tensor:
    """Return the orthonormal FFT, without the cross that the step between opposite edges adds.

    It is that of the periodic component (Moisan 2011): the image less the smooth one whose
    Laplacian is those steps.
    """
    height, width = images.shape[-2:]
    # The factors by which a shift of one pixel multiplies each frequency.
    down = torch.exp(2j * torch.pi * torch.fft.fftfreq(height, device=images.device))[:, None]
    across = torch.exp(2j * torch.pi * torch.fft.fftfreq(width, device=images.device))
    bottom_less_top = torch.fft.fft(images[..., -1:, :] - images[..., :1, :])
    right_less_left = torch.fft.fft(images[..., -1:] - images[..., :1], dim=-2)
    steps = bottom_less_top * (1 - down) + right_less_left * (1 - across)
    laplacian = 2 * (down.real + across.real) - 4
    laplacian[0, 0] = 1  # the steps have no DC, and this avoids 0 / 0
    return (torch.fft.fft2(images) - steps / laplacian) / (height * width) ** 0.5
