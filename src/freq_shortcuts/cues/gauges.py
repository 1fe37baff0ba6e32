"""A gauge: one number that says how far an image was made like those of one class."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.base.records import Record
from freq_shortcuts.cues import signatures
from freq_shortcuts.images.image_set import ImageSet

SIGNATURES: dict[str, Callable[[Tensor], Tensor]] = {
    "texture": signatures.texture,
    "tone": signatures.tone,
    "frame": signatures.frame,
    "relief": lambda pixels: signatures.relief(pixels).flatten(1),
}
_DIM = 0.26  # a little over the share of 16 bits that 14 fill
_PIXELS_AT_ONCE = 2**17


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


@dataclass(frozen=True, eq=False)
class Gauge(Record):
    """A weighted sum of the numbers of one of the `SIGNATURES`."""

    signature: str
    levels: Levels
    weights: Tensor

    def numbers(self, images: Tensor) -> Tensor:
        batches = images.split(max(1, _PIXELS_AT_ONCE // images[0, 0].numel()))
        parts = (SIGNATURES[self.signature](self.levels.pixels(batch)) for batch in batches)
        return torch.cat(list(parts)).cpu().double()

    def __call__(self, images: Tensor) -> Tensor:
        return self.numbers(images) @ self.weights


@dataclass(frozen=True, eq=False)
class Readings:
    """Gauges, read on `images`. The numbers of a signature are found once, if they are few."""

    images: ImageSet
    _numbers: dict[str, Tensor] = field(default_factory=dict)

    def __call__(self, gauge: Gauge, rows: Tensor) -> Tensor:
        if gauge.signature == "relief":
            return torch.cat([gauge(batch) for batch in self.images.subset(rows).batches()])
        if gauge.signature not in self._numbers:
            parts = [gauge.numbers(batch) for batch in self.images.batches()]
            self._numbers[gauge.signature] = torch.cat(parts)
        return self._numbers[gauge.signature][rows] @ gauge.weights
