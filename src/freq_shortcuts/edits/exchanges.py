"""Exchanges, which give each image one property of its donor. Remedies train with them.

They take a model's inputs, whatever their normalisation.
"""

import torch
from torch import Tensor

from freq_shortcuts.edits.donors import detail_share, surround_share
from freq_shortcuts.spectrum.cosines import cell_means, cosines, from_cosines, opponent, polar

_RINGS, _COARSE_RINGS = 16, 4
_MOST_SATURATED = 8  # times, beyond which only the rounding would be raised


def detail(images: Tensor, donors: Tensor) -> Tensor:
    return images + from_cosines(detail_share(images) * cosines(donors - images))


def surround(images: Tensor, donors: Tensor) -> Tensor:
    return images + surround_share(images) * (donors - images)


def place(images: Tensor, donors: Tensor, region: Tensor) -> Tensor:
    return torch.where(region.to(images.device), donors, images)


def sharpness(images: Tensor, donors: Tensor) -> Tensor:
    """How the energy falls from the coarse rings outwards. Edges and contrast are kept."""
    radius, direction = polar(*images.shape[2:])
    ring = (radius * _RINGS).long().clamp(min=_COARSE_RINGS - 1) - (_COARSE_RINGS - 1)
    cells = 3 * ring + direction
    own, given = (cosines(opponent(each)) for each in (images, donors))
    layout, floor = (radius >= 1 / _RINGS).to(own), 2e-5 * images.var()
    have, want = (cell_means(part.square() * layout, cells) + floor for part in (own, given))
    gain = ((want / have)[..., cells] / (want / have)[..., cells % 3]).sqrt()
    return opponent(from_cosines(own * gain), back=True)


def tone(images: Tensor, donors: Tensor) -> Tensor:
    """The histogram of the brightness, and the mean and the strength of the colour."""
    own, given = (each.mean(1).flatten(1) for each in (images, donors))
    ordered = own.sort().values
    # Equal values get the middle of their ranks, so that a flat area stays flat.
    ranks = torch.searchsorted(ordered, own) + torch.searchsorted(ordered, own, right=True)
    grey = given.sort().values.gather(1, (ranks - 1) // 2).view_as(images[:, :1])
    colours = [each - each.mean(1, keepdim=True) for each in (images, donors)]
    (have, mean), (want, tint) = (torch.std_mean(c, (2, 3), keepdim=True) for c in colours)
    gain = (want.mean(1, True) / (have.mean(1, True) + 1e-9)).clamp(max=_MOST_SATURATED)
    return grey + (colours[0] - mean) * gain + tint
