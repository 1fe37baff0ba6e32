"""What lies on a grid of 8 px, as JPEG's blocks do."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.edits.edit import ROUNDING, Edit, noise_like, t_statistic
from freq_shortcuts.spectrum.cosines import cosines, from_cosines, opponent

_SIDE, _MOST_BLOCKS = 8, 1000
_SURE = 6.0  # a value of t
_SEED_NOISE = 0.3 / 255  # or there would be nothing to raise where a block is flat


@dataclass(frozen=True, eq=False)
class Blocks(Edit):
    """Each cosine of each block keeps its rank among the `source`, and gets the `target`'s value.

    Both are sorted magnitudes `[C, 8, 8, block]`, or None if the groups' grids are alike.
    """

    source: Tensor | None = None
    target: Tensor | None = None

    @classmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        if (
            min(source.shape[2:]) <= _SIDE
            or t_statistic(*map(_grid, (source, target))).abs().max() < _SURE
        ):
            return cls()
        groups = (_cosines(images).abs().flatten(3) for images in (source, target))
        return cls(
            *(m[..., :: m.shape[3] // _MOST_BLOCKS | 1].sort().values.contiguous() for m in groups)
        )

    def __call__(self, images: Tensor) -> Tensor:
        if self.source is None or self.target is None:
            return images
        found, source, target = _cosines(images), self.source.to(images), self.target.to(images)
        ranks = torch.searchsorted(source, found.abs().flatten(3).contiguous())
        changed = target.gather(3, ranks * target.shape[3] // (source.shape[3] + 1))
        changed = changed.view_as(found) * found.sign()
        changed[:, 0, 0] = found[:, 0, 0]  # each block keeps its mean
        blocks = from_cosines(changed.permute(3, 0, 4, 5, 1, 2)).transpose(3, 4)
        whole, result = opponent(blocks.flatten(4).flatten(2, 3), back=True), images.clone()
        result[..., : whole.shape[2], : whole.shape[3]] = whole
        return result


def _grid(images: Tensor) -> Tensor:
    """`[N, C]`: how far the steps between blocks exceed the others, both down and across."""
    leads = []
    for planes in (opponent(images), opponent(images).mT):
        levels = (planes.diff(dim=2).square() + ROUNDING).log().mean(3)
        leads.append(levels[..., _SIDE - 1 :: _SIDE].mean(2) - levels.mean(2))
    return torch.minimum(*leads)


def _cosines(images: Tensor) -> Tensor:
    """`[C, 8, 8, N, rows, columns]`."""
    planes = opponent(images + _SEED_NOISE * noise_like(images))
    return cosines(planes.unfold(2, _SIDE, _SIDE).unfold(3, _SIDE, _SIDE)).permute(1, 4, 5, 0, 2, 3)
