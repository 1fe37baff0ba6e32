"""The model's answers on sets other than the audited one, such as the shifted images."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.recall import recall_table
from freq_shortcuts.auditing.verdicts.limits import FEWEST_CROSSED, HARMLESS_DROP
from freq_shortcuts.images.copies import units_of
from freq_shortcuts.images.files import ImageFiles, other_columns
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.evaluator import Evaluator


@dataclass(frozen=True, eq=False)
class AnsweredImages:
    """Images with the model's logits, and what else is known of each.

    Attributes:
        images: with the labels of the audited classes, their `logits` and their `columns`.
        independent: bool, whether each may serve as evidence about the model.
        paths: each one's file, or None.
    """

    images: ImageSet
    independent: Tensor
    paths: tuple[object, ...]

    @classmethod
    def of(cls, images: ImageSet, source: ImageSource, independent: Tensor | None = None) -> Self:
        """Return the `images`, with the columns and the files of their `source`."""
        if independent is None:
            independent = torch.ones(len(images), dtype=torch.bool)
        paths = source.paths if isinstance(source, ImageFiles) else (None,) * len(images)
        return cls(replace(images, columns=other_columns(source)), independent, paths)


def logits_of(evaluator: Evaluator, images: ImageSet) -> Tensor:
    """Return the model's logits for the images as they are."""
    return evaluator.clean(images).float()


def with_logits(model: BoundModel, source: ImageSource, local: bool = False) -> ImageSet:
    """Return the images with the audited classes' labels, and with the model's logits."""
    names = model.class_names
    images = model.prepare(source)
    labels = torch.tensor([names.index(name) for name in source.class_names])[images.labels]
    images = replace(images, labels=labels, class_names=names, columns=None)
    batches = ((images.subset(part),) for part in images.slices())
    with model.running(local) as runner:
        logits = torch.cat(list(runner.map(logits_of, batches)))
    return replace(images, logits=logits, groups=units_of(images))


def drop_from(test_recall: pd.DataFrame, images: ImageSet) -> float:
    """Return how far the balanced accuracy on the `images` is below that on the test images."""
    recall = recall_table("", images).set_index("label")["recall"]
    if recall.empty:
        return 0.0
    return float(test_recall.set_index("label")["recall"][recall.index].mean() - recall.mean())


def counted_images(shifted: AnsweredImages, test_recall: pd.DataFrame) -> Tensor:
    """Return bool `[N]`: the shifted images that the accuracy is measured on.

    Those that aren't independent can't speak for a model. But a blurred copy of a test image can
    speak against it, so they are counted where the model fails on them.
    """
    with_them = drop_from(test_recall, shifted.images)
    without_them = drop_from(test_recall, shifted.images.subset(shifted.independent))
    if with_them > max(HARMLESS_DROP, without_them):
        return torch.ones_like(shifted.independent)
    return shifted.independent


def depleted_classes(shifted: AnsweredImages) -> list[str]:
    """Return the classes of which too few shifted images remain, once the repeats are left out."""
    images = shifted.images
    units = torch.arange(len(images)) if images.groups is None else images.groups
    depleted = []
    for label in images.labels[~shifted.independent].unique().tolist():
        remaining = units[shifted.independent & (images.labels == label)].unique()
        if len(remaining) < FEWEST_CROSSED:
            depleted.append(images.class_names[label])
    return depleted
