"""Seeded choices of images, class by class."""

import torch
from torch import Tensor

from freq_shortcuts.utils.fingerprints import generator

_POOL = 4096  # so that the cost of a draw doesn't grow with the number of classes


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
    shuffled = shuffled[labels[shuffled] != label][: max(_POOL, 8 * count)]
    return shuffled[place_in_class(labels[shuffled], *seed, label).argsort(stable=True)][:count]


def sample_across_groups(labels: Tensor, groups: Tensor, most: int, *seed: object) -> Tensor:
    """Like `sample_each_class`, taking a group's second image only after every group's first."""
    pairs = (labels * (int(groups.max()) + 1) + groups).unique(return_inverse=True)[1]
    turn = place_in_class(pairs, *seed) * len(labels) + place_in_class(labels, *seed)
    order = (turn + labels * len(labels) ** 2).argsort()
    counts = torch.bincount(labels)
    places = torch.arange(len(labels)) - (counts.cumsum(0) - counts)[labels[order]]
    return order[places < most].sort().values


def halve_by_group(labels: Tensor, groups: Tensor, *seed: object) -> Tensor:
    """bool `[N]`: about half of each class, in whole groups. The largest are placed first."""
    groups = groups.unique(return_inverse=True)[1]
    sizes, totals = torch.bincount(groups), torch.bincount(labels)
    members = groups.argsort(stable=True).split(sizes.tolist())
    shuffled = torch.randperm(len(sizes), generator=generator(*seed))
    lead, chosen = torch.zeros(len(totals)), torch.zeros(len(labels), dtype=torch.bool)
    for group in shuffled[sizes[shuffled].argsort(descending=True, stable=True)].tolist():
        shares = torch.bincount(labels[members[group]], minlength=len(totals)) / totals
        chosen[members[group]] = take = bool(lead @ shares < -1e-9)
        lead += shares if take else -shares
    return chosen


def sample_of(labels: Tensor, groups: Tensor | None, most: int, seed: int) -> Tensor:
    """The images that are examined."""
    if groups is None:
        return sample_each_class(labels, most, "audited", seed)
    return sample_across_groups(labels, groups, most, seed)


def search_half(labels: Tensor, groups: Tensor | None, seed: int) -> Tensor:
    """bool `[N]`. A class that is all one group is split by image, and will be inconclusive."""
    by_image = place_in_class(labels, "split", seed) % 2 == 1
    if groups is None:
        return by_image
    searched = halve_by_group(labels, groups, "split", seed)
    return by_image.where(unsplit(labels, searched)[labels], searched)


def unsplit(labels: Tensor, searched: Tensor) -> Tensor:
    """bool `[K]`: the classes that lie wholly in one half."""
    return torch.bincount(labels, searched.double()) / torch.bincount(labels) % 1 == 0
