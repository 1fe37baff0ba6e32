"""Sets of images in which some have no label. Those are in a last class, `UNLABELLED`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.labelling import UNLABELLED

Images = TypeVar("Images", bound=ImageSource)


def has_unlabelled(images: ImageSource | None) -> bool:
    """Return whether there are `images`, and any of them has no label."""
    return images is not None and not is_labelled(images).all()


def is_labelled(images: ImageSource) -> Tensor:
    """Return bool `[N]`: whether each image has a label."""
    return torch.tensor([name != UNLABELLED for name in images.class_names])[images.labels]


def labels_among(images: ImageSource, class_names: Sequence[str]) -> Tensor:
    """Return the place of each image's class in `class_names`, and -1 where it has no label."""
    places = [-1 if name == UNLABELLED else class_names.index(name) for name in images.class_names]
    return torch.tensor(places)[images.labels]


def relabelled(images: Images, labels: Tensor, class_names: Sequence[str]) -> Images:
    """Return the same images with other `labels`, which are places in `class_names`."""
    changed = replace(cast(Any, images), labels=labels, class_names=tuple(class_names), order=None)
    return cast(Images, changed)
