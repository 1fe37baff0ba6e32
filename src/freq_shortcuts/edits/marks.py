"""What lies in the same place in every image, such as a label or a frame."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor

from freq_shortcuts.edits.edit import Edit, t_statistic
from freq_shortcuts.edits.filters import blurred

_SOFTNESS = 0.03  # a step of this size counts for three quarters of any larger one
_REACHES_A_SIDE = 64  # a pixel's surroundings reach one part in so many of the shorter side
_SIGNIFICANT_T_SQUARED = 12.0  # the mean square of t around a pixel that belongs to a mark
_MOST_GAIN = 2.0  # by which a pixel's spread may be raised


def relief(images: Tensor) -> Tensor:
    """Return `[N, H, W]`: how much brighter each pixel is than its surroundings, -1 to 1."""
    grey = images.mean(1)
    reach = max(1, min(grey.shape[1:]) // _REACHES_A_SIDE)
    return ((grey - blurred(grey, reach)) / _SOFTNESS).tanh()


@dataclass(frozen=True, eq=False)
class Marks(Edit):
    """A `gain` and an `offset` for each pixel, which lay a mark on or take it off."""

    gain: Tensor
    offset: Tensor

    @classmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        """Return the edit that gives a pixel the target's mean and spread where relief differs."""
        t = t_statistic(relief(source), relief(target))
        is_marked = blurred(t[None].square(), 1) > _SIGNIFICANT_T_SQUARED
        weight = blurred(is_marked.float(), 1).mul(2).clamp(max=1)  # the marks, with a soft edge
        gain = (target.std(0) / (source.std(0) + 1e-3)).clamp(max=_MOST_GAIN)
        offset = target.mean(0) - gain * source.mean(0)
        return cls(gain=1 + weight * (gain - 1), offset=weight * offset)

    def __call__(self, images: Tensor) -> Tensor:
        return images * self.gain.to(images) + self.offset.to(images)
