"""What no linear filter does: noise in flat areas, and the flattening of faint detail."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from freq_shortcuts.edits.edit import Edit, crops, noise_like
from freq_shortcuts.edits.filters import from_local_cosines, local_cosines

_SIDE = 3  # px, of the patches
_ROUNDS = 2
_CROP = 32  # px a side, of the crops that the histograms are counted on
_PIXELS = 40_000  # in all the crops of a group
# The histograms' bins are even in log(1 + magnitude / _SMALLEST), up to about _LARGEST.
_BINS = 48
_SMALLEST = 0.05 / 255
_LARGEST = 3.0
_BIN_WIDTH = math.log(_LARGEST / _SMALLEST) / _BINS
_STRONGEST_EDGES = 0.999  # the quantile above which magnitudes are left as they are
_EMPTY_BIN_COUNT = 1e-3  # added to every bin, so that the cumulative shares rise strictly
_SEED_NOISE = 0.3 / 255  # or there would be nothing to raise where a picture is flat


@dataclass(frozen=True, eq=False)
class Texture(Edit):
    """`gains [round, C × cosine, bin]` give each local cosine the target's histogram of magnitudes.

    It takes several rounds, since overlapping patches undo part of each other's change, as in the
    texture synthesis of Heeger and Bergen (1995).
    """

    gains: Tensor

    @classmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        """Return the edit, with each round fitted on what the earlier ones made of the `source`."""
        target_shares = _shares_below(crops(target, _CROP, _PIXELS))
        source = crops(source, _CROP, _PIXELS)
        source = source + _SEED_NOISE * noise_like(source)
        rounds: list[Tensor] = []
        for _ in range(_ROUNDS):
            if rounds:
                source = _apply_gains(source, rounds[-1])
            rounds.append(_matching_gains(_shares_below(source), target_shares))
        return cls(torch.stack(rounds))

    def __call__(self, images: Tensor) -> Tensor:
        """Return the images with a little noise added, and each round's gains applied."""
        images = images + _SEED_NOISE * noise_like(images)
        for gains in self.gains:
            images = _apply_gains(images, gains)
        return images


def _matching_gains(source_shares: np.ndarray, target_shares: np.ndarray) -> Tensor:
    """Return `[C × cosine, bin]`: the gain that takes each bin to the target's equal quantile.

    Both arguments are cumulative histograms, from `_shares_below`.
    """
    edges = np.arange(_BINS + 1)
    centres = edges[:-1] + 0.5
    quantiles = (source_shares[:, 1:] + source_shares[:, :-1]) / 2
    moved_centres = np.array(
        [
            np.interp(of_cosine, shares, edges)
            for of_cosine, shares in zip(quantiles, target_shares, strict=True)
        ]
    )
    gains = np.expm1(moved_centres * _BIN_WIDTH) / np.expm1(centres * _BIN_WIDTH)
    gains[quantiles > _STRONGEST_EDGES] = 1
    gains[:: _SIDE**2] = 1  # each channel's first cosine is the patches' mean
    return torch.tensor(gains).float()


def _binned(coefficients: Tensor) -> Tensor:
    """Return `[N, C × cosine, patch]`: the bin of each coefficient's magnitude."""
    magnitudes = coefficients.flatten(3).flatten(1, 2).abs()
    return magnitudes.div_(_SMALLEST).add_(1).log_().div_(_BIN_WIDTH).clamp_(max=_BINS - 1).long()


def _shares_below(images: Tensor) -> np.ndarray:
    """Return `[C × cosine, bin + 1]`: the share of the local magnitudes below each bin's edge."""
    bins_by_cosine = _binned(local_cosines(images, _SIDE)).unbind(1)
    counts = torch.stack([bins.flatten().bincount(minlength=_BINS) for bins in bins_by_cosine])
    cumulative = pad(counts.cpu().double() + _EMPTY_BIN_COUNT, (1, 0)).cumsum(1)
    return (cumulative / cumulative[:, -1:]).numpy()


def _apply_gains(images: Tensor, gains: Tensor) -> Tensor:
    """Return the images with each local cosine scaled by the gain for its magnitude's bin."""
    coefficients = local_cosines(pad(images, (_SIDE - 1,) * 4, "reflect"), _SIDE)
    factors = gains.to(images).expand(len(images), -1, -1).gather(2, _binned(coefficients))
    return from_local_cosines(coefficients * factors.view(coefficients.shape), _SIDE)
