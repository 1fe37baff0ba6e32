"""The edits of brightness and colour."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, interpolate

from freq_shortcuts.edits.edit import Edit

_KNOTS, _LEVELS, _MOST_VALUES = 17, 256, 50_000
_ZONES, _NEARLY_BLACK = 4, 0.03


@dataclass(frozen=True, eq=False)
class ToneCurve(Edit):
    """A curve `[C, 256]` for each channel, which gives its values the target's histogram."""

    curves: Tensor
    fine: ClassVar[bool] = False

    @classmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        def knots(images: Tensor) -> np.ndarray:
            values = images.transpose(0, 1).flatten(1)
            some = values[:, :: values.shape[1] // _MOST_VALUES | 1].cpu().numpy()
            return np.quantile(some, np.linspace(0, 1, _KNOTS), axis=1).T

        rising, levels = knots(source) + 1e-6 * np.arange(_KNOTS), np.linspace(0, 1, _LEVELS)
        curves = [np.interp(levels, a, b) for a, b in zip(rising, knots(target), strict=True)]
        return cls(torch.tensor(np.array(curves)).float())

    def __call__(self, images: Tensor) -> Tensor:
        curves = self.curves.to(images).expand(len(images), -1, -1)
        place = images.flatten(2).clamp(0, 1) * (_LEVELS - 1)
        below = place.long().clamp(max=_LEVELS - 2)
        lower = curves.gather(2, below)
        upper = curves.gather(2, below + 1)
        return lower.lerp(upper, place - below).view(images.shape)


@dataclass(frozen=True, eq=False)
class Shading(Edit):
    """A smooth `gain [H, W]`. It is symmetric, as a lens's is and a subject's seldom."""

    gain: Tensor
    fine: ClassVar[bool] = False

    @classmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        # MPS can pool only a side that the number of zones divides.
        before, after = (
            adaptive_avg_pool2d((images.mean(1) + _NEARLY_BLACK).log().cpu(), _ZONES).mean(0)
            for images in (source, target)
        )
        change = after - before
        change = (change + change.flip(0)) / 2
        change = interpolate(
            ((change + change.flip(1)) / 2)[None, None], source.shape[2:], mode="bicubic"
        )
        return cls((change - change.mean()).exp()[0, 0])

    def __call__(self, images: Tensor) -> Tensor:
        return images * self.gain.to(images)
