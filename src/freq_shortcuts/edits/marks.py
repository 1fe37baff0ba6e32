"""What lies in the same place in every image, such as a label or a frame."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor

from freq_shortcuts.edits.edit import Edit, t_statistic
from freq_shortcuts.edits.filters import blurred

_SOFTNESS = 0.03  # a step of this size counts for three quarters of any larger one
_SURE = 12.0  # the mean square of t around a pixel
_MOST_GAIN = 2.0


def relief(images: Tensor) -> Tensor:
    """`[N, H, W]`: whether each pixel is brighter or darker than its surroundings, from -1 to 1."""
    grey = images.mean(1)
    return ((grey - blurred(grey, max(1, min(grey.shape[1:]) // 64))) / _SOFTNESS).tanh()


@dataclass(frozen=True, eq=False)
class Marks(Edit):
    """A `gain` and an `offset` for each pixel, which lay a mark on or take it off."""

    gain: Tensor
    offset: Tensor

    @classmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        """Where the groups' relief surely differs, a pixel gets the target's mean and spread."""
        evidence = blurred(t_statistic(relief(source), relief(target))[None].square(), 1)
        weight = blurred((evidence > _SURE).float(), 1).mul(2).clamp(max=1)
        ratio = (target.std(0) / (source.std(0) + 1e-3)).clamp(max=_MOST_GAIN)
        return cls(1 + weight * (ratio - 1), weight * (target.mean(0) - ratio * source.mean(0)))

    def __call__(self, images: Tensor) -> Tensor:
        return images * self.gain.to(images) + self.offset.to(images)
