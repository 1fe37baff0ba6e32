"""Numbers that tell how a picture was made. Each function gives `[N, numbers]`."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from freq_shortcuts.edits.donors import from_the_middle
from freq_shortcuts.edits.edit import ROUNDING
from freq_shortcuts.edits.filters import blurred, local_cosines, thumbnails
from freq_shortcuts.edits.peaks import prominence
from freq_shortcuts.spectrum.cosines import cell_means, opponent

_BLOCK = 8  # of JPEG
_QUANTILES = torch.tensor([0.01, 0.25, 0.5, 0.75, 0.99])
_RINGS = torch.tensor([0.6, 0.9, 1.2])  # in half sides from the middle
_NEARLY_BLACK, _FAINT, _MOST_PLACES = 0.05, 0.03, 64


def _stride(images: Tensor) -> int:
    """Odd, so that the patches meet JPEG's grid at every phase."""
    return min(images.shape[2:]) // 24 | 1


def _quantiles(values: Tensor, shares: Tensor) -> Tensor:
    """Return `[N, share × C]`: the quantiles of `values [N, C, value]`, linearly interpolated.

    `torch.quantile` may compute its ranks in float64 on the device. These come from the CPU.
    """
    ordered = values.sort().values
    ranks = shares.double() * (values.shape[-1] - 1)
    lower = ordered[..., ranks.floor().long()]
    upper = ordered[..., ranks.ceil().long()]
    return lower.lerp(upper, ranks.frac().float().to(values)).mT.flatten(1)


def _energies(images: Tensor, side: int) -> Tensor:
    """Of each local cosine: the mean log, which flat areas decide, and the log of the mean."""
    energy = local_cosines(images, side, _stride(images))[:, :, 1:].square().flatten(3) + ROUNDING
    return torch.cat([energy.log().mean(3), energy.mean(3).log()], 2).flatten(1)


def _steps(planes: Tensor) -> Tensor:
    """From each row to the next: a block grid, rows that differ as a whole, and flat areas."""
    steps = planes.diff(dim=2)
    levels = (steps.square() + ROUNDING).log().mean(3)
    grids = [
        levels[..., n - 1 :: n].mean(2) - levels.mean(2)
        for n in (2, 4, _BLOCK)
        if n <= levels.shape[2]
    ]
    flat = [(steps.abs() < limit / 255).float().mean((2, 3)) for limit in (0.3, 2)]
    rows = (steps.mean(3).square().mean(2) + ROUNDING).log()
    # Where a lens moves the colours apart, they follow the slope of the brightness.
    slope, colour = (
        planes[:, :1, 2:] - planes[:, :1, :-2],
        (planes - blurred(planes, 1))[:, 1:, 1:-1],
    )
    return torch.cat([*grids, *flat, rows, (slope * colour).sign().mean((2, 3))], 1)


def detail(images: Tensor) -> Tensor:
    """The finest structure, in which compression, resampling, focus and noise show."""
    planes = opponent(images)
    return torch.cat([_energies(images, 4), _steps(planes), _steps(planes.mT)], 1)


def content(images: Tensor) -> Tensor:
    """The tone and the coarser scales. What these predict of the `detail` is no trace."""
    values = opponent(thumbnails(images, 16)).flatten(2)
    tone = _quantiles(values, _QUANTILES)
    return torch.cat([*(_energies(avg_pool2d(images, scale), 2) for scale in (2, 4)), tone], 1)


def surround(images: Tensor) -> Tensor:
    """The tone and the detail of the corners, where a subject seldom reaches."""
    found = local_cosines(images, 4, _stride(images))
    corners = found[..., from_the_middle(*found.shape[3:]).to(found.device) > 1]
    energy = (corners[:, :, 1:].square() + ROUNDING).log().mean(3)
    return torch.cat([energy.flatten(1), corners[:, :, 0].mean(2)], 1)


def shapes(images: Tensor) -> Tensor:
    """The coarse structure of a grey thumbnail, whatever its tone. It is what a picture shows."""
    grey = thumbnails(images.mean(1, keepdim=True), 16)
    grey = (grey - grey.mean((2, 3), True)) / (grey.std((2, 3), keepdim=True) + 1 / 255)
    scales = (local_cosines(avg_pool2d(grey, scale), 2)[:, 0, 1:] for scale in (1, 2, 4))
    energies = [(each.square().mean((2, 3)) + 1e-5).log() for each in scales]
    levels = _quantiles(grey.flatten(2), _QUANTILES.clamp(0.05, 0.95))
    return torch.cat([*energies, levels], 1)


def tone(images: Tensor) -> Tensor:
    """The histograms of brightness and colour, and how the brightness falls towards the corners."""
    small = thumbnails(images, 16)
    values = _quantiles(opponent(small).flatten(2), _QUANTILES)
    rings = torch.bucketize(from_the_middle(16, 16), _RINGS)
    falls = cell_means((small.mean(1).clamp(min=0) + _NEARLY_BLACK).log(), rings).diff()
    colour = (opponent(small)[:, 1:3].square().sum(1).mean((1, 2)) + ROUNDING).log()
    return torch.cat([values, falls, colour[:, None]], 1)


def marks(images: Tensor) -> Tensor:
    """Thin lines and dots at each place. A median keeps edges, so a subject's outline is none."""
    grey, step = images.mean(1, keepdim=True), max(1, min(images.shape[2:]) // _MOST_PLACES)
    median = pad(grey, (step,) * 4, "reflect")
    for dim in (2, 3):
        one, two, three = (median.narrow(dim, n * step, grey.shape[dim]) for n in range(3))
        median = two.clamp(one.minimum(three), one.maximum(three))
    return avg_pool2d(((grey - median) / _FAINT).tanh(), step).flatten(1)


def peaks(images: Tensor) -> Tensor:
    """Each frequency against its neighbours."""
    return prominence(images)[..., : images.shape[3] // 2 + 1].flatten(1)
