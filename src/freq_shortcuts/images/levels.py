"""Black and white, in the units of a model's input."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.utils.records import Record

# Images are dim if no pixel is this bright: a little over the share of 16 bits that 14 fill.
_DIM = 0.26
_PROBED_IMAGES = 16  # at most so many, evenly spaced, show whether the images are dim
_MIN_RANGE = 1e-6  # from black to white, so that a constant channel causes no division by zero


@dataclass(frozen=True, eq=False)
class Levels(Record):
    """The inputs `[C, 1, 1]` that stand for black and for white."""

    black: Tensor
    white: Tensor

    @classmethod
    def of(cls, images: ImageSet) -> Self:
        """Return the inputs for pixels of 0 and 1, or else the images' own extremes.

        The extremes are taken where the normalisation is unknown, or the images are dim. Twelve
        bits of sixteen would else be nearly black, and every dose far too strong.
        """
        step = len(images) // _PROBED_IMAGES + 1
        is_dim = images.pixels(slice(None, None, step)).max() < _DIM
        if not (images.normalised or is_dim):
            shape = (images.shape[0], 1, 1)
            return cls(images.normalise(torch.zeros(shape)), images.normalise(torch.ones(shape)))
        extremes = []
        for batch in images.batches():
            extremes.append(batch.amin((0, 2, 3)))
            extremes.append(batch.amax((0, 2, 3)))
        black, white = torch.stack(extremes).float()[..., None, None].aminmax(dim=0)
        return cls(black, white.maximum(black + _MIN_RANGE))

    def pixels(self, images: Tensor) -> Tensor:
        """Return a model's inputs on the scale from 0 for black to 1 for white."""
        black = self.black.to(images.device)
        white = self.white.to(images.device)
        return (images.float() - black) / (white - black)

    def inputs(self, pixels: Tensor) -> Tensor:
        """Return `pixels`, from 0 for black to 1 for white, as a model's inputs."""
        return self.black.to(pixels) + pixels * (self.white - self.black).to(pixels)
