"""From the arguments of the library's functions to images and models."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import Dataset

from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.flags import SeveralLabels, flagged_classes, flags_of, real_labels
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.labelling import group_numbers, label_images
from freq_shortcuts.images.options import ImageOptions, Purpose
from freq_shortcuts.images.sources import Location, further_images, open_images
from freq_shortcuts.images.torch_data import dataset_images, is_dataset
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.loading.input_forms import in_its_layout
from freq_shortcuts.models.loading.options import ModelOptions
from freq_shortcuts.models.loading.specs import with_preprocessing
from freq_shortcuts.models.loading.tasks import Task
from freq_shortcuts.tracking.model_store import open_model
from freq_shortcuts.utils.errors import InputError

SOURCE = "source"  # the column of the argument `sources`
Images = Tensor | Location | ImageSource | Dataset[Any] | Iterable[Any]
_SURVEYED = 20  # images, which show whether a set is grey
_PROBED = 2  # images, on which a model shows which layout it takes


def source_of(
    images: Images,
    labels: Tensor | Sequence[int] | None,
    class_names: Sequence[str] | None = None,
    groups: Sequence[object] | Tensor | None = None,
    sources: Sequence[object] | Tensor | None = None,
) -> ImageSource:
    source = _opened(images, labels, class_names, groups)
    if sources is None:
        return source
    if not isinstance(source, ImageSet | IndexedImages) or isinstance(images, str | os.PathLike):
        raise InputError("sources is for a tensor or a dataset. For files, set source_column.")
    if isinstance(sources, str) or len(sources) != len(source.labels):
        raise InputError(
            f"Give sources as a list, with one for each of the {len(source.labels)} images."
        )
    names = sources.tolist() if torch.is_tensor(sources) else list(sources)
    return replace(source, columns=pd.DataFrame({SOURCE: list(map(str, names))}))


def _opened(
    images: Images,
    labels: Tensor | Sequence[int] | None,
    class_names: Sequence[str] | None,
    groups: Sequence[object] | Tensor | None,
) -> ImageSource:
    source: ImageSource
    dataset = is_dataset(images, has_labels=labels is not None)
    if dataset or isinstance(images, str | os.PathLike | ImageSet | ImageFiles | IndexedImages):
        if labels is not None or groups is not None or (class_names is not None and not dataset):
            raise InputError(
                "These images carry their classes. Leave out labels, class_names and groups; "
                "fs.open_images takes a group_column."
            )
        if dataset:
            return dataset_images(images, ImageOptions(), class_names)
        return open_images(images) if isinstance(images, str | os.PathLike) else images  # type: ignore[return-value]
    source = ImageSet.of(images, labels, class_names)
    if not source.store[source.rows[:1]].is_floating_point():
        raise InputError("images holds integers. Pass the float tensor that the model takes.")
    if groups is not None and len(groups) != len(source):
        raise InputError(f"groups has {len(groups)} entries. Give one for each image.")
    numbers = None if groups is None else group_numbers(list(groups))
    return replace(source, groups=numbers, normalised=True)


def model_of(
    model: Model | Location,
    source: ImageSource,
    unnamed: bool,
    preprocessing: Mapping[str, Any] | None = None,
    task: Task | None = None,
) -> Model:
    options = ModelOptions.parse({"preprocessing": preprocessing or {}})
    if preprocessing and getattr(source, "normalised", False):
        raise InputError("These images are the model's inputs already. Leave out preprocessing.")
    if isinstance(model, str | os.PathLike):
        model = open_model(model, options, task=task)
    elif preprocessing:
        model = with_preprocessing(model, options.preprocessing, _channels_of(source))
    elif isinstance(source, ImageSet) and source.normalised and not isinstance(model, Classifier):
        model = in_its_layout(model, source[:_PROBED], source.came_channels_last)
    if unnamed and isinstance(model, Classifier):
        model = replace(model, output_names=())  # labels are outputs, not names
    return model


def _channels_of(source: ImageSource) -> int | None:
    """Return the most channels that a few of the images have, from all over the source."""
    rows = torch.linspace(0, len(source.labels) - 1, _SURVEYED).long().unique()
    shapes = (source.subset(row).native_shape() for row in rows.split(1))
    return max((shape[0] for shape in shapes if shape), default=None)


def without_a_model(images: ImageSource, preprocessing: Mapping[str, Any] | None) -> ImageSet:
    """By default at their own size, and not normalised."""
    if isinstance(images, ImageSet) and not preprocessing:
        return images
    native = images.native_shape()
    given: dict[str, Any] = {"mean": 0, "std": 1, "channels": native[0] if native else 3}
    given |= {"size": native[1:]} if native else {}
    if not {"size", "transform"} & {*given, *(preprocessing or {})}:
        raise InputError("The images differ in size. Give preprocessing={'size': 224}, or another.")
    steps = dict(preprocessing or {})
    steps = steps if "transform" in steps else given | steps
    options = ModelOptions.parse({"preprocessing": steps}).preprocessing
    return images.prepared(options.applied({"channels": given["channels"]}))


def more_images(images: Images, label: str | None, purpose: Purpose) -> ImageSource:
    """A further set, which carries its classes. Of a multi-label list, the one `label` is taken."""
    if isinstance(images, str | os.PathLike):
        return further_images(images, ImageOptions(label=label), purpose)
    try:
        return source_of(images, None)
    except SeveralLabels as problem:
        if label is None or problem.opened is None:
            raise
        return problem.opened(label)


def each_label(
    images: Images,
    labels: Any,
    names: Sequence[str] | None,
    groups: Sequence[object] | Tensor | None,
    sources: Sequence[object] | Tensor | None,
    problem: SeveralLabels,
) -> tuple[Sequence[str], Callable[[str], ImageSource]]:
    """The labels of multi-label images, and what opens the images in one label's two classes.

    `problem` is what `source_of` raised.
    """
    if problem.opened:
        if sources is not None:
            raise InputError("With several labels, sources is for a tensor. Set source_column.")
        return problem.names, problem.opened
    flags = flags_of(labels.tolist() if torch.is_tensor(labels) else np.asarray(labels), names)
    every = source_of(images, [0] * len(flags), None, groups, sources)

    def opened(label: str) -> ImageSource:
        chosen = label_images("labels", flagged_classes(flags, "labels", label))
        known = {"labels": chosen.labels, "class_names": chosen.class_names, "order": chosen.order}
        return replace(every.subset(torch.tensor(chosen.rows)), **known)  # type: ignore[type-var]

    return real_labels(flags.columns), opened


def by_number(outcome: Outcome) -> Outcome:
    """Where the user's classes are integers, the tables have them so."""
    names = "verdicts rates recall frequencies findings images by_source".split()
    tables: dict[str, Any] = {name: getattr(outcome, name) for name in names}
    tables = {name: table.assign(**{"class": table["label"]}) for name, table in tables.items()}
    answers = pd.to_numeric(outcome.images["predicted"], errors="coerce").fillna(-1).astype(int)
    tables["images"] = tables["images"].assign(
        predicted=answers, cue_class=outcome.images["cue_label"]
    )
    return replace(outcome, **tables)
