"""Whether an image may serve as evidence about a model.

It may not if the model was trained on it, on a copy of it or on its group, as far as we can know.
An image from a second source must also be no copy of a test image.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from freq_shortcuts.auditing.shifted.checks import FEWEST_SHIFTED, check_enough_are_new
from freq_shortcuts.auditing.shifted.sampling import shifted_sample
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.ordering import image_keys
from freq_shortcuts.images.overlap import KnownImages
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.training_record import training_record
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.records import Record

_FEWEST_TO_RETEST = 8  # shifted images; a model that is trained already is not refused for less
_FEWEST_TEST_IMAGES = 2  # of a class: one to fit the edits on, and one to rate them on


@dataclass(frozen=True, eq=False)
class IndependentImages(Record):
    """Which of the user's images are evidence about the model.

    Attributes:
        test: bool, for each test image.
        shifted_rows: the numbers of the shifted images that the model is run on.
        shifted: bool, for each of those. The others can only count against the model.
    """

    test: Tensor
    shifted_rows: Tensor
    shifted: Tensor


def is_independent(
    images: KnownImages, training: Sequence[KnownImages], tested: KnownImages | None = None
) -> Tensor:
    """Return bool `[N]`: whether each of the `images` may serve as evidence.

    Args:
        images: the images in question.
        training: the sets that the model was trained on.
        tested: the test images, if the `images` are meant to be from a second source.
    """
    repeated = torch.zeros(len(images.classes), dtype=torch.bool)
    for seen in training:
        repeated |= images.are_copies_of(seen) | images.share_a_group_with(seen)
    if tested is not None:
        repeated |= images.are_copies_of(tested)
    return ~repeated


def find_independent_images(
    model: BoundModel, images: ImageSets, most_shifted: int, seed: int
) -> IndependentImages:
    """Return which test images and shifted images are evidence about the `model`.

    It was trained on the `images` that say so. One that was fitted in this process knows its own,
    and so does one that a mitigation has trained on shifted images.
    """

    def known(source: ImageSource) -> KnownImages:
        return KnownImages.of(source, model.prepare(source))

    test = images["test"]
    shifted = images.get("shifted")
    training = [*training_record(model.classifier), *map(known, images.trained_on())]
    test_is_new = torch.ones(len(test.labels), dtype=torch.bool)
    shifted_rows = torch.zeros(0, dtype=torch.long)
    shifted_is_new = torch.zeros(0, dtype=torch.bool)
    if training or shifted is not None:
        tested = known(test)
        test_is_new = is_independent(tested, training)
        check_enough_remain(test, test_is_new)
        if shifted is not None:
            shifted_rows = shifted_sample(shifted, most_shifted, seed)
            rated = shifted.subset(shifted_rows)
            shifted_is_new = is_independent(known(rated), training, tested)
            if keys := getattr(model.classifier, "adapted_on", ()):
                shifted_is_new &= ~torch.isin(image_keys(rated), torch.tensor(keys))
            fewest = _FEWEST_TO_RETEST if images.retest else FEWEST_SHIFTED
            check_enough_are_new(rated, shifted_is_new, fewest)
    return IndependentImages(test_is_new, shifted_rows, shifted_is_new)


def check_enough_remain(test: ImageSource, is_new: Tensor) -> None:
    """Refuse `test` images of which too few are new to the model for a class to be audited."""
    if is_new.all():
        return
    repeated = int((~is_new).sum())
    remaining = torch.bincount(test.labels[is_new], minlength=len(test.class_names))
    emptied = [
        name
        for name, count in zip(test.class_names, remaining.tolist(), strict=True)
        if count < _FEWEST_TEST_IMAGES
    ]
    if emptied:
        raise InputError(
            f"{repeated:,} test images are training images, copies of them or of their groups, "
            f"which leaves nothing to test {listing(emptied)} on. Set images (--images) to images "
            "that the model was not trained on."
        )
