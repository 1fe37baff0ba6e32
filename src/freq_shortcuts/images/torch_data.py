"""Images from any dataset or loader object, and torchvision's datasets by name."""

import inspect
import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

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
    classes_of_values,
    flagged_classes,
    flags_of_lists,
)
from freq_shortcuts.images.image_set import ImageSet, ImageSource, PixelStore, plain_tensor
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.labelling import (
    Classes,
    Labelling,
    label_images,
    tell_classes,
    unique_names,
)
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.multi_label import Opener
from freq_shortcuts.images.options import ImageOptions, Purpose
from freq_shortcuts.images.splits import chosen_split
from freq_shortcuts.images.stores import DiskPictures, stored
from freq_shortcuts.utils.errors import AuditWarning, InputError, listing, suggestion
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.paths import local

_PROBED = 100  # about so many pictures of a torchvision dataset go into its fingerprint
_PROBED_HEX_DIGITS = 4096  # from the start of each one's pixels
_REREADS = 12  # of one image, which show whether a dataset's transform is random
_MOST_COLOURS = 4  # with alpha. A last axis that is no longer holds channels, and not columns
_NAME_ATTRIBUTES = ("classes", "pathologies")  # of torchvision and torchxrayvision
_OTHER_LOADERS_NAMES = ("vocab", "class_names")  # of fastai and Keras


class _DeclaredLabels(NamedTuple):
    """What a dataset says of its labels, before any item is read."""

    key: str | None  # of the label in each item
    names: list[str] | None = None  # of the classes, by number
    are_lists: bool = False  # each image has a list of its labels' numbers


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
    """Return the labelled images of a dataset, a loader, or a dict of splits.

    Pictures are left as they are, for a model to preprocess. Tensors are its inputs already.
    `class_names` replace any that the dataset declares, and `origin` is a fingerprint of its
    pictures.
    """
    return dataset_opener(data, options, class_names, origin)(options.label)


def dataset_opener(
    data: Any, options: ImageOptions, class_names: Sequence[str] | None = None, origin: str = ""
) -> Opener:
    """Read the dataset, which may be a stream, once. Return what gives its images their classes."""
    name = f"the {type(data).__name__}"
    if splits := _splits(data):
        split = str(chosen_split(name, list(splits), options.split, "test"))
        return dataset_opener(splits[split], options.changed({"split": None}), class_names)
    if not is_dataset(data) or isinstance(data, Mapping):
        raise InputError(
            f"There are no labelled images in {name}. Give a path, or a dataset or a loader that "
            "gives (image, label)."
        )
    options.refuse(name, "split", "image_root", "skip_unreadable")
    with suppress(TypeError):  # a stream has no length
        check_count(len(getattr(data, "sampler", data)), name)
    declared = _declared_labels(data, options)
    options = options.changed({"label_column": declared.key})
    known = declared.names if class_names is None else unique_names(class_names)
    contents = _read_contents(data, options, name)

    def open_label(label: str | None) -> ImageSource:
        classes = _classes(contents.labels, name, known, label, declared.are_lists)
        members = contents.groups if options.group_column else None
        chosen = label_images(
            name, classes, options.class_names(), members, options.keeps_unlabelled
        )
        tell_classes(name, chosen.labels, chosen.class_names)
        return contents.labelled(chosen, origin)

    return open_label


@dataclass(eq=False)
class _Contents:
    """What a dataset holds: a label and a group for each image, and its tensors or its pictures.

    Attributes:
        store: the model's inputs, if the dataset gives tensors.
        fetch: gives a row's picture, if it gives pictures.
    """

    labels: list[Any] = field(default_factory=list)
    groups: list[Any] = field(default_factory=list)
    store: PixelStore | None = None
    fetch: Callable[[int], Image.Image] | None = None
    came_channels_last: bool = False

    def noting_labels(self, examples: Iterable[Example], name: str) -> Iterator[Any]:
        """Yield each example's image, and keep its label and its group."""
        for image, label, group in examples:
            self.labels.append(as_lists(label))
            self.groups.append(as_lists(group))
            check_count(len(self.labels), name)
            yield image

    def labelled(self, chosen: Labelling, origin: str) -> ImageSource:
        """Return the `chosen` images, with their classes."""
        if self.fetch is not None:
            return IndexedImages.of(self.fetch, origin, chosen)
        assert self.store is not None
        return ImageSet(
            self.store,
            torch.tensor(chosen.rows),
            chosen.labels,
            chosen.class_names,
            groups=chosen.groups,
            order=chosen.order,
            normalised=True,
            came_channels_last=self.came_channels_last,
        )


def _read_contents(data: Any, options: ImageOptions, name: str) -> _Contents:
    """Return the dataset's contents. Pictures that can be fetched again by number aren't kept."""
    reader = ItemReader(data, options)
    examples = reader.examples()
    first = next(examples, None)
    if first is None:
        raise InputError(f"There are no images in {name}. Check it.")
    examples = itertools.chain([first], examples)
    _warn_if_random(data, reader)
    contents = _Contents()
    if not isinstance(first.image, Image.Image):
        tensors = contents.noting_labels(examples, name)
        contents.store = stored(_model_input(image, name) for image in tensors)
        contents.came_channels_last = _has_channels_last(plain_tensor(first.image))
    elif not (is_indexed(data) and isinstance(reader.parts(data[0]).image, Image.Image)):
        contents.fetch = _kept_pictures(contents.noting_labels(examples, name), name)
    else:
        contents.fetch = _pictures_by_number(data, reader, name)
        if hasattr(data, "targets") and not (options.group_column or _changes_labels(data)):
            examples = (Example(None, label) for label in data.targets)  # with no picture decoded
        for _ in contents.noting_labels(examples, name):
            pass
    return contents


def _splits(data: Any) -> Mapping[str, Any]:
    """Return the splits of a dict of them, or of fastai's `DataLoaders`."""
    if isinstance(data, Mapping):
        return data if is_dataset(data) else {}
    if hasattr(type(data), "train") and hasattr(type(data), "valid"):
        return {"train": data.train, "valid": data.valid}
    return {}


def _as_given(picture: Image.Image, row: int, source: str) -> Image.Image:
    """Return a dataset's picture in a mode that we use, neither turned nor laid on white."""
    try:
        return as_read(picture, AS_STORED)
    except ValueError as error:
        raise InputError(f"Picture {row} of {source} can't be used: {error}. Remove it.") from None


def _pictures_by_number(data: Any, reader: ItemReader, source: str) -> Callable[[int], Image.Image]:
    """Return a function that fetches a row's picture from the dataset itself."""
    return lambda row: _as_given(reader.parts(data[row]).image, row, source)


def _kept_pictures(pictures: Iterable[Image.Image], source: str) -> Callable[[int], Image.Image]:
    """Copy the `pictures` to a temporary file, and return a function that fetches one by row."""
    kept = DiskPictures()
    for row, picture in enumerate(pictures):
        kept.append(_as_given(picture, row, source))
    return kept.__getitem__


def _classes(
    labels: list[Any], source: str, known: list[str] | None, label: str | None, are_lists: bool
) -> Classes:
    """Return each image's class, from the `labels` that the dataset gave.

    If they `are_lists`, each image has a list of numbers of the `known` labels, and -1 is unknown.
    """
    if not (are_lists and known):
        return classes_of_values(labels, source, known, label)
    lists: list[list[str] | None] = []
    for numbers in labels:
        if numbers is None or -1 in numbers:
            lists.append(None)
        else:
            lists.append([known[number] for number in numbers])
    return flagged_classes(flags_of_lists(pd.Series(lists), known), source, label, row=None)


def _changes_labels(data: Any) -> bool:
    """Return whether a `target_transform` may make the items' labels differ from those declared."""
    return getattr(data, "target_transform", None) is not None


def _warn_if_random(data: Any, reader: ItemReader) -> None:
    """Warn if the dataset gives other pixels each time that its first image is read."""
    dataset = data.dataset if isinstance(data, DataLoader) else data
    if not is_indexed(dataset):
        return
    try:
        reads = [np.asarray(reader.parts(dataset[0]).image) for _ in range(_REREADS)]
    except Exception:  # only its loader's sampler or collate_fn knows how to read it
        return
    comparable = [pixels for pixels in reads[1:] if pixels.dtype != object]
    if any(pixels.tobytes() != reads[0].tobytes() for pixels in comparable):
        message = (
            f"The {type(data).__name__} gives other pixels each time that an image is read. Random "
            "crops and flips blur a shortcut, so give it the transform for testing."
        )
        warnings.warn(message, AuditWarning, stacklevel=3)


def _declared_names(data: Any) -> Any:
    """Return the class names in the attribute where a known library keeps them, or None."""
    is_torchs = isinstance(data, Dataset | DataLoader)
    attributes = _NAME_ATTRIBUTES if is_torchs else _NAME_ATTRIBUTES + _OTHER_LOADERS_NAMES
    return next((getattr(data, name) for name in attributes if hasattr(data, name)), None)


def _declared_labels(data: Any, options: ImageOptions) -> _DeclaredLabels:
    """Return what `data`, or the first dataset inside it that says anything, says of its labels."""
    for dataset in wrapped_datasets(data):
        if hasattr(dataset, "features") or _declared_names(dataset) is not None:
            break
    features = getattr(dataset, "features", None)
    if isinstance(features, Mapping):
        return _labels_of_features(features, options.label_column)
    classes = None if _changes_labels(dataset) else _declared_names(dataset)
    return _DeclaredLabels(options.label_column, None if classes is None else unique_names(classes))


def _labels_of_features(features: Mapping[Any, Any], label_column: str | None) -> _DeclaredLabels:
    """Return what the `features` of a Hugging Face dataset say of its labels."""
    # The type of a column of lists has the type of their elements in `feature`.
    element_types = {key: getattr(kind, "feature", kind) for key, kind in features.items()}
    keys_with_names = [key for key, kind in element_types.items() if hasattr(kind, "names")]
    candidates = [label_column] if label_column else [*LABEL_KEYS, *keys_with_names]
    key = next((key for key in candidates if key in features), None)
    if key not in keys_with_names:
        return _DeclaredLabels(label_column)
    are_lists = element_types[key] is not features[key]
    return _DeclaredLabels(key, unique_names(element_types[key].names), are_lists)


def _has_channels_last(image: Tensor) -> bool:
    """Return whether the image is grey or RGB in the layout `[H, W, C]`."""
    return image.ndim == 3 and image.shape[2] in GREY_OR_RGB and len(image) > _MOST_COLOURS


def _model_input(given: Any, source: str) -> Tensor:
    """Return a copy of a dataset's array as finite floats `[C, H, W]`, of at least 32 bits."""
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
    """Return the images of the torchvision dataset `name`, in the split that fits `purpose`."""
    dataset_class = _torchvision_class(name)
    parameters = _constructor_parameters(dataset_class)
    purpose = "train" if purpose == "train" else "test"
    split = options.split if purpose == "test" and options.split else purpose
    arguments: dict[str, Any] = {"download": True} if options.download else {}
    if "split" in parameters:
        arguments["split"] = split
    elif "train" in parameters:
        train_or_test = chosen_split(name, ("train", "test"), options.split, purpose)
        arguments["train"] = train_or_test == "train"
    root = Path(local(options.image_root or "~/.cache/torchvision")).expanduser()
    try:
        data = dataset_class(str(root), **arguments)
    except Exception as error:
        raise InputError(
            f"torchvision can't open {name} in '{root}' ({listing(str(error).splitlines(), 1)}). "
            "Set image_root to its folder, or download=true (--download), and check the split."
        ) from None
    origin = fingerprint(name.lower(), split, len(data), _pixel_excerpts(data))
    remaining_options = ImageOptions(classes=options.classes, label=options.label)
    return dataset_images(data, remaining_options, origin=origin)


def _torchvision_class(name: str) -> Any:
    """Return torchvision's dataset class of this name, in any case."""
    from torchvision import datasets

    by_name = {known.lower(): getattr(datasets, known, None) for known in datasets.__all__}
    dataset_class = by_name.get(name.lower())
    if not hasattr(dataset_class, "__getitem__"):
        raise InputError(f"torchvision has no dataset '{name}'.{suggestion(name.lower(), by_name)}")
    return dataset_class


def _constructor_parameters(dataset_class: Any) -> set[str]:
    """Return the names of the parameters that a class or any of its bases is constructed with."""
    bases = dataset_class.__mro__[:-1]  # all but `object`
    return {name for base in bases for name in inspect.signature(base.__init__).parameters}


def _pixel_excerpts(data: Any) -> list[str]:
    """Return the first pixels of evenly spaced pictures of a dataset, as hexadecimal text."""
    step = max(1, len(data) // _PROBED)
    pictures = (data[row][0] for row in range(0, len(data), step))
    return [picture.tobytes().hex()[:_PROBED_HEX_DIGITS] for picture in pictures]
