"""Small filters that the signatures and the edits share."""

from functools import cache, lru_cache
from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d, conv2d, pad

from freq_shortcuts.spectrum.cosines import from_cosines, opponent


def blurred(maps: Tensor, reach: int, mode: str = "replicate") -> Tensor:
    """The mean over a square of `2 * reach + 1`."""
    side, padded = 2 * reach + 1, pad(maps, (reach,) * 4, mode)
    for dim in (-2, -1):
        length = maps.shape[dim]
        padded = sum(
            (padded.narrow(dim, step, length) for step in range(1, side)),
            padded.narrow(dim, 0, length),
        )
    return padded / side**2


def thumbnails(maps: Tensor, side: int) -> Tensor:
    """Return `[..., side, side]`: the mean of each zone, as `adaptive_avg_pool2d` gives it.

    MPS has that operation only for sizes that `side` divides.
    """
    down, across = (_zone_weights(length, side).to(maps) for length in maps.shape[-2:])
    return down.T @ (maps @ across)


@lru_cache(maxsize=16)
def _zone_weights(length: int, zones: int) -> Tensor:
    """Return `[length, zones]`: each pixel's weight in the mean of each zone."""
    return adaptive_avg_pool1d(torch.eye(length), zones)


@cache
def _cosine_filters(side: int) -> Tensor:
    return from_cosines(torch.eye(side**2).view(-1, 1, side, side))


def local_cosines(images: Tensor, side: int, stride: int = 1) -> Tensor:
    """`[N, C, side², H', W']`: the cosine transform of each patch, in brightness and colour."""
    planes = opponent(images).flatten(0, 1)[:, None]
    return conv2d(planes, _cosine_filters(side).to(images), stride=stride).unflatten(
        0, images.shape[:2]
    )


def from_local_cosines(coefficients: Tensor, side: int) -> Tensor:
    """The inverse at stride 1, without the `side - 1` pixels at each edge."""
    # On a CPU this is five times as fast as a transposed convolution.
    filters = _cosine_filters(side).flip(2, 3).flatten(1).to(coefficients)
    patches = (filters.T @ coefficients.flatten(3)).view(coefficients.shape)
    height, width = (length - side + 1 for length in coefficients.shape[-2:])
    first, *rest = (
        patches[:, :, y * side + x, y : y + height, x : x + width]
        for y, x in product(range(side), repeat=2)
    )
    return opponent(sum(rest, first), back=True) / side**2


def spectrum(images: Tensor) -> Tensor:
    """The FFT without the cross that the step between opposite edges adds (Moisan 2011)."""
    height, width = images.shape[-2:]
    down = torch.exp(2j * torch.pi * torch.fft.fftfreq(height, device=images.device))[:, None]
    across = torch.exp(2j * torch.pi * torch.fft.fftfreq(width, device=images.device))
    steps = torch.fft.fft(images[..., -1:, :] - images[..., :1, :]) * (1 - down)
    steps = steps + torch.fft.fft(images[..., -1:] - images[..., :1], dim=-2) * (1 - across)
    laplacian = 2 * (down.real + across.real) - 4
    laplacian[0, 0] = 1
    return (torch.fft.fft2(images) - steps / laplacian) / (height * width) ** 0.5
