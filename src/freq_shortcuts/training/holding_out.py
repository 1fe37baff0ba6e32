"""Dividing the images from a second source between the training and the test of a fix."""

from collections.abc import Callable

import torch
from torch import Tensor

from freq_shortcuts.auditing.verdicts.limits import HARMLESS_DROP
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.sampling import place_in_class, sample_each_class, search_half
from freq_shortcuts.training.balancing import crossed
from freq_shortcuts.utils.progress import say

_MOST_ASIDE = 25  # of a class


def _half(images: ImageSource, among: Tensor, seed: int) -> Tensor:
    """bool `[N]`: half of each class's images `among` these, in whole groups."""
    labels = images.labels[among].unique(return_inverse=True)[1]
    half = search_half(labels, None if images.groups is None else images.groups[among], seed)
    return torch.zeros_like(among).masked_scatter(among, half)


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
    aside = _half(training, is_crossed, seed)
    aside &= place_in_class(2 * training.labels + aside, "aside", seed) < _MOST_ASIDE
    if not aside.any():
        return images
    usual = training.subset(~is_crossed)
    usual = usual.subset(sample_each_class(usual.labels, _MOST_ASIDE, seed))
    fails_on_them = drop_between(usual, training.subset(aside)) > HARMLESS_DROP
    if not (fails_on_them or retrains):
        return images
    say(f"Keeping {int(aside.sum())} training images from rarer sources aside, to test the fix on.")
    groups = training.groups
    learned = ~aside if groups is None else ~torch.isin(groups, groups[aside])
    part = "shifted" if fails_on_them else "aside"
    return images.having(train=training.subset(learned), **{part: training.subset(aside)})


def lent(images: ImageSets, column: str | None, seed: int) -> ImageSets:
    """If the training images have no crossed ones, half of the test's become the part `lent`."""
    if crossed(images["train"], column).any():
        return images
    part = "shifted" if images.get("shifted") else "test"
    tested = images[part]
    among = torch.ones_like(tested.labels).bool() if part == "shifted" else crossed(tested, column)
    if not among.any() or not (given := ~_half(tested, among, seed) & among).any():
        return images
    say(
        f"Training on {int(given.sum())} of the {part} images, which come from other sources, and "
        f"testing on the other {int((among & ~given).sum())}."
    )
    left = (
        ~given
        if tested.groups is None
        else ~torch.isin(tested.groups, tested.groups[given]) | among & ~given
    )
    return images.having(lent=tested.subset(given), **{part: tested.subset(left)})
