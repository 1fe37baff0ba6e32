"""Images from any dataset or loader object, and torchvision's datasets by name."""

import inspect
import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from freq_shortcuts.images.bands import GREY_OR_RGB
from freq_shortcuts.images.dataset_items import (
    LABEL_KEYS,
    Example,
    ItemReader,
    as_lists,
    is_indexed,
    wrapped_datasets,
)
from freq_shortcuts.images.decoding import AS_STORED, as_read
from freq_shortcuts.images.flags import (
    SeveralLabels,
    classes_of_values,
    flagged_classes,
    flags_of_lists,
)
from freq_shortcuts.images.image_set import ImageSet, ImageSource, plain_tensor
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.labelling import Classes, label_images, tell_classes, unique_names
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.options import ImageOptions, Purpose
from freq_shortcuts.images.splits import chosen_split
from freq_shortcuts.images.stores import DiskPictures, stored
from freq_shortcuts.utils.errors import AuditWarning, InputError, listing, suggestion
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.paths import local

_PROBED = 100
_REREADS = 12
_MOST_COLOURS = 4  # with alpha. A last axis that is no longer holds channels, and not columns
_NAME_ATTRIBUTES = ("classes", "pathologies")  # of torchvision and torchxrayvision
_OTHER_LOADERS_NAMES = ("vocab", "class_names")  # of fastai and Keras


def is_dataset(data: object, has_labels: bool = False) -> bool:
    """Return whether `data` gives labelled examples or batches, or is a dict of splits that do.

    If the user `has_labels` for them, a list is one of images.
    """
    if isinstance(data, Mapping):
        return bool(data) and all(map(is_dataset, data.values()))
    if isinstance(data, Dataset | DataLoader) or hasattr(data, "features"):
        return True
    if has_labels or isinstance(data, str | os.PathLike | ImageSet) or hasattr(data, "__array__"):
        return False
    return isinstance(data, Iterable) or is_indexed(data)


def dataset_images(
    data: Any, options: ImageOptions, class_names: Sequence[str] | None = None, origin: str = ""
) -> ImageSource:
    """Pictures are left as they are, for a model to preprocess. Tensors are its inputs."""
    name = f"the {type(data).__name__}"
    if splits := _splits(data):
        split = str(chosen_split(name, list(splits), options.split, "test"))
        return dataset_images(splits[split], options.changed({"split": None}), class_names)
    if not is_dataset(data) or isinstance(data, Mapping):
        raise InputError(
            f"There are no labelled images in {name}. Give a path, or a dataset or a loader that "
            "gives (image, label)."
        )
    options.refuse(name, "split", "image_root", "skip_unreadable")
    with suppress(TypeError):  # a stream has no length
        check_count(len(getattr(data, "sampler", data)), name)
    column, known, in_lists = _declared_labels(data, options)
    options = options.changed({"label_column": column})
    known = known if class_names is None else unique_names(class_names)
    reader = ItemReader(data, options)
    labels: list[Any] = []
    groups: list[Any] = []

    def noted(examples: Iterable[Example]) -> Iterator[Any]:
        for image, label, group in examples:
            labels.append(as_lists(label))
            groups.append(as_lists(group))
            check_count(len(labels), name)
            yield image

    examples = reader.examples()
    if (first := next(examples, None)) is None:
        raise InputError(f"There are no images in {name}. Check it.")
    examples = itertools.chain([first], examples)
    _warn_if_random(data, reader)
    store = None
    if not isinstance(first.image, Image.Image):
        store = stored(_model_input(image, name) for image in noted(examples))
    elif not (is_indexed(data) and isinstance(reader.parts(data[0]).image, Image.Image)):
        fetch = _kept_pictures(noted(examples), name)
    else:
        fetch = _pictures_by_number(data, reader, name)
        if hasattr(data, "targets") and not (options.group_column or _changes_labels(data)):
            examples = (Example(None, label) for label in data.targets)  # with no picture decoded
        for _ in noted(examples):
            pass

    def opened(label: str | None) -> ImageSource:
        classes = _classes(labels, name, known, label, in_lists)
        members = groups if options.group_column else None
        chosen = label_images(name, classes, options.class_names(), members)
        tell_classes(name, chosen.labels, chosen.class_names)
        if store is None:
            return IndexedImages.of(fetch, origin, chosen)
        images = ImageSet(store, torch.tensor(chosen.rows), chosen.labels, chosen.class_names)
        return replace(
            images,
            groups=chosen.groups,
            order=chosen.order,
            normalised=True,
            came_channels_last=_has_channels_last(plain_tensor(first.image)),
        )

    try:
        return opened(options.label)
    except SeveralLabels as problem:
        problem.opened = opened
        raise


def _splits(data: Any) -> Mapping[str, Any]:
    """Return the splits of a dict of them, or of fastai's `DataLoaders`."""
    if isinstance(data, Mapping):
        return data if is_dataset(data) else {}
    if hasattr(type(data), "train") and hasattr(type(data), "valid"):
        return {"train": data.train, "valid": data.valid}
    return {}


def _as_given(picture: Image.Image, row: int, source: str) -> Image.Image:
    try:
        return as_read(picture, AS_STORED)
    except ValueError as error:
        raise InputError(f"Picture {row} of {source} can't be used: {error}. Remove it.") from None


def _pictures_by_number(data: Any, reader: ItemReader, source: str) -> Callable[[int], Image.Image]:
    return lambda row: _as_given(reader.parts(data[row]).image, row, source)


def _kept_pictures(pictures: Iterable[Image.Image], source: str) -> Callable[[int], Image.Image]:
    kept = DiskPictures()
    for row, picture in enumerate(pictures):
        kept.append(_as_given(picture, row, source))
    return kept.__getitem__


def _classes(
    labels: list[Any], source: str, known: list[str] | None, label: str | None, in_lists: bool
) -> Classes:
    """With `in_lists`, each image has a list of its labels' numbers."""
    if not (in_lists and known):
        return classes_of_values(labels, source, known, label)
    lists = [None if each is None or -1 in each else [known[n] for n in each] for each in labels]
    return flagged_classes(flags_of_lists(pd.Series(lists), known), source, label, None)


def _changes_labels(data: Any) -> bool:
    return getattr(data, "target_transform", None) is not None


def _warn_if_random(data: Any, reader: ItemReader) -> None:
    dataset = data.dataset if isinstance(data, DataLoader) else data
    if not is_indexed(dataset):
        return
    try:
        first, *again = (np.asarray(reader.parts(dataset[0]).image) for _ in range(_REREADS))
    except Exception:  # only its loader's sampler or collate_fn knows how to read it
        return
    if any(pixels.tobytes() != first.tobytes() for pixels in again if pixels.dtype != object):
        message = (
            f"The {type(data).__name__} gives other pixels each time that an image is read. Random "
            "crops and flips blur a shortcut, so give it the transform for testing."
        )
        warnings.warn(message, AuditWarning, stacklevel=3)


def _declared_names(data: Any) -> Any:
    is_torchs = isinstance(data, Dataset | DataLoader)
    attributes = _NAME_ATTRIBUTES if is_torchs else _NAME_ATTRIBUTES + _OTHER_LOADERS_NAMES
    return next((getattr(data, name) for name in attributes if hasattr(data, name)), None)


def _declared_labels(data: Any, options: ImageOptions) -> tuple[str | None, list[str] | None, bool]:
    """The key of the labels, their names, and whether an image has a list of them."""
    layers = list(wrapped_datasets(data))
    telling = (d for d in layers if hasattr(d, "features") or _declared_names(d) is not None)
    data = next(telling, layers[-1])
    features = getattr(data, "features", None)
    if not isinstance(features, Mapping):
        classes = None if _changes_labels(data) else _declared_names(data)
        return options.label_column, None if classes is None else unique_names(classes), False
    single: dict[Any, Any] = {key: getattr(kind, "feature", kind) for key, kind in features.items()}
    named = [key for key, kind in single.items() if hasattr(kind, "names")]
    keys = [options.label_column] if options.label_column else [*LABEL_KEYS, *named]
    key = next((key for key in keys if key in features), None)
    if key not in named:
        return options.label_column, None, False
    return key, unique_names(single[key].names), single[key] is not features[key]


def _has_channels_last(image: Tensor) -> bool:
    return image.ndim == 3 and image.shape[2] in GREY_OR_RGB and len(image) > _MOST_COLOURS


def _model_input(given: Any, source: str) -> Tensor:
    advice = "Give the float [C, H, W] that the model takes, or PIL images."
    try:
        image = plain_tensor(given).cpu()
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"An image of {source} is a {type(given).__name__}. {advice}") from None
    shape = list(image.shape)
    if _has_channels_last(image):
        image = image.permute(2, 0, 1).contiguous()
    is_image = image.ndim == 3 and not image.shape[2] <= _MOST_COLOURS < len(image)
    if not (is_image and image.is_floating_point()):
        raise InputError(f"The images of {source} are {image.dtype} of shape {shape}. {advice}")
    if not image.isfinite().all():
        raise InputError(f"There are NaN or infinite values in {source}. Check the normalisation.")
    return image.to(torch.promote_types(image.dtype, torch.float32), copy=True)


def torchvision_images(name: str, options: ImageOptions, purpose: Purpose) -> ImageSource:
    from torchvision import datasets

    purpose = "train" if purpose == "train" else "test"
    kinds = {kind.lower(): getattr(datasets, kind, None) for kind in datasets.__all__}
    kind: Any = kinds.get(name.lower())
    if not hasattr(kind, "__getitem__"):
        raise InputError(f"torchvision has no dataset '{name}'.{suggestion(name.lower(), kinds)}")
    accepted = {
        p for base in kind.__mro__[:-1] for p in inspect.signature(base.__init__).parameters
    }
    split = (options.split if purpose == "test" else None) or purpose
    arguments: dict[str, Any] = {"download": True} if options.download else {}
    if "split" in accepted:
        arguments["split"] = split
    elif "train" in accepted:
        arguments["train"] = (
            chosen_split(name, ("train", "test"), options.split, purpose) == "train"
        )
    root = Path(local(options.image_root or "~/.cache/torchvision")).expanduser()
    try:
        data = kind(str(root), **arguments)
    except Exception as error:
        raise InputError(
            f"torchvision can't open {name} in '{root}' ({listing(str(error).splitlines(), 1)}). "
            "Set image_root to its folder, or download=true (--download), and check the split."
        ) from None
    probed = (data[n][0] for n in range(0, len(data), max(1, len(data) // _PROBED)))
    origin = fingerprint(name.lower(), split, len(data), [p.tobytes().hex()[:4096] for p in probed])
    chosen = ImageOptions(classes=options.classes, label=options.label)
    return dataset_images(data, chosen, origin=origin)
