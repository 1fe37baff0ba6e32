"""One class's images beside a sample of the other classes'."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.sampling import sample_other_classes
from freq_shortcuts.spectrum.filtering import energy


@dataclass(frozen=True, eq=False)
class ClassSample:
    """Sampling the others keeps the cost of K classes linear in K."""

    label: int
    own: Tensor
    others: Tensor
    other_labels: Tensor

    @classmethod
    def draw(cls, images: ImageSet, label: int, others: int | None, seed: int) -> Self:
        """`others` is how many images of other classes to take; None: as many as of its own."""
        own = images.of_class(label).inputs()
        chosen = sample_other_classes(images.labels, label, others or len(own), "others", seed)
        return cls(label, own, images.inputs(chosen), images.labels[chosen])

    def first(self, count: int) -> Self:
        return type(self)(
            self.label, self.own[:count], self.others[:count], self.other_labels[:count]
        )

    def partners(self) -> Tensor:
        """One of the class's own images for each of the others."""
        return self.own[torch.arange(len(self.others)) % len(self.own)]

    @cached_property
    def own_energy(self) -> Tensor:
        return self._energy(self.own)

    @cached_property
    def other_energy(self) -> Tensor:
        return self._energy(self.others)

    def _energy(self, images: Tensor) -> Tensor:
        """`[F]`: the mean energy. DC counts by how much it varies, whatever the normalisation."""
        grey = torch.cat([part.mean((2, 3)) for part in (self.own, self.others)]).mean(0)
        return energy(images - grey.view(-1, 1, 1)).mean(0).float()
