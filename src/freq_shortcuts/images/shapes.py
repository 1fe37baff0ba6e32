"""A small built-in task whose classes can be told apart by sight: four shapes in noise."""

import math

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.utils.fingerprints import generator

SHAPES = ("cross", "disc", "square", "triangle")
_SIDE = 32
# The ranges from which each shape is drawn.
_OFFSET = (-4, 4)  # from the image's centre, in pixels
_RADIUS = (7, 11)  # in pixels
_ANGLE = (-0.4, 0.4)  # in radians
_BRIGHTNESS = (0.15, 0.4)  # above the background, in each channel
_EDGE_STEEPNESS = 20  # of the sigmoid that softens a shape's edge
# The background, on the scale of pixels in [0, 1].
_BACKGROUND_LEVEL = 0.35
_CLOUD_STD = 0.06
_CLOUD_SIDE = 6  # of the noise that is enlarged into clouds
_GRAIN_STD = 0.01


def shape_images(per_class: int, *seed: object) -> ImageSet:
    """Return images of the shapes, each at a random place, size, angle and colour, on clouds."""
    rng = generator("shapes", *seed)
    labels = torch.arange(len(SHAPES)).repeat_interleave(per_class)

    def uniform(limits: tuple[float, float], channels: int = 1) -> Tensor:
        low, high = limits
        return low + (high - low) * torch.rand(len(labels), channels, 1, 1, generator=rng)

    # Each pixel's position is a complex number, so that one product scales and rotates it.
    steps = torch.arange(_SIDE) - (_SIDE - 1) / 2
    position = torch.complex(steps + uniform(_OFFSET), steps[:, None] + uniform(_OFFSET))
    position = position * torch.polar(1 / uniform(_RADIUS), uniform(_ANGLE))
    distance = _distances_outside(position)[torch.arange(len(labels)), labels, None]
    coverage = torch.sigmoid(-_EDGE_STEEPNESS * distance)

    noise = torch.randn(len(labels), 3, _CLOUD_SIDE, _CLOUD_SIDE, generator=rng)
    clouds = torch.nn.functional.interpolate(noise, _SIDE, mode="bicubic")
    background = _BACKGROUND_LEVEL + _CLOUD_STD * clouds
    grain = _GRAIN_STD * torch.randn(background.shape, generator=rng)
    colour = uniform(_BRIGHTNESS, channels=3)
    pixels = (background + coverage * colour + grain).clamp(0, 1)
    return ImageSet.of((255 * pixels).round().to(torch.uint8), labels, SHAPES)


def _distances_outside(position: Tensor) -> Tensor:
    """Return `[N, 4, H, W]`: how far each pixel lies outside each of the `SHAPES`.

    `position [N, 1, H, W]` is complex, in units of the shape's radius, as are the sizes below. The
    distance is negative inside a shape.
    """
    x = position.real.abs()  # every shape is symmetric from left to right
    y = position.imag
    longer = torch.maximum(x, y.abs())
    shorter = torch.minimum(x, y.abs())
    cross = torch.maximum(longer - 1, shorter - 0.35)
    disc = position.abs() - 0.9
    square = longer - 0.8
    triangle = torch.maximum(y, (math.sqrt(3) * x - y) / 2) - 0.6
    return torch.cat([cross, disc, square, triangle], 1)
