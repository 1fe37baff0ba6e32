"""Dividing the images from a second source between the training and the test of a fix.

An image is *crossed* if it comes from another source than the commonest one of its class.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.sampling import place_in_class, sample_each_class, search_half
from freq_shortcuts.training.balancing import crossed
from freq_shortcuts.utils.limits import HARMLESS_DROP
from freq_shortcuts.utils.progress import say

_MOST_ASIDE = 25  # images of a class


def _half(images: ImageSource, among: Tensor, seed: int) -> Tensor:
    """Return bool `[N]`: half of each class's images `among` these, in whole groups."""
    _, labels = images.labels[among].unique(return_inverse=True)
    groups = None if images.groups is None else images.groups[among]
    half = search_half(labels, groups, seed)
    return torch.zeros_like(among).masked_scatter(among, half)


def _apart_from(images: ImageSource, chosen: Tensor) -> Tensor:
    """Return bool `[N]`: the images that are not `chosen`, nor in a group with one that is."""
    if images.groups is None:
        return ~chosen
    return ~torch.isin(images.groups, images.groups[chosen])


def kept_aside(
    images: ImageSets,
    column: str | None,
    drop_between: Callable[[ImageSource, ImageSource], float],
    retrains: bool,
    seed: int,
) -> ImageSets:
    """Return the images, with some crossed training images set aside if no test image is crossed.

    The first model may have been trained on those. If it fails on them all the same, it doesn't
    know them by heart, and they become the shifted images of both audits. Otherwise they can only
    test a model that is trained again from the start, for which they become the part `aside`.

    Args:
        images: the study's images.
        column: that names each image's source.
        drop_between: gives the accuracy that the first model loses from one set to another.
        retrains: whether the new model is trained from the start.
        seed: of the choice.
    """
    training = images["train"]
    is_crossed = crossed(training, column)
    if not is_crossed.any() or images.get("shifted") or crossed(images["test"], column).any():
        return images
    is_aside = _choose_aside(training, is_crossed, seed)
    if not is_aside.any():
        return images
    aside = training.subset(is_aside)
    usual = training.subset(~is_crossed)
    usual = usual.subset(sample_each_class(usual.labels, _MOST_ASIDE, seed))
    fails_on_them = drop_between(usual, aside) > HARMLESS_DROP
    if not (fails_on_them or retrains):
        return images
    n_aside = int(is_aside.sum())
    say(f"Keeping {n_aside} training images from rarer sources aside, to test the fix on.")
    remaining = training.subset(_apart_from(training, is_aside))
    if fails_on_them:
        return images.having(train=remaining, shifted=aside)
    return images.having(train=remaining, aside=aside)


def _choose_aside(training: ImageSource, is_crossed: Tensor, seed: int) -> Tensor:
    """Return bool `[N]`: half of each class's crossed images, but no more than `_MOST_ASIDE`."""
    is_candidate = _half(training, is_crossed, seed)
    # A class's candidates get a number of their own, so that they are counted without its others.
    strata = torch.where(is_candidate, 2 * training.labels + 1, 2 * training.labels)
    return is_candidate & (place_in_class(strata, "aside", seed) < _MOST_ASIDE)


def lent(images: ImageSets, column: str | None, seed: int) -> ImageSets:
    """Return the images, with some test images lent to training if no training image is crossed.

    Half of the shifted images become the part `lent`, or if there are none, half of the crossed
    test images. They are no longer tested on. `column` names each image's source.
    """
    if crossed(images["train"], column).any():
        return images
    if images.get("shifted"):
        return lent_half(images, "shifted", None, seed)
    return lent_half(images, "test", crossed(images["test"], column), seed)


def lent_half(images: ImageSets, part: str, is_candidate: Tensor | None, seed: int) -> ImageSets:
    """Return the images with half of a `part` as the part `lent`, or half of those candidates."""
    tested = images[part]
    if is_candidate is None:
        is_candidate = torch.ones_like(tested.labels).bool()
    if not is_candidate.any():
        return images
    is_held_out = _half(tested, is_candidate, seed)
    is_lent = is_candidate & ~is_held_out
    if not is_lent.any():
        return images
    name = "deployment" if part == "shifted" else part
    say(
        f"Training on {int(is_lent.sum())} of the {name} images, which come from other sources, "
        f"and testing on the other {int(is_held_out.sum())}."
    )
    # The held-out half stays even if it shares a group, as it does where a class has only one.
    stays = _apart_from(tested, is_lent) | is_held_out
    return images.having(lent=tested.subset(is_lent), **{part: tested.subset(stays)})
