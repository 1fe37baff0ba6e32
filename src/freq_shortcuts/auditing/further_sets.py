"""The model's answers on sets other than the audited one, such as the shifted images."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.recall import recall_table
from freq_shortcuts.auditing.verdicts.limits import FEWEST_CROSSED
from freq_shortcuts.images.copies import units_of
from freq_shortcuts.images.files import ImageFiles, other_columns
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.unlabelled import labels_among, relabelled
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.utils.limits import HARMLESS_DROP
from freq_shortcuts.utils.progress import progress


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


def logits_of(evaluator: Evaluator, inputs: Tensor) -> Tensor:
    """Return the model's logits for the inputs as they are."""
    return evaluator.clean(inputs).float()


def logits_for(model: BoundModel, images: ImageSet, local: bool = False, title: str = "") -> Tensor:
    """Return the model's logits, from jobs that don't depend on the labels."""
    parts = []
    with model.running(local) as runner, progress(title, len(images)) as advance:
        for logits in runner.map(logits_of, ((batch,) for batch in images.batches())):
            parts.append(logits)
            advance(len(logits))
    return torch.cat(parts)


def with_logits(model: BoundModel, source: ImageSource, local: bool = False) -> ImageSet:
    """Return the images with the audited classes' labels, and with the model's logits."""
    names = model.class_names
    images = relabelled(model.prepare(source), labels_among(source, names), names)
    logits = logits_for(model, images, local)
    return replace(images, logits=logits, groups=units_of(images), columns=None)


def drop_from(test_recall: pd.DataFrame, images: ImageSet) -> float:
    """Return how far the balanced accuracy on the `images` is below that on the test images."""
    recall = recall_table("", images).set_index("label")["recall"]
    if recall.empty:
        return 0.0
    return float(test_recall.set_index("label")["recall"][recall.index].mean() - recall.mean())


def counted_images(shifted: ImageSet, independent: Tensor, test_recall: pd.DataFrame) -> Tensor:
    """Return bool `[N]`: the shifted images that the accuracy is measured on.

    Those that aren't independent can't speak for a model. But a blurred copy of a test image can
    speak against it, so they are counted where the model fails on them.
    """
    with_them = drop_from(test_recall, shifted)
    without_them = drop_from(test_recall, shifted.subset(independent))
    if with_them > max(HARMLESS_DROP, without_them):
        return torch.ones_like(independent)
    return independent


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
