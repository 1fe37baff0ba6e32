"""Whether images repeat those of another set: the same files, copies of them, or their groups."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.images.copies import have_copies, small_grey
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.utils.tables import normalise_name


@dataclass(frozen=True, eq=False)
class KnownImages:
    """Enough of a set of images to recognise them in another set.

    Attributes:
        thumbnails: float `[N, H, W]`, grey.
        classes: the name of each image's class.
        groups: the name of each image's group, or nothing if the groups have no names.
    """

    thumbnails: Tensor
    classes: tuple[str, ...]
    groups: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: ImageSource, decoded: ImageSet) -> Self:
        """Return the record of `source`, whose pixels are in `decoded`."""
        classes = tuple(source.class_names[label] for label in source.labels.tolist())
        return cls(small_grey(decoded), classes, _group_names(source))

    def subset(self, chosen: Tensor) -> Self:
        """Return the record of the images at which the bool tensor `chosen` is true."""
        rows = chosen.nonzero().flatten().tolist()
        classes = tuple(self.classes[row] for row in rows)
        groups = tuple(self.groups[row] for row in rows) if self.groups else ()
        return type(self)(self.thumbnails[chosen], classes, groups)

    def are_copies_of(self, others: "KnownImages") -> Tensor:
        """Return bool `[N]`: whether each image is one of the `others`, or a copy of one."""
        return have_copies(self.thumbnails, self.classes, others.thumbnails, others.classes)

    def share_a_group_with(self, others: "KnownImages") -> Tensor:
        """Return bool `[N]`: whether each image's group has images among the `others`."""
        if not self.groups:
            return torch.zeros(len(self.classes), dtype=torch.bool)
        known = set(others.groups)
        return torch.tensor([name in known for name in self.groups])


def _group_names(source: ImageSource) -> tuple[str, ...]:
    """Return each image's group by name. Bare numbers mean nothing outside their own set."""
    if not isinstance(source, ImageFiles) or source.groups is None or not source.group_names:
        return ()
    return tuple(normalise_name(source.group_names[number]) for number in source.groups.tolist())
