"""Seeded choices of images, class by class."""

import torch
from torch import Tensor

from freq_shortcuts.base.fingerprints import generator


def place_in_class(labels: Tensor, *seed: object) -> Tensor:
    """`[N]`: each image's place, from 0, in a seeded shuffle of its class."""
    shuffled = torch.randperm(len(labels), generator=generator(*seed))
    order = shuffled[torch.argsort(labels[shuffled], stable=True)]
    counts = torch.bincount(labels)
    places = torch.empty_like(labels)
    places[order] = torch.arange(len(labels)) - (counts.cumsum(0) - counts)[labels[order]]
    return places


def sample_each_class(labels: Tensor, most: int, *seed: object) -> Tensor:
    """Indices of at most `most` images of each class."""
    return (place_in_class(labels, *seed) < most).nonzero().flatten()


def sample_other_classes(labels: Tensor, label: int, count: int, *seed: object) -> Tensor:
    """Indices of `count` images that are not of class `label`, spread evenly over the classes.

    Any leading part of the result is spread evenly too.
    """
    shuffled = torch.randperm(len(labels), generator=generator(*seed, label))
    shuffled = shuffled[labels[shuffled] != label]
    return shuffled[torch.argsort(place_in_class(labels, *seed, label, 0)[shuffled], stable=True)][
        :count
    ]
