"""The datasets that the product draws itself, by name."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.shapes import shape_images
from freq_shortcuts.images.synthetic import DATASETS, synthetic_images

_STAND_INS_PER_CLASS = 2
# Each takes the number of images of a class, the part, and a seed.
GENERATORS: dict[str, Callable[..., ImageSet]] = {
    **{name: partial(synthetic_images, band) for band, name in enumerate(DATASETS, start=1)},
    "shapes": shape_images,
}


def stand_in_images(dataset: str, part: Literal["train", "test"]) -> ImageSet:
    """Return a few images like those of a dataset, which can be checked before that is drawn."""
    return GENERATORS[dataset](_STAND_INS_PER_CLASS, part, 0)
