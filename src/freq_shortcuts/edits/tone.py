"""The edits of brightness and colour."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, interpolate

from freq_shortcuts.edits.edit import Edit

_KNOTS = 17  # the quantiles that a tone curve matches
_LEVELS = 256  # at which the curve is tabulated
_MOST_VALUES = 50_000  # about so many of a channel's values give its quantiles
_ZONES = 4  # a side, in which the shading is measured
_NEARLY_BLACK = 0.03  # added to a brightness before its logarithm is taken


@dataclass(frozen=True, eq=False)
class ToneCurve(Edit):
    """A curve `[C, 256]` for each channel, which gives its values the target's histogram."""

    curves: Tensor
    fine: ClassVar[bool] = False

    @classmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        """Return the curves that lead from the source's quantiles to the target's."""
        source_knots = _channel_quantiles(source) + 1e-6 * np.arange(_KNOTS)  # strictly rising
        target_knots = _channel_quantiles(target)
        levels = np.linspace(0, 1, _LEVELS)
        curves = [
            np.interp(levels, before, after)
            for before, after in zip(source_knots, target_knots, strict=True)
        ]
        return cls(torch.tensor(np.array(curves)).float())

    def __call__(self, images: Tensor) -> Tensor:
        """Return the images with each value looked up in its channel's curve, between levels."""
        curves = self.curves.to(images).expand(len(images), -1, -1)
        level = images.flatten(2).clamp(0, 1) * (_LEVELS - 1)
        level_below = level.long().clamp(max=_LEVELS - 2)
        lower = curves.gather(2, level_below)
        upper = curves.gather(2, level_below + 1)
        return lower.lerp(upper, level - level_below).view(images.shape)


def _channel_quantiles(images: Tensor) -> np.ndarray:
    """Return `[C, knot]`: evenly spaced quantiles of a sample of each channel's values."""
    values = images.transpose(0, 1).flatten(1)
    odd_stride = (values.shape[1] // _MOST_VALUES) | 1
    sample = values[:, ::odd_stride].cpu().numpy()
    return np.quantile(sample, np.linspace(0, 1, _KNOTS), axis=1).T


@dataclass(frozen=True, eq=False)
class Shading(Edit):
    """A smooth `gain [H, W]`. It is symmetric, as a lens's is and a subject's seldom."""

    gain: Tensor
    fine: ClassVar[bool] = False

    @classmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        """Return the gain that shades the source as the target is, at the same mean brightness."""
        log_gain = _log_brightness_by_zone(target) - _log_brightness_by_zone(source)
        log_gain = (log_gain + log_gain.flip(0)) / 2
        log_gain = (log_gain + log_gain.flip(1)) / 2
        log_gain = interpolate(log_gain[None, None], source.shape[2:], mode="bicubic")
        return cls((log_gain - log_gain.mean()).exp()[0, 0])

    def __call__(self, images: Tensor) -> Tensor:
        return images * self.gain.to(images)


def _log_brightness_by_zone(images: Tensor) -> Tensor:
    """Return `[zone, zone]`: the mean log of the brightness in each zone, over all the images.

    It is pooled on the CPU, since MPS can pool only a side that the number of zones divides.
    """
    log_brightness = (images.mean(1) + _NEARLY_BLACK).log().cpu()
    return adaptive_avg_pool2d(log_brightness, _ZONES).mean(0)
