"""A gauge: one number that says how far an image was made like those of one class."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from freq_shortcuts.base.records import Record
from freq_shortcuts.cues import signatures
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.levels import Levels

SIGNATURES: dict[str, Callable[[Tensor], Tensor]] = {
    "texture": signatures.texture,
    "tone": signatures.tone,
    "frame": signatures.frame,
    "relief": lambda pixels: signatures.relief(pixels).flatten(1),
}
_PIXELS_AT_ONCE = 2**17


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
