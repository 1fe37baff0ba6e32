"""The type of every edit, and chains of them. Images are floats `[N, C, H, W]` from 0 to 1."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor

from freq_shortcuts.models.devices import exact_arithmetic
from freq_shortcuts.utils.fingerprints import derived_seed, generator

ROUNDING = 1 / 255**2 / 12  # the energy that rounding to 8 bits leaves at every frequency
_VALUES_AT_ONCE = 2**17  # so that an edit's work stays in the CPU's cache


class Edit(abc.ABC):
    """It makes one group of images look like another. A kind of edit is a frozen dataclass.

    One that `damages` any image is rated against itself, fitted within a single group. A `fine` one
    changes only detail, and leaves an image's tone and outline as they are.
    """

    damages: ClassVar[bool] = False
    fine: ClassVar[bool] = True

    @classmethod
    @abc.abstractmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        """The edit that makes images like the `source` look like the `target`."""

    @abc.abstractmethod
    def __call__(self, images: Tensor) -> Tensor: ...


@dataclass(frozen=True, eq=False)
class Chain:
    """Edits, one after the other."""

    stages: tuple[Edit, ...]

    @classmethod
    def fitted(cls, kinds: Sequence[type[Edit]], source: Tensor, target: Tensor) -> Self:
        """Each stage is fitted on what the earlier ones have made of the `source`."""
        stages: list[Edit] = []
        with exact_arithmetic(source.device):
            for kind in kinds:
                source = cls((stages[-1],))(source) if stages else source
                stages.append(kind.fitted(source, target))
        return cls(tuple(stages))

    def __call__(self, images: Tensor) -> Tensor:
        """Return the edited images. A GPU takes them all at once, and a CPU a few at a time."""
        fitting = max(_VALUES_AT_ONCE // images.shape[1:].numel(), 1)
        parts = list(images.split(fitting)) if images.is_cpu else [images]
        for stage in self.stages:
            parts = [stage(part).clamp(0, 1) for part in parts]
        return torch.cat(parts)


def seeds_of(images: Tensor) -> list[int]:
    """Return a seed that follows from each image alone, so that batches and order don't matter."""
    samples = (255 * images[:, 0, ::4, ::4]).round().cpu()
    return [derived_seed(sample) for sample in samples]


def noise_like(images: Tensor) -> Tensor:
    """Return white noise that follows from each image alone.

    It is drawn on the CPU and moved in one piece, since each device has a generator of its own.
    """
    noise = torch.empty(images.shape)
    for plane, seed in zip(noise, seeds_of(images), strict=True):
        plane.normal_(generator=torch.Generator().manual_seed(seed))
    return noise.to(images)


def crops(images: Tensor, side: int, pixels: int) -> Tensor:
    """Squares of at most `side`, with about so many `pixels` in all, from all over the images."""
    height, width = (min(side, length) for length in images.shape[2:])
    squares = images.unfold(2, height, height // 2).unfold(3, width, width // 2)
    count = min(max(pixels // (height * width), 1), len(images) * squares[0, 0, :, :, 0, 0].numel())
    rng = generator("crops")
    rows, columns = (torch.randint(n, (count,), generator=rng) for n in squares.shape[2:4])
    return squares[torch.arange(count) % len(images), :, rows, columns]


def t_statistic(source: Tensor, target: Tensor) -> Tensor:
    """Welch's, for each number of `[N, ...]`. It is positive where the `target` has more."""
    spread = source.var(0) / len(source) + target.var(0) / len(target)
    return (target.mean(0) - source.mean(0)) / (spread + 1e-8).sqrt()
