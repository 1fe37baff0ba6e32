"""How many images were no evidence about the model, and why."""

from dataclasses import dataclass

from freq_shortcuts.utils.records import Record


@dataclass(frozen=True)
class LeftOut(Record):
    """Counts of images.

    Attributes:
        test_images: that repeat training images or their groups, and were not audited.
        shifted_images: that repeat training images, their groups or test images.
        unknown_source: whose source is not known. They were audited, but are no second source.
        no_second_source: from a source that no other class has, or copies from another source.
        depleted_classes: of which too few shifted images remain.
    """

    test_images: int = 0
    shifted_images: int = 0
    unknown_source: int = 0
    no_second_source: int = 0
    depleted_classes: tuple[str, ...] = ()
