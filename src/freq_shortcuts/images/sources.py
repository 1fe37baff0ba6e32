"""From what the user types to labelled images."""

import os
from pathlib import Path

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.images.arrays import npz_images
from freq_shortcuts.images.decoding import EXTENSIONS
from freq_shortcuts.images.folders import class_folders
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.lists import listed_files
from freq_shortcuts.images.options import ImageOptions, Purpose
from freq_shortcuts.images.packed import packed_column, packed_images
from freq_shortcuts.images.torch_data import torchvision_images

_KINDS = "a folder of class folders, a CSV or Parquet list, an .npz file, or torchvision:NAME"


def every_split(location: str | os.PathLike[str], options: ImageOptions) -> dict[str, ImageSource]:
    """By name, each split of a folder or a list, unless `options` pick one."""
    first = open_images(location, options)
    names = () if options.split else getattr(first, "splits", ())
    return {name: open_images(location, options.changed({"split": name})) for name in names} or {
        "": first
    }


def open_images(
    location: str | os.PathLike[str], options: ImageOptions | None = None, purpose: Purpose = "test"
) -> ImageSource:
    """docs/inputs.md lists the kinds of `location`. `purpose` picks a split where none is named."""
    text, options = os.fspath(location), options or ImageOptions()
    path = Path(text).expanduser()
    suffix = path.suffix.lower()
    if text.startswith("torchvision:") or path.is_dir() or suffix == ".npz":
        options.refuse(text, "label")
    if text.startswith("torchvision:"):
        return torchvision_images(text.removeprefix("torchvision:"), options, purpose)
    if path.is_dir():
        return class_folders(path, options, purpose)
    if not path.exists():
        raise InputError(f"The image source '{location}' does not exist. Give {_KINDS}.")
    if suffix == ".safetensors":
        options.refuse(path, *ImageOptions.model_fields)
        return ImageSet.load(path)
    if suffix == ".npz":
        return npz_images(path, options, purpose)
    if suffix in EXTENSIONS | {".zip", ".tar", ".gz", ".npy", ".xls", ".xlsx"}:
        raise InputError(f"'{location}' is a {suffix} file. Give {_KINDS}.")
    if suffix in (".parquet", ".pq") and (column := packed_column(path, options)):
        options.refuse(text, "label")
        return packed_images(path, column, options, purpose)
    return listed_files(path, options, purpose)
