"""Where each class lies in one signature, and which classes stand apart from the ordinary ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from sklearn.covariance import ledoit_wolf
from torch import Tensor

from freq_shortcuts.cues.gauges import Gauge
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.levels import Levels

_STEPS, _ODD = 30, 2.3
_LEAST_SPREAD = 0.03  # or a background that never varies would make any change of it enormous


@dataclass(frozen=True, eq=False)
class Survey:
    """After the `whitening`, a class's numbers vary by about 1, and independently.

    `means [K, numbers]` are in those units, and `noise [K]` is their squared error.
    """

    signature: str
    levels: Levels
    whitening: Tensor
    means: Tensor
    noise: Tensor

    @classmethod
    def of(cls, signature: str, levels: Levels, images: ImageSet) -> Self:
        blank = Gauge(signature, levels, torch.zeros(0))
        numbers = torch.cat([blank.numbers(batch) for batch in images.batches()])
        return cls.from_numbers(signature, levels, numbers, images.labels)

    @classmethod
    def from_numbers(cls, signature: str, levels: Levels, numbers: Tensor, labels: Tensor) -> Self:
        counts = torch.bincount(labels)
        sums = numbers.new_zeros(len(counts), numbers.shape[1]).index_add(0, labels, numbers)
        centred = numbers - (sums / counts[:, None])[labels]
        spread = centred.square().mean(0).sqrt().clamp(min=_LEAST_SPREAD)
        covariance = torch.from_numpy(ledoit_wolf(centred / spread, assume_centered=True)[0])
        covariance += torch.diag(1 - covariance.diag()).clamp(min=0)
        values, axes = torch.linalg.eigh(covariance)
        whitening = axes / (values.clamp(min=0) + 0.01).sqrt() / spread[:, None]
        scatter = torch.bincount(labels, (centred @ whitening).square().sum(1))
        noise = scatter / counts / (counts - 1).clamp(min=1)
        return cls(signature, levels, whitening, sums / counts[:, None] @ whitening, noise)

    @cached_property
    def oddness(self) -> Tensor:
        """`[K]`: each class's distance from the classes' geometric median, less that by chance."""
        centre = self.means.mean(0)
        for _ in range(_STEPS):
            weights = 1 / (self.means - centre).norm(dim=1).clamp(min=1)
            centre = weights @ self.means / weights.sum()
        return ((self.means - centre).square().sum(1) - self.noise).clamp(min=0).sqrt()

    def _rest(self, label: int, apart: Sequence[int]) -> Tensor:
        rest = torch.ones(len(self.means), dtype=torch.bool)
        rest[[label, *apart]] = False
        return rest

    def gap(self, label: int, apart: Sequence[int]) -> tuple[Tensor, float]:
        """From the other classes, but those `apart`, to this one; and its square by chance."""
        rest = self._rest(label, apart)
        chance = self.noise[label] + self.noise[rest].mean() / rest.sum()
        return self.means[label] - self.means[rest].mean(0), float(chance)

    def distance(self, label: int, apart: Sequence[int]) -> float:
        gap, chance = self.gap(label, apart)
        return float(max(float(gap @ gap) - chance, 0.0) ** 0.5)

    def gauge(self, label: int, apart: Sequence[int]) -> Gauge:
        """Fisher's discriminant."""
        gap = self.gap(label, apart)[0]
        return Gauge(self.signature, self.levels, self.whitening @ gap / (gap.norm() + 1e-12))


def standing_apart(*surveys: Survey) -> list[list[int]]:
    """For each class, the others that are no yardstick for it: the oddest, up to two thirds.

    A class with a trace of its own would make every other class seem to lack it.
    """
    oddness = torch.stack([survey.oddness for survey in surveys]).amax(0)
    odd = [label for label in oddness.argsort(descending=True).tolist() if oddness[label] >= _ODD]
    most = (2 * len(oddness) - 3) // 3
    return [sorted([n for n in odd if n != label][:most]) for label in range(len(oddness))]
