"""Numbers that tell how a picture was made. Each function gives `[N, numbers]`."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from freq_shortcuts.edits.donors import from_the_middle
from freq_shortcuts.edits.edit import ROUNDING
from freq_shortcuts.edits.filters import blurred, local_cosines, thumbnails
from freq_shortcuts.edits.peaks import prominence
from freq_shortcuts.spectrum.cosines import cell_means, opponent

_GRID_PERIODS = (2, 4, 8)  # px, of the block grids that are looked for; the last is JPEG's
_FLAT_STEPS = (0.3, 2)  # grey levels: two limits below which a step counts as flat
_PATCH_SIDE = 4  # px, of the patches whose cosines describe the detail
_PATCHES_A_SIDE = 24  # about so many are taken along the shorter side
_THUMBNAIL_SIDE = 16  # px
_QUANTILES = torch.tensor([0.01, 0.25, 0.5, 0.75, 0.99])  # that stand for a histogram
_RINGS = torch.tensor([0.6, 0.9, 1.2])  # in half sides from the middle
_NEARLY_BLACK = 0.05  # added to a brightness before its logarithm is taken
_FAINT = 0.03  # a mark of this contrast counts for three quarters of any stronger one
_MOST_PLACES = 64  # along the shorter side; images of twice that or more are pooled


def _stride(images: Tensor) -> int:
    """Return the step between patches. It is odd, so that they meet JPEG's grid at every phase."""
    return (min(images.shape[2:]) // _PATCHES_A_SIDE) | 1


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
    """Return two measures of the energy of each cosine but DC, in patches of `side` px.

    They are the mean of the log, which flat areas decide, and the log of the mean.
    """
    energy = local_cosines(images, side, _stride(images))[:, :, 1:].square().flatten(3) + ROUNDING
    return torch.cat([energy.log().mean(3), energy.mean(3).log()], 2).flatten(1)


def _steps(planes: Tensor) -> Tensor:
    """Return numbers about the steps from each row to the next, in brightness and colour `planes`.

    They show a block grid, flat areas, rows that differ as a whole, and colour fringes.
    """
    steps = planes.diff(dim=2)
    log_steps = (steps.square() + ROUNDING).log().mean(3)
    grids = [
        log_steps[..., period - 1 :: period].mean(2) - log_steps.mean(2)
        for period in _GRID_PERIODS
        if period <= log_steps.shape[2]
    ]
    flat_shares = [(steps.abs() < limit / 255).float().mean((2, 3)) for limit in _FLAT_STEPS]
    banding = (steps.mean(3).square().mean(2) + ROUNDING).log()
    # Where a lens moves the colours apart, they follow the slope of the brightness.
    slope = planes[:, :1, 2:] - planes[:, :1, :-2]
    fine_colour = (planes - blurred(planes, 1))[:, 1:, 1:-1]
    fringes = (slope * fine_colour).sign().mean((2, 3))
    return torch.cat([*grids, *flat_shares, banding, fringes], 1)


def detail(images: Tensor) -> Tensor:
    """Return numbers for the finest structure, where compression, resampling, focus, noise show."""
    planes = opponent(images)
    return torch.cat([_energies(images, _PATCH_SIDE), _steps(planes), _steps(planes.mT)], 1)


def content(images: Tensor) -> Tensor:
    """Return numbers for the tone and coarser scales. What they predict of `detail` is no trace."""
    values = opponent(thumbnails(images, _THUMBNAIL_SIDE)).flatten(2)
    histograms = _quantiles(values, _QUANTILES)
    energies = [_energies(avg_pool2d(images, scale), side=2) for scale in (2, 4)]
    return torch.cat([*energies, histograms], 1)


def surround(images: Tensor) -> Tensor:
    """Return numbers for the detail and the tone of the corners, where a subject seldom reaches."""
    coefficients = local_cosines(images, _PATCH_SIDE, _stride(images))
    is_corner = from_the_middle(*coefficients.shape[3:]).to(coefficients.device) > 1
    corners = coefficients[..., is_corner]
    log_energy = (corners[:, :, 1:].square() + ROUNDING).log().mean(3)
    mean_tone = corners[:, :, 0].mean(2)
    return torch.cat([log_energy.flatten(1), mean_tone], 1)


def shapes(images: Tensor) -> Tensor:
    """Return numbers for what a picture shows: a grey thumbnail's structure, whatever its tone."""
    grey = thumbnails(images.mean(1, keepdim=True), _THUMBNAIL_SIDE)
    grey = (grey - grey.mean((2, 3), keepdim=True)) / (grey.std((2, 3), keepdim=True) + 1 / 255)
    energies = []
    for scale in (1, 2, 4):
        edges = local_cosines(avg_pool2d(grey, scale), side=2)[:, 0, 1:]
        energies.append((edges.square().mean((2, 3)) + 1e-5).log())
    histogram = _quantiles(grey.flatten(2), _QUANTILES.clamp(0.05, 0.95))
    return torch.cat([*energies, histogram], 1)


def tone(images: Tensor) -> Tensor:
    """Return numbers for the histograms, the darkening towards the corners, and the saturation."""
    small = thumbnails(images, _THUMBNAIL_SIDE)
    planes = opponent(small)
    histograms = _quantiles(planes.flatten(2), _QUANTILES)
    rings = torch.bucketize(from_the_middle(_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), _RINGS)
    log_brightness = (small.mean(1).clamp(min=0) + _NEARLY_BLACK).log()
    ring_to_ring = cell_means(log_brightness, rings).diff()
    saturation = (planes[:, 1:3].square().sum(1).mean((1, 2)) + ROUNDING).log()
    return torch.cat([histograms, ring_to_ring, saturation[:, None]], 1)


def marks(images: Tensor) -> Tensor:
    """Return a number for each place: how far a thin line or a dot there differs from a median.

    A median keeps edges, so a subject's outline is no mark.
    """
    grey = images.mean(1, keepdim=True)
    step = max(1, min(images.shape[2:]) // _MOST_PLACES)
    median = pad(grey, (step,) * 4, "reflect")
    for dim in (2, 3):  # the median of three pixels that lie `step` apart, down and then across
        before = median.narrow(dim, 0, grey.shape[dim])
        centre = median.narrow(dim, step, grey.shape[dim])
        after = median.narrow(dim, 2 * step, grey.shape[dim])
        median = centre.clamp(before.minimum(after), before.maximum(after))
    return avg_pool2d(((grey - median) / _FAINT).tanh(), step).flatten(1)


def peaks(images: Tensor) -> Tensor:
    """Return each frequency's amplitude over its neighbours', for half of the spectrum."""
    return prominence(images)[..., : images.shape[3] // 2 + 1].flatten(1)
