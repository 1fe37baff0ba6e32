"""The reference model's features of the test images and the shifted images."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from freq_shortcuts.auditing.gaps import Gaps
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.shifted.confounding import Confounding, confounding_of
from freq_shortcuts.auditing.shifted.predictions import ShiftedPredictions, predictions_of
from freq_shortcuts.images.bands import GREY_OR_RGB
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.joining import Joined
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.reference import ReferenceChoice
from freq_shortcuts.shift.answers import Answers
from freq_shortcuts.utils.records import Record

_MOST_TEST_IMAGES = 1000  # in all, which the classes share
_FEWEST_OF_A_CLASS = 10  # however many classes there are


@dataclass(frozen=True, eq=False)
class ReferenceFeatures(Record):
    """All is empty unless some shifted images have no label.

    Attributes:
        name: the reference model's.
        test_rows: the numbers of some of the audited images.
        test: `[images, D]`, the features of those.
        shifted: the same for the rated shifted images.
        confounding: whether those of the test images may hold a shortcut.
    """

    name: str = ""
    test_rows: Tensor | None = None
    test: Tensor | None = None
    shifted: Tensor | None = None
    confounding: Confounding = Confounding()

    def test_answers(self, sample: AuditSample) -> Answers:
        """Return those audited images as arrays."""
        assert self.test_rows is not None and self.test is not None
        images = sample.images.subset(self.test_rows)
        assert images.logits is not None
        n_classes = len(images.class_names)
        return Answers(
            n_classes=n_classes,
            predictions=predictions_of(images.logits, n_classes),
            labels=images.labels.numpy(),
            units=np.arange(len(images)) if images.groups is None else images.groups.numpy(),
            weights=np.ones(len(images)),
            features=self.test.double().numpy(),
        )


def extract_features(
    choice: ReferenceChoice | None,
    model: BoundModel,
    images: ImageSets,
    sample: AuditSample,
    gaps: Gaps,
    predictions: ShiftedPredictions,
) -> ReferenceFeatures:
    """Return the reference model's features, if any shifted image has no label."""
    if not predictions.has_unlabelled:
        return ReferenceFeatures()
    reference = (choice or ReferenceChoice()).reference
    per_class = _most_of_a_class(len(model.class_names))
    test_rows = sample_each_class(sample.images.labels, per_class, "reference", sample.seed)
    sources = (
        images["test"].subset(sample.rows[test_rows]),
        predictions.source(images, predictions.rated),
    )
    steps = reference.preprocessing
    # Both sets must take the same way, or the reference model would see a shift that isn't there.
    if all(are_pictures(source, sample) for source in sources):
        steps = with_white_of(model, steps)
        inputs = [model.read(source).prepared(steps) for source in sources]
    else:
        levels = Levels.of(sample.images)
        inputs = [_resized(model.prepare(source), levels, steps) for source in sources]
    test, shifted = (
        reference.features(each, model.compute.device, model.compute.cache) for each in inputs
    )
    with model.running() as runner:
        confounding = confounding_of(runner, sample.images, gaps, sample.seed)
    return ReferenceFeatures(reference.name, test_rows, test, shifted, confounding)


def count_reference_images(test_recall: pd.DataFrame) -> int:
    """Return how many of an audit's test images the reference classifier is cross-validated on."""
    return int(test_recall["n_images"].clip(upper=_most_of_a_class(len(test_recall))).sum())


def _most_of_a_class(n_classes: int) -> int:
    return max(_MOST_TEST_IMAGES // n_classes, _FEWEST_OF_A_CLASS)


def are_pictures(source: ImageSource, sample: AuditSample) -> bool:
    """Return whether the images can be read again at another size, as grey or RGB."""
    return not isinstance(source, ImageSet) and sample.images.shape[0] in GREY_OR_RGB


def with_white_of(model: BoundModel, steps: Preprocessing) -> Preprocessing:
    """Return the `steps`, with the value that the model takes for white in 16-bit files."""
    white = getattr(getattr(model.classifier, "preprocessing", None), "white", steps.white)
    return steps.changed({"white": white})


def _resized(images: ImageSet, levels: Levels, steps: Preprocessing) -> ImageSet:
    """Return the audited model's inputs as the reference model's, made a batch at a time."""

    def read(inputs: ImageSet, rows: Tensor) -> Tensor:
        pixels = levels.pixels(inputs[rows])
        channels = torch.arange(steps.channels) % pixels.shape[1]
        return interpolate(pixels[:, channels], steps.size, mode="bicubic", antialias=True)

    return replace(
        images,
        store=Joined([images], read),
        rows=torch.arange(len(images)),
        mean=steps.mean,
        std=steps.std,
    )
