"""A pattern that lies on top of a class's pictures, and taking it off them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from freq_shortcuts.spectrum.filtering import energy, filtered
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.utils.records import Record


@dataclass(frozen=True, eq=False)
class Pattern(Record):
    """It has two parts, and either may be empty.

    Attributes:
        fixed: `[C, H, W]`, the part that is the same in every image, at any scale.
        changing: bool `[H, W]`, centred: the frequencies of the part that differs between images.
    """

    fixed: Tensor
    changing: Tensor

    @property
    def mask(self) -> Tensor:
        """Bool `[H, W]`: the frequencies of both parts."""
        power = energy(self.fixed[None])[0]
        return self.changing | grid_of(self.fixed).to_map(power > 1e-8 * power.max())


def without_fixed(images: Tensor, fixed: Tensor) -> Tensor:
    """`images [N, C, H, W]`, each less as much of the patterns `fixed [P, C, H, W]` as it holds.

    The amounts are fitted mostly at the high frequencies, where pictures are faint.
    """
    # The patterns' own algebra is small, and not every device has a pseudo-inverse.
    fixed = fixed.cpu().float()
    fixed = fixed / (fixed.flatten(1).norm(dim=1).view(-1, 1, 1, 1) + 1e-30)
    flat = fixed.flatten(1)
    probes = filtered(fixed, grid_of(fixed).radius.float() ** 3).flatten(1)
    unmixing = torch.linalg.pinv(flat @ probes.T)
    device = images.device
    amounts = images.flatten(1).float() @ probes.T.to(device) @ unmixing.to(device)
    return images - (amounts @ flat.to(device)).view_as(images).to(images.dtype)
