"""Black and white, in the units of a model's input."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.utils.records import Record

_DIM = 0.26  # a little over the share of 16 bits that 14 fill


@dataclass(frozen=True, eq=False)
class Levels(Record):
    """The inputs `[C, 1, 1]` that stand for black and for white."""

    black: Tensor
    white: Tensor

    @classmethod
    def of(cls, images: ImageSet) -> Self:
        """They are the images' own extremes where the normalisation is unknown, or a file is deep.

        Twelve bits of sixteen would else be nearly black, and every dose far too strong.
        """
        dim = images.pixels(slice(None, None, len(images) // 16 + 1)).max() < _DIM
        if not (images.normalised or dim):
            ones = torch.ones(images.shape[0], 1, 1)
            return cls(images.normalise(0 * ones), images.normalise(ones))
        ends = torch.cat(
            [torch.stack([b.amin((0, 2, 3)), b.amax((0, 2, 3))]) for b in images.batches()]
        )
        black, white = ends.float()[..., None, None].aminmax(dim=0)
        return cls(black, white.maximum(black + 1e-6))

    def pixels(self, images: Tensor) -> Tensor:
        black, white = self.black.to(images.device), self.white.to(images.device)
        return (images.float() - black) / (white - black)

    def inputs(self, pixels: Tensor) -> Tensor:
        return self.black.to(pixels) + pixels * (self.white - self.black).to(pixels)
