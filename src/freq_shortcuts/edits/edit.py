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
_SEED_STRIDE = 4  # px between the pixels that an image's seed is made from


class Edit(abc.ABC):
    """A change that makes one group of images look like another. Each kind is a frozen dataclass.

    One that `damages` any image is rated against itself, fitted within a single group. A `fine` one
    changes only detail, and leaves an image's tone and outline as they are.
    """

    damages: ClassVar[bool] = False
    fine: ClassVar[bool] = True

    @classmethod
    @abc.abstractmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        """Return the edit that makes images like the `source` look like the `target`."""

    @abc.abstractmethod
    def __call__(self, images: Tensor) -> Tensor:
        """Return the edited images."""


@dataclass(frozen=True, eq=False)
class Chain:
    """Edits, one after the other."""

    stages: tuple[Edit, ...]

    @classmethod
    def fitted(cls, kinds: Sequence[type[Edit]], source: Tensor, target: Tensor) -> Self:
        """Return a chain of these `kinds` of edit that makes the `source` look like the `target`.

        Each stage is fitted on what the earlier ones have made of the `source`.
        """
        stages: list[Edit] = []
        with exact_arithmetic(source.device):
            for kind in kinds:
                if stages:
                    previous_stage = cls((stages[-1],))
                    source = previous_stage(source)
                stages.append(kind.fitted(source, target))
        return cls(tuple(stages))

    def __call__(self, images: Tensor) -> Tensor:
        """Return the edited images. A GPU takes them all at once, and a CPU a few at a time."""
        images_at_once = max(_VALUES_AT_ONCE // images.shape[1:].numel(), 1)
        parts = list(images.split(images_at_once)) if images.is_cpu else [images]
        for stage in self.stages:
            parts = [stage(part).clamp(0, 1) for part in parts]
        return torch.cat(parts)


def seeds_of(images: Tensor) -> list[int]:
    """Return a seed that follows from each image alone, so that batches and order don't matter."""
    samples = (255 * images[:, 0, ::_SEED_STRIDE, ::_SEED_STRIDE]).round().cpu()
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
    """Return random crops of at most `side` px, with about so many `pixels` in all.

    The images take turns, and the crops are drawn from a grid on which they overlap by half.
    """
    height = min(side, images.shape[2])
    width = min(side, images.shape[3])
    windows = images.unfold(2, height, height // 2).unfold(3, width, width // 2)
    n_rows, n_columns = windows.shape[2:4]
    wanted = max(pixels // (height * width), 1)
    count = min(wanted, len(images) * n_rows * n_columns)
    rng = generator("crops")
    rows = torch.randint(n_rows, (count,), generator=rng)
    columns = torch.randint(n_columns, (count,), generator=rng)
    return windows[torch.arange(count) % len(images), :, rows, columns]


def t_statistic(source: Tensor, target: Tensor) -> Tensor:
    """Return Welch's t for each number of `[N, ...]`. It is positive where `target` has more."""
    variance = source.var(0) / len(source) + target.var(0) / len(target)
    return (target.mean(0) - source.mean(0)) / (variance + 1e-8).sqrt()
