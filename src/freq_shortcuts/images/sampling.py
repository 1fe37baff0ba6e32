"""Seeded choices of images, class by class."""

import torch
from torch import Tensor

from freq_shortcuts.utils.fingerprints import generator

# Other classes' images are drawn from a pool, so that the cost of a draw doesn't grow with the
# number of classes.
_MIN_POOL_SIZE = 4096
_POOL_PER_DRAWN_IMAGE = 8
_TIE_TOLERANCE = 1e-9  # two halves that differ by less are level


def place_in_class(labels: Tensor, *seed: object) -> Tensor:
    """Return `[N]`: each image's place, from 0, in a seeded shuffle of its class."""
    shuffled = torch.randperm(len(labels), generator=generator(*seed))
    order = shuffled[torch.argsort(labels[shuffled], stable=True)]
    places = torch.empty_like(labels)
    places[order] = _count_within_classes(labels[order])
    return places


def _count_within_classes(sorted_labels: Tensor) -> Tensor:
    """Return 0, 1, 2, ... along sorted labels, starting again at each new class."""
    counts = torch.bincount(sorted_labels)
    class_starts = counts.cumsum(0) - counts
    return torch.arange(len(sorted_labels)) - class_starts[sorted_labels]


def sample_each_class(labels: Tensor, most: int, *seed: object) -> Tensor:
    """Return the indices of at most `most` images of each class, drawn at random."""
    return (place_in_class(labels, *seed) < most).nonzero().flatten()


def sample_other_classes(labels: Tensor, label: int, count: int, *seed: object) -> Tensor:
    """Return the indices of `count` images not of class `label`, spread evenly over the classes.

    Any leading part of the result is spread evenly too.
    """
    shuffled = torch.randperm(len(labels), generator=generator(*seed, label))
    pool_size = max(_MIN_POOL_SIZE, _POOL_PER_DRAWN_IMAGE * count)
    pool = shuffled[labels[shuffled] != label][:pool_size]
    round_robin = place_in_class(labels[pool], *seed, label).argsort(stable=True)
    return pool[round_robin][:count]


def sample_across_groups(labels: Tensor, groups: Tensor, most: int, *seed: object) -> Tensor:
    """Return the indices of at most `most` images of each class, from as many groups as possible.

    Within a class, a group's second image is taken only after every group's first.
    """
    n_images = len(labels)
    n_groups = int(groups.max()) + 1
    _, class_and_group = (labels * n_groups + groups).unique(return_inverse=True)
    place_in_group = place_in_class(class_and_group, *seed)
    tie_break = place_in_class(labels, *seed)
    # One key that sorts by class, then by the place in the group, and then at random.
    order = (labels * n_images**2 + place_in_group * n_images + tie_break).argsort()
    is_taken = _count_within_classes(labels[order]) < most
    return order[is_taken].sort().values


def halve_by_group(labels: Tensor, groups: Tensor, *seed: object) -> Tensor:
    """Return bool `[N]`, which picks about half of each class, in whole groups.

    The groups are placed largest first, each in the half that so far has less of its classes.
    """
    _, groups = groups.unique(return_inverse=True)
    group_sizes = torch.bincount(groups)
    class_sizes = torch.bincount(labels)
    rows_of_group = groups.argsort(stable=True).split(group_sizes.tolist())
    shuffled = torch.randperm(len(group_sizes), generator=generator(*seed))
    largest_first = shuffled[group_sizes[shuffled].argsort(descending=True, stable=True)]
    surplus = torch.zeros(len(class_sizes))  # the picked share of each class, less the other's
    picked = torch.zeros(len(labels), dtype=torch.bool)
    for group in largest_first.tolist():
        rows = rows_of_group[group]
        class_shares = torch.bincount(labels[rows], minlength=len(class_sizes)) / class_sizes
        if surplus @ class_shares < -_TIE_TOLERANCE:
            picked[rows] = True
            surplus += class_shares
        else:
            surplus -= class_shares
    return picked


def sample_of(labels: Tensor, groups: Tensor | None, most: int, seed: int) -> Tensor:
    """Return the indices of the images that are examined: at most `most` of each class."""
    if groups is None:
        return sample_each_class(labels, most, "audited", seed)
    return sample_across_groups(labels, groups, most, seed)


def search_half(labels: Tensor, groups: Tensor | None, seed: int) -> Tensor:
    """Return bool `[N]`: the half of each class that is searched, in whole groups.

    A class that is all one group is split by image, and will be inconclusive.
    """
    by_image = place_in_class(labels, "split", seed) % 2 == 1
    if groups is None:
        return by_image
    by_group = halve_by_group(labels, groups, "split", seed)
    is_in_unsplit_class = unsplit(labels, by_group)[labels]
    return torch.where(is_in_unsplit_class, by_image, by_group)


def unsplit(labels: Tensor, searched: Tensor) -> Tensor:
    """Return bool `[K]`: whether each class lies wholly inside or wholly outside `searched`."""
    share_searched = torch.bincount(labels, searched.double()) / torch.bincount(labels)
    return (share_searched == 0) | (share_searched == 1)
