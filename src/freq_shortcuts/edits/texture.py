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
_VALUES_AT_ONCE = 2**17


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
        images, count = (
            images + _SEED_NOISE * noise_like(images),
            _VALUES_AT_ONCE // images[0].numel(),
        )
        for gains in self.gains:
            images = torch.cat([_scaled(part, gains) for part in images.split(max(count, 1))])
        return images


def _binned(coefficients: Tensor) -> Tensor:
    """Each coefficient's place in a table `[C × cosine, bin]`."""
    bins = coefficients.abs().div_(_SMALLEST).log1p_().div_(_STEP).clamp_(max=_BINS - 1).long()
    rows = torch.arange(coefficients[0, ..., 0, 0].numel(), device=bins.device)
    return bins.add_(_BINS * rows.view(*coefficients.shape[1:3], 1, 1))


def _shares_below(images: Tensor) -> np.ndarray:
    """`[C × cosine, bin + 1]`: the share of the magnitudes below each bin's edge."""
    places = _binned(local_cosines(images, _SIDE)).flatten()
    counts = torch.bincount(places, minlength=images.shape[1] * _SIDE**2 * _BINS).cpu()
    sums = pad(counts.view(-1, _BINS).double() + 1e-3, (1, 0)).cumsum(1)
    return (sums / sums[:, -1:]).numpy()


def _scaled(images: Tensor, gains: Tensor) -> Tensor:
    coefficients = local_cosines(pad(images, (_SIDE - 1,) * 4, "reflect"), _SIDE)
    return from_local_cosines(coefficients * gains.to(images).take(_binned(coefficients)), _SIDE)
