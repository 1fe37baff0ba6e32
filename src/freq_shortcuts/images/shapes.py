"""A small built-in task whose classes can be told apart by sight: four shapes in noise."""

import math

import torch

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.utils.fingerprints import generator

SHAPES = ("cross", "disc", "square", "triangle")
_SIDE = 32


def shape_images(per_class: int, *seed: object) -> ImageSet:
    """Each shape has a random place, size, angle and colour, on a cloudy background."""
    rng, labels = generator("shapes", *seed), torch.arange(4).repeat_interleave(per_class)

    def drawn(low: float, high: float, channels: int = 1) -> torch.Tensor:
        return low + (high - low) * torch.rand(len(labels), channels, 1, 1, generator=rng)

    steps = torch.arange(_SIDE) - (_SIDE - 1) / 2
    offset = torch.complex(steps + drawn(-4, 4), steps[:, None] + drawn(-4, 4))
    place = offset * torch.polar(1 / drawn(7, 11), drawn(-0.4, 0.4))
    x, y = place.real.abs(), place.imag
    longer, shorter = torch.maximum(x, y.abs()), torch.minimum(x, y.abs())
    outside = (
        torch.maximum(longer - 1, shorter - 0.35),
        place.abs() - 0.9,
        longer - 0.8,
        torch.maximum(y, (math.sqrt(3) * x - y) / 2) - 0.6,
    )
    cover = torch.sigmoid(-20 * torch.cat(outside, 1)[torch.arange(len(labels)), labels, None])
    clouds = torch.randn(len(labels), 3, 6, 6, generator=rng)
    ground = 0.35 + 0.06 * torch.nn.functional.interpolate(clouds, _SIDE, mode="bicubic")
    grain = 0.01 * torch.randn(ground.shape, generator=rng)
    pixels = (ground + cover * drawn(0.15, 0.4, 3) + grain).clamp(0, 1)
    return ImageSet.of((255 * pixels).round().to(torch.uint8), labels, SHAPES)
