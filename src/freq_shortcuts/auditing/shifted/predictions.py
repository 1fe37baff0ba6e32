"""The audited model's predictions for the shifted images."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.further_sets import counted_images, logits_for
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.shifted.sampling import sample_weights
from freq_shortcuts.images.copies import units_of
from freq_shortcuts.images.files import ImageFiles, file_names, other_columns
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.ordering import image_keys
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.unlabelled import has_unlabelled, labels_among, relabelled
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.shift.answers import NO_LABEL, Answers
from freq_shortcuts.utils.records import Record


@dataclass(frozen=True, eq=False)
class ShiftedPredictions(Record):
    """The sampled shifted images, without their pixels. All is empty if there are none.

    Attributes:
        table: a row for each. It has the image's `row` among those given, its `path` and `key`,
            its `label` and `prediction`, its `unit` and `weight`, and whether it is `independent`
            of the model and is `rated`. In a mitigation it has the first model's prediction too,
            as `earlier`.
        logits: the model's, for each.
        columns: the other columns of the user's list, for each.
        n_given: how many images the user has given.
        are_files: whether a list can name them by their `path`.
        is_model_labelled: whether the model was trained on a reference model's labels.
        skipped: by path, why each unreadable file was left out.
    """

    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    logits: Tensor | None = None
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)
    n_given: int = 0
    are_files: bool = False
    is_model_labelled: bool = False
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def rated(self) -> pd.DataFrame:
        """The rows of `table` that the accuracy is from."""
        return self.table[self.table["rated"]] if len(self.table) else self.table

    @property
    def has_unlabelled(self) -> bool:
        """Whether any rated image has no label."""
        return bool(len(self.rated)) and bool((self.rated["label"] == NO_LABEL).any())

    def answers(self, n_classes: int, features: Tensor | None) -> Answers:
        """Return the rated images as arrays, with their reference `features` if there are any."""
        rated = self.rated
        return Answers(
            n_classes=n_classes,
            predictions=rated["prediction"].to_numpy(),
            labels=rated["label"].to_numpy(),
            units=rated["unit"].to_numpy(),
            weights=rated["weight"].to_numpy(),
            features=None if features is None else features.double().numpy(),
        )

    def source(self, images: ImageSets, rows: pd.DataFrame) -> ImageSource:
        """Return the user's images for these `rows` of the table."""
        return images["shifted"].subset(torch.tensor(rows["row"].to_numpy()))

    def decoded(self, model: BoundModel, images: ImageSets, rows: pd.DataFrame) -> ImageSet:
        """Return the images for these `rows` with their logits. Each row must have a `label`."""
        assert self.logits is not None
        prepared = model.prepare(self.source(images, rows))
        prepared = relabelled(prepared, torch.tensor(rows["label"].to_numpy()), model.class_names)
        units = torch.tensor(rows["unit"].to_numpy())
        return replace(
            prepared, logits=self.logits[rows.index.tolist()], groups=units, columns=None
        )


def predict_shifted(
    model: BoundModel, images: ImageSets, sample: AuditSample
) -> ShiftedPredictions:
    """Return the model's predictions for a sample of any shifted images."""
    given = images.get("shifted")
    if given is None:
        return ShiftedPredictions()
    assert sample.independent is not None
    rows = sample.independent.shifted_rows
    independent = sample.independent.shifted
    source = given.subset(rows)
    prepared = model.prepare(source)
    logits = logits_for(model, prepared, title="Running the model on the deployment images")
    labels = labels_among(source, model.class_names)
    units = units_of(prepared)
    rated = independent
    if not has_unlabelled(source):
        answered = replace(relabelled(prepared, labels, model.class_names), logits=logits)
        rated = counted_images(answered, independent, sample.recall)
    keys = image_keys(source)
    are_files = isinstance(source, ImageFiles) and isinstance(source.paths[0], Path)
    table = pd.DataFrame(
        {
            "row": rows,
            "path": _absolute_paths(source) if are_files else file_names(given, rows),
            "key": keys,
            "label": labels,
            "prediction": predictions_of(logits, len(model.class_names)),
            "unit": torch.arange(len(rows)) if units is None else units,
            "weight": sample_weights(given, rows),
            "independent": independent,
            "rated": rated,
        }
    )
    if images.earlier_predictions:
        table["earlier"] = table["key"].map(dict(images.earlier_predictions))
    return ShiftedPredictions(
        table=table,
        logits=logits,
        columns=other_columns(source),
        n_given=len(given.labels),
        are_files=are_files,
        is_model_labelled=getattr(model.classifier, "model_labelled", False),
        skipped=dict(getattr(given, "skipped", ())),
    )


def predictions_of(logits: Tensor, n_classes: int) -> np.ndarray:
    """Return each image's predicted label, or `n_classes` for another output or for a tie."""
    best = logits.argmax(1)
    return best.where(margins(logits, best) > 0, n_classes).clamp(max=n_classes).numpy()


def _absolute_paths(files: ImageSource) -> list[str]:
    """A list that is saved elsewhere must still find them."""
    assert isinstance(files, ImageFiles)
    absolute = replace(files, paths=tuple(Path(str(path)).absolute() for path in files.paths))
    return file_names(absolute, torch.arange(len(files.paths)))
