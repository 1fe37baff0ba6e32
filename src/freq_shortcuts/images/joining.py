"""Several sets of images as one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet, ImageSource


@dataclass(frozen=True, eq=False)
class Joined:
    """A store that has what `read` gives of several sets, one set after the other."""

    sets: Sequence[ImageSet]
    read: Callable[[ImageSet, Tensor], Tensor]

    def __getitem__(self, rows: Tensor, /) -> Tensor:
        """Return the images of `rows` in the given order, each read from the set that has it."""
        parts = []
        positions = []
        start = 0
        for images in self.sets:
            end = start + len(images)
            in_this_set = ((rows >= start) & (rows < end)).nonzero().flatten()
            positions.append(in_this_set)
            if len(in_this_set) or not len(rows):  # an empty result needs its shape too
                parts.append(self.read(images, rows[in_this_set] - start))
            start = end
        return torch.cat(parts)[torch.cat(positions).argsort()]


def joined_classes(sources: Sequence[ImageSource]) -> tuple[Tensor, tuple[str, ...], Tensor]:
    """Return the labels, the class names and the groups of all the sources together.

    Classes are matched by name, and groups never. An image with no group is a group of its own.
    """
    names = tuple(dict.fromkeys(name for source in sources for name in source.class_names))
    labels = []
    groups = []
    first_free_group = 0
    for source in sources:
        new_label_of = torch.tensor([names.index(name) for name in source.class_names])
        labels.append(new_label_of[source.labels])
        own_groups = torch.arange(len(source.labels)) if source.groups is None else source.groups
        groups.append(own_groups + first_free_group)
        first_free_group += int(own_groups.max()) + 1
    _, consecutive_groups = torch.cat(groups).unique(return_inverse=True)
    return torch.cat(labels), names, consecutive_groups


def joined(sets: Sequence[ImageSet]) -> ImageSet:
    """Return the `sets` as one, without copying their pixels. All are prepared for one model."""
    first = sets[0]
    labels, class_names, groups = joined_classes(sets)
    return replace(
        first,
        store=Joined(sets, lambda images, rows: first.denormalise(images.inputs(rows))),
        rows=torch.arange(len(labels)),
        labels=labels,
        class_names=class_names,
        groups=groups,
        logits=None,
        columns=None,
    )
