"""Images that can have several labels each. An audit takes one label at a time."""

from collections.abc import Callable
from dataclasses import dataclass

from freq_shortcuts.images.flags import SeveralLabels
from freq_shortcuts.images.image_set import ImageSource

# It gives the images in their classes for None, and else in the two classes of that one label.
Opener = Callable[[str | None], ImageSource]


@dataclass(frozen=True)
class MultiLabelImages:
    """The names of the `labels`, and `of_label`, which gives the images without and with one."""

    labels: tuple[str, ...]
    of_label: Opener


def with_any_labels(opener: Opener) -> ImageSource | MultiLabelImages:
    """Return the images in their classes, or their labels if an image can have several."""
    try:
        return opener(None)
    except SeveralLabels as several:
        return MultiLabelImages(several.names, opener)


def with_one_label(opener: Opener, label: str | None) -> ImageSource:
    """Return the images in their classes. If they have several labels, `label` picks one."""
    if label is None:
        return opener(None)
    images = with_any_labels(opener)
    return images.of_label(label) if isinstance(images, MultiLabelImages) else images
