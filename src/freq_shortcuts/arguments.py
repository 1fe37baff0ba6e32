"""From the arguments of the library's functions to images and models."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import Dataset

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.flags import flagged_classes, flags_of, real_labels
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.labelling import UNLABELLED, group_numbers, label_images
from freq_shortcuts.images.multi_label import (
    MultiLabelImages,
    Opener,
    with_any_labels,
    with_one_label,
)
from freq_shortcuts.images.options import ImageOptions, Purpose, ShiftedOptions
from freq_shortcuts.images.sources import Location, further_images, open_images
from freq_shortcuts.images.torch_data import dataset_opener, is_dataset
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.loading.input_forms import in_its_layout
from freq_shortcuts.models.loading.options import ModelOptions
from freq_shortcuts.models.loading.specs import with_preprocessing
from freq_shortcuts.models.loading.tasks import Task
from freq_shortcuts.opening import open_model
from freq_shortcuts.utils.errors import InputError

SOURCE = "source"  # the column of the argument `sources`
Images = Tensor | Location | ImageSource | Dataset[Any] | Iterable[Any]
_SURVEYED = 20  # images, which show whether a set is grey
_PROBED = 2  # images, on which a model shows which layout it takes
_TABLES_OF_CLASSES = "verdicts rates recall frequencies findings images by_source".split()


@dataclass(frozen=True, eq=False)
class GivenImages:
    """These are the arguments that give a library function its images. `audit` documents them."""

    images: Images
    labels: Tensor | Sequence[int] | None = None
    class_names: Sequence[str] | None = None
    groups: Sequence[object] | Tensor | None = None
    sources: Sequence[object] | Tensor | None = None

    def open(self) -> ImageSource:
        """Return the images in their classes. Multi-label images are refused."""
        return self.opener()(None)

    def opener(self) -> Opener:
        """Return what opens the images, in their classes or for one of several labels."""
        images = self.images
        is_a_dataset = is_dataset(images, has_labels=self.labels is not None)
        is_path = isinstance(images, str | os.PathLike)
        is_open = isinstance(images, ImageSet | ImageFiles | IndexedImages)
        if not (is_a_dataset or is_path or is_open):
            return self._of_a_tensor
        has_needless_names = self.class_names is not None and not is_a_dataset
        if self.labels is not None or self.groups is not None or has_needless_names:
            raise InputError(
                "These images carry their classes. Leave out labels, class_names and groups; "
                "fs.open_images takes a group_column."
            )
        open_dataset = None
        if is_a_dataset:
            open_dataset = dataset_opener(images, ImageOptions(), self.class_names)

        def open_label(label: str | None) -> ImageSource:
            """Return the images in their classes, or as without and with one `label`."""
            if label is not None and self.sources is not None:
                raise InputError("With several labels, sources is for a tensor. Set source_column.")
            if open_dataset:
                return self._with_sources(open_dataset(label))
            if isinstance(images, str | os.PathLike):
                return self._with_sources(open_images(images, ImageOptions(label=label)))
            return self._with_sources(cast(ImageSource, images))

        return open_label

    def _of_a_tensor(self, label: str | None) -> ImageSource:
        """Return a tensor's images in their classes, or as without and with one `label`.

        For the latter, `labels` are rows of flags. Images whose flag is unknown are left out.
        """
        if label is None:
            return self._with_sources(self._inputs(self.labels, self.class_names))
        flags = self.flags()
        placeholder_labels = [0] * len(flags)
        every_image = self._with_sources(self._inputs(placeholder_labels, None))
        chosen = label_images("labels", flagged_classes(flags, "labels", label))
        images = cast(ImageSet, every_image).subset(torch.tensor(chosen.rows))
        return replace(
            images, labels=chosen.labels, class_names=chosen.class_names, order=chosen.order
        )

    def flags(self) -> pd.DataFrame:
        """Return the rows of flags that a tensor's `labels` are, with a column for each label."""
        labels = self.labels
        values = labels.tolist() if torch.is_tensor(labels) else np.asarray(labels)
        return flags_of(values, self.class_names)

    def open_any(self) -> ImageSource | MultiLabelImages:
        """Return the images in their classes, or their labels if an image can have several."""
        images = with_any_labels(self.opener())
        if isinstance(images, MultiLabelImages) and self.labels is not None:
            return replace(images, labels=real_labels(self.flags().columns))  # by `class_names`
        return images

    def _inputs(self, labels: Any, class_names: Sequence[str] | None) -> ImageSet:
        """Return the tensor as a set of the model's inputs."""
        inputs = ImageSet.of(self.images, labels, class_names)
        if not inputs.store[inputs.rows[:1]].is_floating_point():
            raise InputError("images holds integers. Pass the float tensor that the model takes.")
        if self.groups is None:
            return replace(inputs, normalised=True)
        if len(self.groups) != len(inputs):
            raise InputError(f"groups has {len(self.groups)} entries. Give one for each image.")
        return replace(inputs, groups=group_numbers(list(self.groups)), normalised=True)

    def _with_sources(self, images: ImageSource) -> ImageSource:
        """Return the images with any `sources` as their column `SOURCE`."""
        sources = self.sources
        if sources is None:
            return images
        is_path = isinstance(self.images, str | os.PathLike)
        if is_path or not isinstance(images, ImageSet | IndexedImages):
            raise InputError("sources is for a tensor or a dataset. For files, set source_column.")
        if isinstance(sources, str) or len(sources) != len(images.labels):
            raise InputError(
                f"Give sources as a list, with one for each of the {len(images.labels)} images."
            )
        names = sources.tolist() if torch.is_tensor(sources) else list(sources)
        return replace(images, columns=pd.DataFrame({SOURCE: list(map(str, names))}))


def model_of(
    model: Model | Location,
    source: ImageSource,
    unnamed: bool,
    preprocessing: Mapping[str, Any] | None = None,
    task: Task | None = None,
) -> Model:
    """Return the model that a library function was given, ready for the images of the `source`.

    Args:
        model: a callable, or a name or path that is loaded.
        source: the images that it will be run on.
        unnamed: whether their labels are the numbers of outputs, so that names are not matched.
        preprocessing: the user's changes to the model's own.
        task: the images that a probe or a zero-shot model is made for.
    """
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
    """Return the images as tensors, by default at their own size and not normalised."""
    if isinstance(images, ImageSet) and not preprocessing:
        return images
    native_shape = images.native_shape()  # None if the images differ in size
    channels = native_shape[0] if native_shape else 3
    steps = dict(preprocessing or {})
    if "transform" not in steps:
        defaults: dict[str, Any] = {"mean": 0, "std": 1, "channels": channels}
        if native_shape:
            defaults["size"] = native_shape[1:]
        steps = defaults | steps
        if "size" not in steps:
            raise InputError(
                "The images differ in size. Give preprocessing={'size': 224}, or another."
            )
    options = ModelOptions.parse({"preprocessing": steps}).preprocessing
    return images.prepared(options.applied({"channels": channels}))


def more_images(images: Images, label: str | None, purpose: Purpose) -> ImageSource:
    """Return a further set, which carries its classes. Of several labels, `label` is taken."""
    if isinstance(images, str | os.PathLike):
        return further_images(images, ImageOptions(label=label), purpose)
    return with_one_label(GivenImages(images).opener(), label)


def shifted_images(images: Images, label: str | None, audited: tuple[str, ...]) -> ImageSource:
    """Return shifted images, which may lack labels. Of several labels, `label` is taken."""
    options = ShiftedOptions(label=label, audited=audited)
    if isinstance(images, str | os.PathLike):
        return further_images(images, options)
    if is_dataset(images):
        return with_one_label(dataset_opener(images, options), label)
    if isinstance(images, ImageSet | ImageFiles | IndexedImages):
        return images
    placeholders = [0] * len(cast(Tensor, images))
    return GivenImages(images, placeholders, [UNLABELLED]).open()


def by_number(result: AuditResult) -> AuditResult:
    """Return the `result` with integers for the classes in its tables, as the user gave them.

    A prediction that is no class's number becomes -1.
    """
    tables: dict[str, Any] = {}
    for name in _TABLES_OF_CLASSES:
        table = getattr(result, name)
        tables[name] = table.assign(**{"class": table["label"]})
    predicted = pd.to_numeric(result.images["predicted"], errors="coerce").fillna(-1).astype(int)
    tables["images"] = tables["images"].assign(
        predicted=predicted, cue_class=result.images["cue_label"]
    )
    return replace(result, **tables)
