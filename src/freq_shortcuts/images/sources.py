"""From what the user types to labelled images."""

import os
from pathlib import Path

from freq_shortcuts.images.files import ImageFiles, other_columns
from freq_shortcuts.images.flags import SeveralLabels
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.labelling import tell_classes
from freq_shortcuts.images.layouts import arrays, lists, outer_folders, packed, tar_shards
from freq_shortcuts.images.layouts.class_folders import class_folders
from freq_shortcuts.images.layouts.layout import Layout, Place
from freq_shortcuts.images.layouts.shards import named_range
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
    """docs/inputs.md lists the kinds of `location`. `purpose` picks a split where none is named."""
    text, given = os.fspath(location), options or ImageOptions()
    if text.startswith(_TORCHVISION):
        return torchvision_images(text.removeprefix(_TORCHVISION), given, purpose)
    try:
        layout = _layout(text, given)
        return _read(text, layout, chosen_split(text, layout.splits, given.split, purpose))
    except SeveralLabels as problem:
        problem.opened = lambda label: open_images(text, given.changed({"label": label}), purpose)
        raise


def every_split(location: Location, options: ImageOptions) -> dict[str, ImageSource]:
    """By name, each split that has labels, unless `options` pick one."""
    text = os.fspath(location)
    if options.split or text.startswith(_TORCHVISION):
        return {"": open_images(text, options)}
    layout = _layout(text, options)
    return {name: _read(text, layout, name or None) for name in sorted(layout.splits) or [""]}


def further_images(
    location: Location, options: ImageOptions, purpose: Purpose = "test"
) -> ImageSource:
    """A second set, to which the first one's `label` and `group_column` apply if it has them."""
    try:
        images = open_images(
            location, options.changed({"label": None, "group_column": None}), purpose
        )
    except SeveralLabels as problem:
        if not (options.label and problem.opened):
            raise
        images = problem.opened(options.label)
    members = other_columns(images).get(column_name(options.group_column or ""))
    if members is None or not isinstance(images, ImageFiles):
        return images
    return images.grouped([name or path for name, path in zip(members, images.paths, strict=True)])


def _layout(text: str, options: ImageOptions) -> Layout:
    path = Path(local(text)).expanduser()
    if missing := [each for each in named_range(path) if not each.exists()]:
        name = text if missing == [path] else missing[0]
        raise InputError(
            f"The image source '{name}' does not exist. Give a folder of class folders, a list of "
            "files and labels, Parquet files, tar shards, an .npz file, or torchvision:NAME."
        )
    return Place(path, options, READERS).layout()


def _read(text: str, layout: Layout, split: str | None) -> ImageSource:
    images = layout.read(split)
    if not text.endswith(".safetensors"):  # which a pipeline has made
        where = f"the split '{split}' of {text}" if split else text
        tell_classes(where, images.labels, images.class_names)
    return images
