"""What lies on a grid of 8 px, as JPEG's blocks do."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.edits.edit import ROUNDING, Edit, noise_like, t_statistic
from freq_shortcuts.spectrum.cosines import cosines, from_cosines, opponent

_SIDE = 8  # px, of JPEG's blocks
_MOST_BLOCKS = 1000  # about so many of a group's blocks stand for it
_SIGNIFICANT_T = 6.0  # from this value of t, two groups' grids differ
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
        """Return the edit, which does nothing unless one group shows the grid more clearly."""
        if min(source.shape[2:]) <= _SIDE:
            return cls()
        t = t_statistic(_grid_strength(source), _grid_strength(target))
        if t.abs().max() < _SIGNIFICANT_T:
            return cls()
        return cls(_sorted_magnitudes(source), _sorted_magnitudes(target))

    def __call__(self, images: Tensor) -> Tensor:
        """Return the images with each whole block's cosines matched to the target's histograms."""
        if self.source is None or self.target is None:
            return images
        coefficients = _block_cosines(images)
        # Both are sorted samples of magnitudes, along the last axis, for each cosine and channel.
        source = self.source.to(images)
        target = self.target.to(images)
        source_ranks = torch.searchsorted(source, coefficients.abs().flatten(3).contiguous())
        target_ranks = source_ranks * target.shape[3] // (source.shape[3] + 1)
        changed = target.gather(3, target_ranks).view_as(coefficients) * coefficients.sign()
        changed[:, 0, 0] = coefficients[:, 0, 0]  # each block keeps its mean
        edited = _from_block_cosines(changed)
        result = images.clone()
        result[..., : edited.shape[2], : edited.shape[3]] = edited
        return result


def _grid_strength(images: Tensor) -> Tensor:
    """Return `[N, C]`: how far the steps between blocks exceed the others, both down and across."""
    excesses = []
    for planes in (opponent(images), opponent(images).mT):
        log_steps = (planes.diff(dim=2).square() + ROUNDING).log().mean(3)
        between_blocks = log_steps[..., _SIDE - 1 :: _SIDE]
        excesses.append(between_blocks.mean(2) - log_steps.mean(2))
    return torch.minimum(*excesses)


def _sorted_magnitudes(images: Tensor) -> Tensor:
    """Return `[C, 8, 8, block]`: each cosine's sorted magnitudes in a sample of the blocks."""
    magnitudes = _block_cosines(images).abs().flatten(3)
    odd_stride = (magnitudes.shape[3] // _MOST_BLOCKS) | 1
    return magnitudes[..., ::odd_stride].sort().values.contiguous()


def _block_cosines(images: Tensor) -> Tensor:
    """Return `[C, 8, 8, N, rows, columns]`: each block's cosines, in brightness and colour."""
    planes = opponent(images + _SEED_NOISE * noise_like(images))
    blocks = planes.unfold(2, _SIDE, _SIDE).unfold(3, _SIDE, _SIDE)
    return cosines(blocks).permute(1, 4, 5, 0, 2, 3)


def _from_block_cosines(coefficients: Tensor) -> Tensor:
    """Return the images `[N, C, 8 × rows, 8 × columns]` that have these `_block_cosines`."""
    blocks = from_cosines(coefficients.permute(3, 0, 4, 5, 1, 2))  # [N, C, rows, columns, 8, 8]
    planes = blocks.transpose(3, 4).flatten(4).flatten(2, 3)
    return opponent(planes, back=True)
