"""Images from a dataset object of torch or Hugging Face, and torchvision's datasets by name."""

import inspect
import itertools
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset, default_collate

from freq_shortcuts.images.decoding import AS_STORED, as_read
from freq_shortcuts.images.flags import (
    SeveralLabels,
    classes_of_values,
    flagged_classes,
    flags_of_lists,
)
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.labelling import Classes, label_images, tell_classes, unique_names
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.options import ImageOptions, Purpose
from freq_shortcuts.images.splits import chosen_split
from freq_shortcuts.images.stores import stored
from freq_shortcuts.utils.errors import AuditWarning, InputError, listing, suggestion
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.paths import local

_KEYS = (("image", "img", "pixel_values", "x"), ("label", "labels", "target", "y"))
_PROBED, _REREADS = 100, 12


def is_dataset(data: object) -> bool:
    """Hugging Face's are known by their `features`, and may come in a dict of splits."""
    parts = list(data.values()) if isinstance(data, Mapping) else [data]
    return bool(parts) and all(
        isinstance(part, Dataset | DataLoader) or hasattr(part, "features") for part in parts
    )


def dataset_images(
    data: Any, options: ImageOptions, class_names: Sequence[str] | None = None, origin: str = ""
) -> ImageSource:
    """Pictures are left as they are, for a model to preprocess. Tensors are its inputs."""
    name, labels, groups = f"the {type(data).__name__}", list[Any](), list[Any]()
    if isinstance(data, Mapping):
        split = chosen_split(name, list(data), options.split, "test")
        return dataset_images(data[split], options.changed({"split": None}), class_names)
    options.refuse(name, "split", "image_root", "skip_unreadable")
    with suppress(TypeError):  # a stream has no length
        check_count(len(getattr(data, "sampler", data)), name)
    column, known, in_lists = _declared_labels(data, options)
    options = options.changed({"label_column": column})
    known = known if class_names is None else unique_names(class_names)

    def noted(items: Iterable[tuple[Any, Any, Any]]) -> Iterator[Any]:
        for image, label, group in items:
            labels.append(label.tolist() if hasattr(label, "tolist") else label)
            groups.append(group)
            check_count(len(labels), name)
            yield image

    items = _items(data, options)
    if (first := next(items, None)) is None:
        raise InputError(f"There are no images in {name}. Check it.")
    items, store = itertools.chain([first], items), None
    if _is_random(data.dataset if isinstance(data, DataLoader) else data, options):
        message = (
            f"The {type(data).__name__} gives other pixels each time that an image is read. Random "
            "crops and flips blur a shortcut, so give it the transform for testing."
        )
        warnings.warn(message, AuditWarning, stacklevel=2)
    if not isinstance(first[0], Image.Image):
        store = stored(_model_input(image, name) for image in noted(items))
    elif not _is_indexed(data):
        raise InputError(f"A stream of pictures comes from {name}. Give it the model's transform.")
    elif hasattr(data, "targets") and not (options.group_column or _changes_labels(data)):
        list(noted((None, label, None) for label in data.targets))  # with no picture decoded
    else:
        list(noted((None, label, group) for _, label, group in items))

    def fetch(row: int) -> Image.Image:
        try:
            return as_read(_parts(data[row], options)[0], AS_STORED)
        except ValueError as error:
            raise InputError(
                f"Picture {row} of {name} can't be used: {error}. Remove it."
            ) from None

    def opened(label: str | None) -> ImageSource:
        classes = _classes(labels, name, known, label, in_lists)
        members = groups if options.group_column else None
        chosen = label_images(name, classes, options.class_names(), members)
        tell_classes(name, chosen.labels, chosen.class_names)
        if store is None:
            return IndexedImages.of(fetch, origin, chosen)
        images = ImageSet(store, torch.tensor(chosen.rows), chosen.labels, chosen.class_names)
        return replace(images, groups=chosen.groups, order=chosen.order, normalised=True)

    try:
        return opened(options.label)
    except SeveralLabels as problem:
        problem.opened = opened
        raise


def _classes(
    labels: list[Any], source: str, known: list[str] | None, label: str | None, in_lists: bool
) -> Classes:
    """With `in_lists`, each image has a list of its labels' numbers."""
    if not (in_lists and known):
        return classes_of_values(labels, source, known, label)
    lists = [None if each is None or -1 in each else [known[n] for n in each] for each in labels]
    return flagged_classes(flags_of_lists(pd.Series(lists), known), source, label, None)


def _is_indexed(data: Any) -> bool:
    return hasattr(data, "__len__") and not isinstance(data, IterableDataset | DataLoader)


def _changes_labels(data: Any) -> bool:
    return getattr(data, "target_transform", None) is not None


def _is_random(dataset: Any, options: ImageOptions) -> bool:
    if not _is_indexed(dataset):
        return False
    try:
        first, *again = (np.asarray(_parts(dataset[0], options)[0]) for _ in range(_REREADS))
    except Exception:  # only its loader's sampler or collate_fn knows how to read it
        return False
    return any(pixels.tobytes() != first.tobytes() for pixels in again if pixels.dtype != object)


def _declared_labels(data: Any, options: ImageOptions) -> tuple[str | None, list[str] | None, bool]:
    """The key of the labels, their names, and whether an image has a list of them."""
    while not (hasattr(data, "classes") or hasattr(data, "features")) and hasattr(data, "dataset"):
        data = data.dataset  # of a loader, or of a subset
    features = getattr(data, "features", None)
    if not isinstance(features, Mapping):
        classes = None if _changes_labels(data) else getattr(data, "classes", None)
        return options.label_column, None if classes is None else unique_names(classes), False
    single: dict[Any, Any] = {key: getattr(kind, "feature", kind) for key, kind in features.items()}
    named = [key for key, kind in single.items() if hasattr(kind, "names")]
    keys = [options.label_column] if options.label_column else [*_KEYS[1], *named]
    key = next((key for key in keys if key in features), None)
    if key not in named:
        return options.label_column, None, False
    return key, unique_names(single[key].names), single[key] is not features[key]


def _parts(item: Any, options: ImageOptions) -> tuple[Any, Any, Any]:
    """The image, its label and its group, or batches of them."""
    column = options.group_column
    try:
        if not isinstance(item, Mapping):
            if isinstance(item, Tensor):
                raise TypeError
            return item[0], item[1], item[2] if column else None
        labels = [options.label_column] if options.label_column else _KEYS[1]
        images = [options.path_column] if options.path_column else _KEYS[0]
        image, label = ([item[key] for key in keys if key in item][0] for keys in (images, labels))
        return image, label, item[column] if column else None
    except (KeyError, IndexError, TypeError):
        raise InputError(
            f"The dataset gives a {type(item).__name__} of unknown parts. Give (image, label), "
            "or a dict with the keys image and label; and a group as a third item or by its key."
        ) from None


def _items(data: Any, options: ImageOptions) -> Iterator[tuple[Any, Any, Any]]:
    indexed = _is_indexed(data)
    source: Iterable[Any] = (data[n] for n in range(len(data))) if indexed else data
    batched = isinstance(data, DataLoader) and data.batch_sampler is not None
    for item in source:
        images, labels, groups = _parts(item, options)
        if batched:
            if data.collate_fn is default_collate and isinstance(labels, list):
                labels = torch.stack(labels, 1) if torch.is_tensor(labels[0]) else labels
            yield from zip(
                images, labels, [None] * len(labels) if groups is None else groups, strict=True
            )
        else:
            yield images, labels, groups


def _model_input(image: Any, source: str) -> Tensor:
    image = torch.as_tensor(image).detach().cpu().as_subclass(Tensor)
    if image.ndim != 3 or not image.is_floating_point() or image.shape[2] <= 4 < image.shape[0]:
        raise InputError(
            f"The images of {source} are {image.dtype} of shape {list(image.shape)}. Give the "
            "float [C, H, W] that the model takes, or PIL images."
        )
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
