"""Edits that take a part of another image, the donor. They carry traces that no fitted map can."""

from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor

from freq_shortcuts.edits.edit import Edit, seeds_of
from freq_shortcuts.spectrum.cosines import cosines, from_cosines, polar

_FINE = (0.3, 0.5)  # shares of Nyquist's frequency, between which the donor takes over
_SURROUND = (0.75, 0.95)  # the same for the distance from the middle, in half sides


def _ramp(values: Tensor, start: float, end: float) -> Tensor:
    """Return 0 for `values` up to `start`, 1 from `end` on, and a straight line between."""
    return ((values - start) / (end - start)).clamp(0, 1)


def from_the_middle(height: int, width: int) -> Tensor:
    """Return `[H, W]`: each pixel's distance from the middle. It is 1 at the middle of an edge."""
    return torch.hypot(torch.linspace(-1, 1, height)[:, None], torch.linspace(-1, 1, width))


def detail_share(images: Tensor) -> Tensor:
    """Return `[H, W]`: how far each cosine of such images counts as fine detail, from 0 to 1."""
    radius, _ = polar(*images.shape[2:])
    return _ramp(radius, *_FINE).to(images)


def surround_share(images: Tensor) -> Tensor:
    """Return `[H, W]`: how far each pixel of such images counts as the surround, from 0 to 1."""
    return _ramp(from_the_middle(*images.shape[2:]), *_SURROUND).to(images)


@dataclass(frozen=True, eq=False)
class _FromDonors(Edit):
    """An edit that fits nothing, and keeps the target's images as its `donors`."""

    donors: Tensor
    damages: ClassVar[bool] = True

    @classmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        return cls(target)

    def _differences(self, images: Tensor) -> Tensor:
        """Return each image's donor less the image. Which donor it gets follows from it alone."""
        chosen = torch.tensor(seeds_of(images)) % len(self.donors)
        return self.donors[chosen].to(images) - images


@dataclass(frozen=True, eq=False)
class DonorDetail(_FromDonors):
    """An image keeps its coarse structure, and gets a donor's fine detail."""

    def __call__(self, images: Tensor) -> Tensor:
        return images + from_cosines(detail_share(images) * cosines(self._differences(images)))


@dataclass(frozen=True, eq=False)
class DonorSurround(_FromDonors):
    """An image keeps its middle, and gets a donor's edges and corners.

    It also keeps the coarse differences between left and right, which are a subject's layout.
    """

    fine: ClassVar[bool] = False

    def __call__(self, images: Tensor) -> Tensor:
        """Return the images with the fine and the mirror-symmetric parts of a donor's surround."""
        shares = detail_share(images)
        shares[:, ::2] = 1  # the cosines that a mirror leaves as they are
        change = from_cosines(shares * cosines(self._differences(images)))
        return images + surround_share(images) * change
