"""The image, the label and the group in each item of a dataset or a loader, whoever made it."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset, default_collate

from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.splits import words_of
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import say_once

IMAGE_KEYS = "image img pixel_values x images imgs input inputs".split()
LABEL_KEYS = "label labels target y targets lab cls class class_id class_idx category".split()
# A key with one of these words is never guessed to hold the label.
_BOOKKEEPING = frozenset("id ids idx index indices key url path paths file filename".split())
_ADVICE = "Give (image, label), or a dict with the keys image and label."


class Example(NamedTuple):
    """One image with its label and any group, or a batch of each."""

    image: Any
    label: Any
    group: Any = None


def is_indexed(data: Any) -> bool:
    """Return whether the items can be fetched by number, and not only in a stream."""
    has_methods = hasattr(type(data), "__len__") and hasattr(type(data), "__getitem__")
    return has_methods and not isinstance(data, IterableDataset | DataLoader)


def wrapped_datasets(data: Any) -> Iterator[Any]:
    """Yield `data`, and then the dataset inside each loader or subset."""
    seen = set()
    while data is not None and id(data) not in seen:
        seen.add(id(data))
        yield data
        data = getattr(data, "dataset", None)


class ItemReader:
    """Takes the items of `data` apart, by the keys that `options` name or by what they hold."""

    def __init__(self, data: Any, options: ImageOptions) -> None:
        self._data = data
        self._options = options
        self._group_fields = _metadata_fields(data)

    def examples(self) -> Iterator[Example]:
        """Yield each example, whether the items are single ones or batches."""
        data = self._data
        items: Iterable[Any] = (data[n] for n in range(len(data))) if is_indexed(data) else data
        for item in items:
            parts = self.parts(item)
            examples = self._unbatched(parts) if self._is_batch(parts) else [parts]
            for example in examples:
                yield example._replace(group=self._chosen_group(example.group))

    def parts(self, item: Any) -> Example:
        """Return the parts of one item, which may be a batch."""
        if dataclasses.is_dataclass(item):
            item = {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        if isinstance(item, Mapping):
            group = self._group_in(item) if self._options.group_column else None
            return Example(self._image_in(item), self._label_in(item), group)
        if self._options.keeps_unlabelled and (bare := _bare_image(item)) is not None:
            return Example(bare, None)
        if not isinstance(item, Sequence) or isinstance(item, str) or len(item) < 2:
            raise InputError(f"The dataset gives a {type(item).__name__}, with no label. {_ADVICE}")
        image, label, *rest = item
        group = None
        if self._options.group_column:
            group = self._group_beside(image, label, rest)
        return Example(
            self._image_in(image) if isinstance(image, Mapping) else image,
            self._label_in(label) if isinstance(label, Mapping) else label,
            group,
        )

    def _image_in(self, item: Mapping[Any, Any]) -> Any:
        """Return the image in an item that is a dict."""
        fitting = [key for key, value in item.items() if _holds_pixels(value)]
        if not fitting and any(map(_is_encoded, item.values())):
            raise InputError(
                "The dataset gives files as bytes. Decode them, such as by WebDataset's "
                '.decode("pil"), or give the path of the shards.'
            )
        key = _chosen_key(item, self._options.path_column, IMAGE_KEYS, fitting, "image")
        return item[key]

    def _label_in(self, item: Mapping[Any, Any]) -> Any:
        """Return the label in an item that is a dict."""
        fitting = [
            key
            for key, value in item.items()
            if key != self._options.group_column
            and not (_holds_pixels(value) or isinstance(value, Mapping))
            and _BOOKKEEPING.isdisjoint(words_of(str(key)))
        ]
        has_a_label = self._options.label_column or any(key in item for key in LABEL_KEYS)
        if self._options.keeps_unlabelled and not (has_a_label or fitting):
            return None
        key = _chosen_key(item, self._options.label_column, LABEL_KEYS, fitting, "label")
        return item[key]

    def _group_in(self, item: Mapping[Any, Any]) -> Any:
        """Return the value of `group_column` in a dict, or in a dict directly inside it."""
        column = self._options.group_column
        inner_dicts = [value for value in item.values() if isinstance(value, Mapping)]
        for part in [item, *inner_dicts]:
            if column in part:
                return part[column]
        raise InputError(
            f"The dataset's items have no key '{column}', only {listing(item, 10)}. Set "
            "group_column to one of them."
        )

    def _group_beside(self, image: Any, label: Any, rest: list[Any]) -> Any:
        """Return the group of an item that is the tuple `(image, label, *rest)`.

        It is in the third entry, or without one, in the image or the label if those are dicts.
        """
        if rest:
            return self._group_in(rest[0]) if isinstance(rest[0], Mapping) else rest[0]
        dicts = [part for part in (image, label) if isinstance(part, Mapping)]
        if not dicts:
            raise InputError(
                "The dataset gives no groups. Give (image, label, group), or leave out "
                "group_column."
            )
        return self._group_in({key: value for part in dicts for key, value in part.items()})

    def _chosen_group(self, group: Any) -> Any:
        """Return the entry of a vector that `group_column` names, or else the whole vector."""
        column = self._options.group_column
        if column is None:
            return group
        values = as_lists(group)
        if np.ndim(values) != 1:
            return group
        if column in self._group_fields:
            return values[self._group_fields.index(column)]
        if column.isdecimal() and int(column) < len(values):
            return values[int(column)]
        if len(self._group_fields) == len(values):
            raise InputError(
                f"The dataset's metadata has no field '{column}', only "
                f"{listing(self._group_fields, 10)}. Set group_column to one of them."
            )
        if len(values) > 1:
            say_once(
                f"Each image's group is a vector of {len(values)} values, and images are in one "
                "group if all are equal. To use one value, set group_column to its place, from 0."
            )
        return values

    def _is_batch(self, parts: Example) -> bool:
        """Return whether the parts of an item hold several images, each with its label."""
        if isinstance(self._data, DataLoader) and self._data.batch_sampler is not None:
            return True
        label = as_lists(parts.label)
        is_list_of_images = isinstance(parts.image, list | tuple) and _holds_pixels(parts.image)
        has_several = is_list_of_images or getattr(parts.image, "ndim", None) == 4
        if label is None:
            return has_several
        return has_several and isinstance(label, list) and len(label) == len(parts.image)

    def _unbatched(self, batch: Example) -> Iterator[Example]:
        """Return the single examples of a batch."""
        labels = [None] * len(batch.image) if batch.label is None else self._by_image(batch.label)
        groups = [None] * len(labels) if batch.group is None else self._by_image(batch.group)
        if not len(batch.image) == len(labels) == len(groups):
            raise InputError(
                f"A batch has {len(batch.image)} images and {len(labels)} labels. Give each image "
                "one label, or one row of them."
            )
        return map(Example, batch.image, labels, groups)

    def _by_image(self, values: Any) -> Any:
        """Return a batch's labels or groups as a list with an entry for each image.

        torch's collation turns a list for each image into a tensor for each of its places, and
        that is undone here.
        """
        is_default = getattr(self._data, "collate_fn", None) is default_collate
        if is_default and isinstance(values, list) and torch.is_tensor(values[0]):
            values = torch.stack(values, 1)
        return as_lists(values)


def _bare_image(item: Any) -> Any:
    """Return the image or the batch that an item with no label holds, and None for any other."""
    if not isinstance(item, list | tuple):
        return item if _holds_pixels(item) else None
    if len(item) == 1:  # as a TensorDataset gives
        return item[0]
    return item if all(map(_holds_pixels, item)) else None


def _metadata_fields(data: Any) -> list[str]:
    """Return the names of the entries of each image's metadata vector, as WILDS declares them."""
    for dataset in wrapped_datasets(data):
        if fields := getattr(dataset, "metadata_fields", None):
            return list(fields)
    return []


def _chosen_key(
    item: Mapping[Any, Any], named: str | None, usual: list[str], fitting: list[Any], part: str
) -> Any:
    """Return the key that the user has `named`, a `usual` one, or the only `fitting` one.

    `part` is what the key should hold: "image" or "label".
    """
    wanted = [named] if named else usual
    for key in wanted:
        if key in item:
            return key
    if not named and len(fitting) == 1:
        say_once(f"Taking '{fitting[0]}' for the {part} of the dataset's items.")
        return fitting[0]
    setting = "path_column" if part == "image" else "label_column"
    raise InputError(
        f"The dataset gives a dict with the keys {listing(item, 10)}. Say which is the {part}, "
        f"with fs.open_images(data, {setting}=KEY)."
    )


def _holds_pixels(value: Any) -> bool:
    """Return whether `value` is a PIL image or an array of at least 3 axes, or a list of them."""
    if isinstance(value, list | tuple) and value:
        value = value[0]
    return isinstance(value, Image.Image) or getattr(value, "ndim", 0) >= 3


def _is_encoded(value: Any) -> bool:
    """Return whether `value` is the bytes of a file, or a list of such."""
    if isinstance(value, list) and value:
        value = value[0]
    return isinstance(value, bytes)


def as_lists(values: Any) -> Any:
    """Return a tensor or an array, of any library, as plain numbers and lists."""
    if isinstance(values, list | tuple):
        return list(map(as_lists, values))
    if hasattr(values, "tolist"):
        return values.tolist()
    with suppress(AttributeError):
        return values.__array__().tolist()
    return values
