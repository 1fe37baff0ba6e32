"""Which images carry a class's trace, and thumbnails of the images that a report shows."""

from collections.abc import Iterable

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from freq_shortcuts.edits.causes import Difference
from freq_shortcuts.images.image_set import ImageSet

Gallery = tuple[Tensor, Tensor]  # the images' row numbers, and their uint8 thumbnails
MOST_GALLERIES = 8  # in one result
_IMAGES_PER_KIND = 4  # in a gallery, which shows three kinds of image
_EXAMPLES_OF_A_CLASS = 4
_THUMBNAIL_SIDE = 96  # pixels, at most


def lacks(difference: Difference | None) -> bool:
    """Return whether a class differs by lacking what the others have."""
    return difference is not None and difference.lacks


def one_for_a_pair(
    labels: list[int], differences: dict[int, Difference], classes: int
) -> list[int]:
    """Return the `labels` whose differences are shown: all, but only one of two `classes`.

    Two classes have one difference between them. It is laid at the class that has the trace, if
    one does, and not at the class that lacks it.
    """
    if classes > 2:
        return labels
    having_first = sorted(labels, key=lambda label: lacks(differences.get(label)))
    return having_first[:1]


def carriers(
    table: pd.DataFrame,
    images: ImageSet,
    strengths: dict[int, tuple[Tensor, Tensor]],
    causes: dict[int, str],
    galleries: int,
) -> tuple[pd.DataFrame, dict[int, Gallery]]:
    """Return a table of how far each image carries each class's cue, and galleries by label.

    For each class in `causes`, the table has the rows of the images that it was set against, its
    own included. `cue_label` and `cue_class` name that class, and `label` and `class` the image's.

    Args:
        table: a row for each of the `images`, with its `file`. Its other columns are kept.
        images: those that were examined.
        strengths: by label, a pair of image numbers and their scores. A higher score means that
            the image has more of the class's cue, which is the property that sets the class apart.
        causes: by label, the cause of each cue that is to be listed.
        galleries: the most classes that get a gallery.
    """
    class_names = pd.Series(images.class_names)
    table = table.assign(label=images.labels.numpy(), image=range(len(images)))
    table["class"] = class_names[table["label"]].array
    no_strengths = (torch.zeros(0).long(), torch.zeros(0))
    most_galleries = min(galleries, MOST_GALLERIES)
    cue_tables = []
    gallery_by_label: dict[int, Gallery] = {}
    for label, cause in causes.items():
        rows, values = strengths.get(label, no_strengths)
        cue_table = table.iloc[rows.numpy()].assign(
            strength=values.double().numpy(),
            cue_label=label,
            cue_class=class_names[label],
            cause=cause,
        )
        cue_tables.append(cue_table)
        if len(rows) and len(gallery_by_label) < most_galleries:
            gallery_by_label[label] = _gallery(images, rows, values, label)
    if not cue_tables:
        columns = [*table, "cue_label", "cue_class", "cause", "strength"]
        cue_tables.append(table[:0].reindex(columns=columns))
    listed = pd.concat(cue_tables, ignore_index=True)
    return listed.sort_values(["cue_label", "file"], ignore_index=True), gallery_by_label


def strengths_by_class(listed: pd.DataFrame, classes: int) -> dict[int, pd.Series]:
    """Return, by label, the strength of a class's cue in each image, by the images' numbers.

    `listed` is the table that `carriers` returns. Where there are only two `classes`, it has one
    cue, which both get.
    """
    strengths = {
        int(str(label)): rows.set_index("image")["strength"]
        for label, rows in listed.groupby("cue_label")
    }
    if classes == 2 and strengths:
        (shared,) = strengths.values()
        return {0: shared, 1: shared}
    return strengths


def _gallery(images: ImageSet, rows: Tensor, strengths: Tensor, label: int) -> Gallery:
    """Return the class's strongest images, then its weakest, and then the others' strongest.

    They are chosen among the `rows`, in which the cue of the class `label` has these `strengths`.
    """
    strongest_first = rows[strengths.argsort(descending=True, stable=True)]
    is_own = images.labels[strongest_first] == label
    own = strongest_first[is_own]
    own_strongest = own[:_IMAGES_PER_KIND]
    own_weakest = own[_IMAGES_PER_KIND:][-_IMAGES_PER_KIND:]
    others_strongest = strongest_first[~is_own][:_IMAGES_PER_KIND]
    shown = torch.cat([own_strongest, own_weakest, others_strongest])
    return shown, thumbnails(images, shown)


def class_examples(images: ImageSet, labels: Iterable[int]) -> dict[int, Tensor]:
    """Return, by label, thumbnails of a few images that are spread evenly over the class."""
    examples = {}
    for label in labels:
        rows = (images.labels == label).nonzero().flatten()
        if len(rows):
            count = min(len(rows), _EXAMPLES_OF_A_CLASS)
            places = torch.arange(count) * len(rows) // count
            examples[label] = thumbnails(images, rows[places])
    return examples


def thumbnails(images: ImageSet, rows: Tensor) -> Tensor:
    """Return uint8 `[N, C, H, W]`: the images in the `rows`, shrunk if they are large."""
    pixels = images.shown(images.inputs(rows).float())
    scale = _THUMBNAIL_SIDE / max(pixels.shape[2:])
    if scale < 1:
        pixels = interpolate(pixels, scale_factor=scale, mode="bilinear", antialias=True)
    return pixels
