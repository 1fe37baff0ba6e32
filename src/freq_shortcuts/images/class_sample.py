"""One class's images beside a sample of the other classes'."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.sampling import sample_other_classes
from freq_shortcuts.spectrum.filtering import energy

_MOST_VALUES, _FEWEST_HELD, _MOST_HELD = 2**23, 25, 200


@dataclass(frozen=True, eq=False)
class ClassSample:
    """Sampling the others keeps the cost of K classes linear in K."""

    label: int
    own: ImageSet
    others: ImageSet

    @classmethod
    def draw(cls, images: ImageSet, label: int, others: int | None, seed: int) -> Self:
        """`others` is how many images of other classes to take; None: as many as of its own."""
        own = images.of_class(label)
        chosen = sample_other_classes(images.labels, label, others or len(own), "others", seed)
        return cls(label, own, images.subset(chosen))

    def first(self, count: int) -> Self:
        own, others = (
            images.subset(torch.arange(min(count, len(images))))
            for images in (self.own, self.others)
        )
        return type(self)(self.label, own, others)

    def held(self) -> Self:
        """As many of the images as a search can hold in memory at once."""
        fitting = _MOST_VALUES // torch.Size(self.own.shape).numel()
        return self.first(min(max(fitting, _FEWEST_HELD), _MOST_HELD))

    def tensors(self) -> tuple[Tensor, Tensor]:
        """The inputs of the `held` images: the class's own, and the others."""
        held = self.held()
        return held.own.inputs(), held.others.inputs()

    def partners(self) -> ImageSet:
        """One of the class's own images for each of the others."""
        return self.own.subset(torch.arange(len(self.others)) % len(self.own))

    @property
    def own_energy(self) -> Tensor:
        return self._energies[0]

    @property
    def other_energy(self) -> Tensor:
        return self._energies[1]

    @cached_property
    def _energies(self) -> list[Tensor]:
        """`[F]`: the mean energy. DC counts by how much it varies, whatever the normalisation."""
        parts = self.tensors()
        grey = torch.cat([part.mean((2, 3)) for part in parts]).mean(0)
        return [energy(part - grey.view(-1, 1, 1)).mean(0).float() for part in parts]
