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
        parts, places, start = [], [], 0
        for images in self.sets:
            places.append(here := ((rows >= start) & (rows < start + len(images))).nonzero()[:, 0])
            parts += [self.read(images, rows[here] - start)] if len(here) or not len(rows) else []
            start += len(images)
        return torch.cat(parts)[torch.cat(places).argsort()]


def joined_classes(sources: Sequence[ImageSource]) -> tuple[Tensor, tuple[str, ...], Tensor]:
    """The labels, the classes' names and the groups. Classes are matched by name, groups never."""
    names = tuple(dict.fromkeys(name for source in sources for name in source.class_names))
    labels = [torch.tensor(list(map(names.index, s.class_names)))[s.labels] for s in sources]
    groups, start = [], 0
    for source in sources:
        own = torch.arange(len(source.labels)) if source.groups is None else source.groups
        groups.append(own + start)
        start += int(own.max()) + 1
    return torch.cat(labels), names, torch.cat(groups).unique(return_inverse=True)[1]


def joined(sets: Sequence[ImageSet]) -> ImageSet:
    """They are prepared for one model."""
    first, (labels, names, groups) = sets[0], joined_classes(sets)
    store = Joined(sets, lambda images, rows: first.denormalise(images.inputs(rows)))
    rows = torch.arange(len(labels))
    classes = {"labels": labels, "class_names": names, "groups": groups, "rows": rows}
    return replace(first, store=store, logits=None, columns=None, **classes)  # type: ignore[arg-type]
