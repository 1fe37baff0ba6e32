"""One class's images beside a sample of the other classes'."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.sampling import sample_other_classes
from freq_shortcuts.utils.fingerprints import generator

# A search holds the images of each side in memory at once. All three limits are round figures.
_MAX_VALUES_HELD = 2**23  # 32 MiB of float32
_MIN_IMAGES_HELD = 25  # however large they are
_MAX_IMAGES_HELD = 200  # however small they are


@dataclass(frozen=True, eq=False)
class ClassSample:
    """The `own` images of the class `label`, and a sample of the `others`.

    Sampling the others keeps the cost of K classes linear in K. `own_rows` and `other_rows` are
    the images' places in the set that they were drawn from.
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
        """Return all the images of the class `label` and as many others, both shuffled.

        For a small class, the number of others is raised to `least`. No image is drawn from the
        classes that are listed in `apart`.
        """
        own_rows = (images.labels == label).nonzero().flatten()
        own_rows = own_rows[torch.randperm(len(own_rows), generator=generator("own", seed, label))]
        # Giving the excluded classes our own label keeps them out of the sample.
        is_excluded = torch.isin(images.labels, torch.tensor(apart))
        labels = images.labels.where(~is_excluded, label)
        n_others = max(least, len(own_rows))
        other_rows = sample_other_classes(labels, label, n_others, "others", seed)
        return cls(label, images.subset(own_rows), images.subset(other_rows), own_rows, other_rows)

    def first(self, count: int) -> Self:
        """Return the sample with at most the first `count` images of each side."""
        own = self.own.subset(torch.arange(min(count, len(self.own))))
        others = self.others.subset(torch.arange(min(count, len(self.others))))
        return type(self)(self.label, own, others, self.own_rows[:count], self.other_rows[:count])

    def held(self) -> Self:
        """Return as many of the images as a search can hold in memory at once."""
        n_fitting = _MAX_VALUES_HELD // torch.Size(self.own.shape).numel()
        return self.first(min(max(n_fitting, _MIN_IMAGES_HELD), _MAX_IMAGES_HELD))

    def tensors(self) -> tuple[Tensor, Tensor]:
        """Return the inputs of the `held` images: the class's own, and the others."""
        held = self.held()
        return held.own.inputs(), held.others.inputs()
