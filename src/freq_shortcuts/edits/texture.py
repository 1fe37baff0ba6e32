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

_SIDE, _ROUNDS, _CROP, _PIXELS = 3, 2, 32, 40_000
_BINS, _SMALLEST, _LARGEST = 48, 0.05 / 255, 3.0  # of a coefficient's magnitude
_STEP = math.log(_LARGEST / _SMALLEST) / _BINS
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
        source, wanted = crops(source, _CROP, _PIXELS), _shares_below(crops(target, _CROP, _PIXELS))
        source, edges, rounds = (
            source + _SEED_NOISE * noise_like(source),
            np.arange(_BINS + 1),
            list[Tensor](),
        )
        for _ in range(_ROUNDS):
            source = _scaled(source, rounds[-1]) if rounds else source
            shares = _shares_below(source)
            ranks = (shares[:, 1:] + shares[:, :-1]) / 2
            moved = np.array([np.interp(r, w, edges) for r, w in zip(ranks, wanted, strict=True)])
            gains = np.expm1(moved * _STEP) / np.expm1((edges[:-1] + 0.5) * _STEP)
            gains[ranks > 0.999] = gains[:: _SIDE**2] = 1  # the strongest edges, and the means
            rounds.append(torch.tensor(gains).float())
        return cls(torch.stack(rounds))

    def __call__(self, images: Tensor) -> Tensor:
        images = images + _SEED_NOISE * noise_like(images)
        for gains in self.gains:
            images = _scaled(images, gains)
        return images


def _binned(coefficients: Tensor) -> Tensor:
    """`[N, C × cosine, patch]`: the bin of each coefficient's magnitude."""
    sizes = coefficients.flatten(3).flatten(1, 2).abs()
    return sizes.div_(_SMALLEST).add_(1).log_().div_(_STEP).clamp_(max=_BINS - 1).long()


def _shares_below(images: Tensor) -> np.ndarray:
    """`[C × cosine, bin + 1]`: the share of the magnitudes below each bin's edge."""
    bins = _binned(local_cosines(images, _SIDE)).unbind(1)
    counts = torch.stack([each.flatten().bincount(minlength=_BINS) for each in bins]).cpu()
    sums = pad(counts.double() + 1e-3, (1, 0)).cumsum(1)
    return (sums / sums[:, -1:]).numpy()


def _scaled(images: Tensor, gains: Tensor) -> Tensor:
    coefficients = local_cosines(pad(images, (_SIDE - 1,) * 4, "reflect"), _SIDE)
    each = gains.to(images).expand(len(images), -1, -1).gather(2, _binned(coefficients))
    return from_local_cosines(coefficients * each.view(coefficients.shape), _SIDE)
