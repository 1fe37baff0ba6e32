"""Exchanges, which give each image one property of its donor. Remedies train with them.

They take a model's inputs, whatever their normalisation.
"""

import torch
from torch import Tensor

from freq_shortcuts.edits.donors import detail_share, surround_share
from freq_shortcuts.spectrum.cosines import cell_means, cosines, from_cosines, opponent, polar

_RINGS = 16  # between DC and Nyquist's frequency
_COARSE_RINGS = 4  # the innermost ones, which count as one and are left as they are
_DIRECTIONS = 3  # those of `polar`
_ENERGY_FLOOR = 2e-5  # of the images' variance, so that an empty ring has a finite gain
_MOST_SATURATED = 8  # times, beyond which only the rounding would be raised


def detail(images: Tensor, donors: Tensor) -> Tensor:
    """Return each image with its donor's fine detail."""
    return images + from_cosines(detail_share(images) * cosines(donors - images))


def surround(images: Tensor, donors: Tensor) -> Tensor:
    """Return each image with its donor's edges and corners."""
    return images + surround_share(images) * (donors - images)


def place(images: Tensor, donors: Tensor, region: Tensor) -> Tensor:
    """Return each image with its donor's pixels in the bool `region [H, W]`."""
    return torch.where(region.to(images.device), donors, images)


def sharpness(images: Tensor, donors: Tensor) -> Tensor:
    """Return each image filtered so that its energy falls off outwards as its donor's does.

    The spectrum is cut into sectors, by ring and direction. Each gets the donor's energy relative
    to the coarse sector of the same direction, so the contrast and the edges' directions stay.
    """
    radius, direction = polar(*images.shape[2:])
    ring = ((radius * _RINGS).long() - (_COARSE_RINGS - 1)).clamp(min=0)
    sector = _DIRECTIONS * ring + direction
    coarse_sector = direction  # the coarse rings are merged into ring 0

    own_cosines = cosines(opponent(images))
    donor_cosines = cosines(opponent(donors))
    beyond_layout = (radius >= 1 / _RINGS).to(own_cosines)  # below that is the scene's layout
    floor = _ENERGY_FLOOR * images.var()
    own_energy = cell_means(own_cosines.square() * beyond_layout, sector) + floor
    donor_energy = cell_means(donor_cosines.square() * beyond_layout, sector) + floor
    ratio = donor_energy / own_energy
    gain = (ratio[..., sector] / ratio[..., coarse_sector]).sqrt()
    return opponent(from_cosines(own_cosines * gain), back=True)


def tone(images: Tensor, donors: Tensor) -> Tensor:
    """Return each image with its donor's histogram of brightness, and its tint and saturation."""
    grey = _matched_brightness(images, donors)
    own_colour = images - images.mean(1, keepdim=True)
    donor_colour = donors - donors.mean(1, keepdim=True)
    own_spread, own_tint = torch.std_mean(own_colour, (2, 3), keepdim=True)
    donor_spread, donor_tint = torch.std_mean(donor_colour, (2, 3), keepdim=True)
    gain = donor_spread.mean(1, keepdim=True) / (own_spread.mean(1, keepdim=True) + 1e-9)
    return grey + (own_colour - own_tint) * gain.clamp(max=_MOST_SATURATED) + donor_tint


def _matched_brightness(images: Tensor, donors: Tensor) -> Tensor:
    """Return `[N, 1, H, W]`: for each pixel, the donor's brightness of the same rank."""
    brightness = images.mean(1).flatten(1)
    ordered = brightness.sort().values
    # Equal values get the middle of their ranks, so that a flat area stays flat.
    first_rank = torch.searchsorted(ordered, brightness)
    last_rank = torch.searchsorted(ordered, brightness, right=True) - 1
    donor_ordered = donors.mean(1).flatten(1).sort().values
    return donor_ordered.gather(1, (first_rank + last_rank) // 2).view_as(images[:, :1])
