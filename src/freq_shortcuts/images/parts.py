"""The sets of images that one study has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from freq_shortcuts.images.image_set import ImageSource


@dataclass(frozen=True, eq=False)
class ImageSets:
    """The parts are `train`, `test`, `shifted`, `stylised`, and `unplanted` for the plain test set.

    A mitigation may add `lent`, which are test or shifted images that it trains on, and `aside`,
    which are training images that it tests the new model on.

    The user's `own` are opened when they are first needed. Those that were `made` come first.
    They are a `retest` if a model has been audited on them already, and has since been treated.
    `earlier_predictions` then has that model's label for each shifted image, by the image's key.
    """

    own: Mapping[str, Callable[[], ImageSource]] = field(default_factory=dict)
    made: Mapping[str, ImageSource] = field(default_factory=dict)
    retest: bool = False
    earlier_predictions: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, **own: ImageSource | None) -> Self:
        """Return the parts that the user has given, and that are open already."""
        return cls({part: partial(_same, images) for part, images in own.items() if images})

    def get(self, part: str) -> ImageSource | None:
        return self.made.get(part) or (self.own[part]() if part in self.own else None)

    def __getitem__(self, part: str) -> ImageSource:
        return self.made.get(part) or self.own[part]()

    def some(self, *parts: str) -> dict[str, ImageSource]:
        return {part: images for part in parts if (images := self.get(part))}

    def trained_on(self) -> list[ImageSource]:
        """Return the user's images that the model was trained on.

        The built-in datasets need no such check, since each of their parts is drawn by itself.
        """
        parts = ["lent", "train"] if "train" in self.own else ["lent"]
        return list(self.some(*parts).values())

    def having(self, **made: ImageSource) -> Self:
        return replace(self, made={**self.made, **made})


def _same(images: ImageSource) -> ImageSource:
    return images
