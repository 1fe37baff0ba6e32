"""A pattern that lies on top of a class's pictures, and taking it off them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from freq_shortcuts.spectrum.filtering import energy, filtered
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.utils.records import Record

_MIN_RELATIVE_POWER = 1e-8  # a fixed part holds the frequencies with this share of its peak power
_MIN_NORM = 1e-30  # keeps an empty pattern from being divided by zero
_RADIUS_EXPONENT = 3  # in fitting a pattern's amount, a frequency weighs its radius to this power


@dataclass(frozen=True, eq=False)
class Pattern(Record):
    """A pattern on top of a class's pictures. It has two parts, and either may be empty.

    Attributes:
        fixed: `[C, H, W]`, the part that is the same in every image, at any scale.
        changing: bool `[H, W]`, centred: the frequencies of the part that differs between images.
    """

    fixed: Tensor
    changing: Tensor

    @property
    def mask(self) -> Tensor:
        """Return bool `[H, W]`: the frequencies of both parts."""
        power = energy(self.fixed[None])[0]
        in_fixed = power > _MIN_RELATIVE_POWER * power.max()
        return self.changing | grid_of(self.fixed).to_map(in_fixed)


def without_fixed(images: Tensor, fixed: Tensor) -> Tensor:
    """Return `images [N, C, H, W]`, each less as much of the patterns `fixed` as it holds.

    `fixed` is `[P, C, H, W]`. The amounts are fitted by weighted least squares, mostly at the high
    frequencies, where pictures are faint.
    """
    # The patterns' own algebra is small, and not every device has a pseudo-inverse.
    fixed = fixed.cpu().float()
    norms = fixed.flatten(1).norm(dim=1).view(-1, 1, 1, 1)
    fixed = fixed / (norms + _MIN_NORM)
    patterns = fixed.flatten(1)
    weights = grid_of(fixed).radius.float() ** _RADIUS_EXPONENT
    weighted = filtered(fixed, weights).flatten(1)
    inverse_gram = torch.linalg.pinv(patterns @ weighted.T)

    device = images.device
    amounts = images.flatten(1).float() @ weighted.T.to(device) @ inverse_gram.to(device)  # [N, P]
    return images - (amounts @ patterns.to(device)).view_as(images).to(images.dtype)
