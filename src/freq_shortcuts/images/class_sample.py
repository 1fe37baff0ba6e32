"""One class's images beside a sample of the other classes'."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.sampling import sample_other_classes
from freq_shortcuts.utils.fingerprints import generator

_MOST_VALUES, _FEWEST_HELD, _MOST_HELD = 2**23, 25, 200


@dataclass(frozen=True, eq=False)
class ClassSample:
    """Sampling the others keeps the cost of K classes linear in K.

    `own_rows` and `other_rows` are their places in the set that they were drawn from.
    """

    label: int
    own: ImageSet
    others: ImageSet
    own_rows: Tensor
    other_rows: Tensor

    @classmethod
    def draw(
        cls, images: ImageSet, label: int, seed: int, apart: Sequence[int] = (), least: int = 25
    ) -> Self:
        """Both sides are shuffled. There are at `least` so many others, of no class `apart`."""
        own = (images.labels == label).nonzero().flatten()
        own = own[torch.randperm(len(own), generator=generator("own", seed, label))]
        labels = images.labels.where(~torch.isin(images.labels, torch.tensor(apart)), label)
        count = max(least, len(own))
        others = sample_other_classes(labels, label, count, "others", seed)
        return cls(label, images.subset(own), images.subset(others), own, others)

    def first(self, count: int) -> Self:
        own, others = (
            images.subset(torch.arange(min(count, len(images))))
            for images in (self.own, self.others)
        )
        return type(self)(self.label, own, others, self.own_rows[:count], self.other_rows[:count])

    def held(self) -> Self:
        """As many of the images as a search can hold in memory at once."""
        fitting = _MOST_VALUES // torch.Size(self.own.shape).numel()
        return self.first(min(max(fitting, _FEWEST_HELD), _MOST_HELD))

    def tensors(self) -> tuple[Tensor, Tensor]:
        """The inputs of the `held` images: the class's own, and the others."""
        held = self.held()
        return held.own.inputs(), held.others.inputs()
