"""From what the user types to labelled images."""

import os
from pathlib import Path

from freq_shortcuts.images.files import ImageFiles, other_columns
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.labelling import tell_classes
from freq_shortcuts.images.layouts import arrays, lists, outer_folders, packed, tar_shards
from freq_shortcuts.images.layouts.class_folders import class_folders
from freq_shortcuts.images.layouts.layout import Layout, Place
from freq_shortcuts.images.layouts.shards import named_range
from freq_shortcuts.images.layouts.shifted_folders import shifted_folder
from freq_shortcuts.images.multi_label import with_one_label
from freq_shortcuts.images.options import ImageOptions, Purpose
from freq_shortcuts.images.splits import chosen_split
from freq_shortcuts.images.torch_data import torchvision_images
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.paths import local
from freq_shortcuts.utils.tables import column_name

Location = str | os.PathLike[str]
_TORCHVISION = "torchvision:"
READERS = (  # the first that knows a file or folder reads it
    lists.metadata_folder,
    packed.packed_folder,
    tar_shards.tar_folder,
    shifted_folder,
    outer_folders.split_folders,
    outer_folders.wrapping_folder,
    outer_folders.splits_in_classes,
    class_folders,
    arrays.stored_images,
    arrays.npz_file,
    packed.packed_file,
    tar_shards.tar_file,
    lists.listed_files,
)


def open_images(
    location: Location, options: ImageOptions | None = None, purpose: Purpose = "test"
) -> ImageSource:
    """Return the labelled images at `location`, whose kinds docs/inputs.md lists.

    `purpose` picks a split where `options` name none.
    """
    text = os.fspath(location)
    given = options or ImageOptions()
    if text.startswith(_TORCHVISION):
        return torchvision_images(text.removeprefix(_TORCHVISION), given, purpose)
    layout = _layout(text, given)
    split = chosen_split(text, layout.splits, given.split, purpose)
    return _read(text, layout, split)


def every_split(location: Location, options: ImageOptions) -> dict[str, ImageSource]:
    """Return the images of each split that has labels, by the split's name.

    If `options` pick a split, or there are none, the only entry has an empty name.
    """
    text = os.fspath(location)
    if options.split or text.startswith(_TORCHVISION):
        return {"": open_images(text, options)}
    layout = _layout(text, options)
    names = sorted(layout.splits) or [""]
    return {name: _read(text, layout, name or None) for name in names}


def further_images(
    location: Location, options: ImageOptions, purpose: Purpose = "test"
) -> ImageSource:
    """Return a second set of images, opened with the `options` of the first.

    Their `label` and `group_column` apply only if this set has several labels, or that column.
    """

    def opener(label: str | None) -> ImageSource:
        return open_images(
            location, options.changed({"label": label, "group_column": None}), purpose
        )

    images = with_one_label(opener, options.label)
    members = other_columns(images).get(column_name(options.group_column or ""))
    if members is None or not isinstance(images, ImageFiles):
        return images
    # A file with a blank in that column is a group of its own.
    return images.grouped([name or path for name, path in zip(members, images.paths, strict=True)])


def _layout(text: str, options: ImageOptions) -> Layout:
    """Return the layout of the file or folder that `text` names, which must exist."""
    path = Path(local(text)).expanduser()
    missing = [named for named in named_range(path) if not named.exists()]
    if missing:
        name = text if missing == [path] else missing[0]
        raise InputError(
            f"The image source '{name}' does not exist. Give a folder of class folders, a list of "
            "files and labels, Parquet files, tar shards, an .npz file, or torchvision:NAME."
        )
    return Place(path, options, READERS).layout()


def _read(text: str, layout: Layout, split: str | None) -> ImageSource:
    """Return the images of one `split` of the source `text`, and tell the user their classes."""
    images = layout.read(split)
    if not text.endswith(".safetensors"):  # which a pipeline has made
        where = f"the split '{split}' of {text}" if split else text
        tell_classes(where, images.labels, images.class_names)
    return images
