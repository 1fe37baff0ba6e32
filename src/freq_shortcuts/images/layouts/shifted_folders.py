"""A folder of shifted images, of which any may have no label."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from freq_shortcuts.images.files import ImageFiles, labelled_files
from freq_shortcuts.images.folders import image_paths, path_text, subfolders
from freq_shortcuts.images.labelling import FEWEST_UNLABELLED, Classes, means_no_label
from freq_shortcuts.images.layouts.layout import Layout, Place
from freq_shortcuts.images.layouts.masks import companions
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.options import ShiftedOptions
from freq_shortcuts.images.splits import split_kind
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import say_once
from freq_shortcuts.utils.tables import normalise_name

FOLDER = "folder"  # the column that has each image's subfolder, such as its site or its week
Folders = tuple[str, ...]  # those between the given folder and an image


def shifted_folder(place: Place) -> Layout | None:
    """Return the layout of a folder that is not simply a folder for each class, or else None.

    An image has a label if it lies below a folder with the name of an audited class. Any other
    subfolder of the given one is a site or a period.
    """
    options = place.options
    if not isinstance(options, ShiftedOptions) or options.class_folders or not place.path.is_dir():
        return None
    paths = image_paths(place.path)
    if not paths:
        raise InputError(
            f"The folder '{place.path}' holds no images. Give shifted_images (--shifted-images) a "
            "folder of images from where the model will run. They need no labels."
        )
    check_count(len(paths), place.path)
    folders = [_folders_of(path, place.path) for path in paths]
    labels = [next((name for name in each if name in options.audited), None) for each in folders]
    if any(labels) and _is_for_another_reader(place, folders, labels):
        return None
    _check_no_class_is_misnamed(place.path, set(folders), options.audited)
    return Layout(lambda _: _files(place, paths, folders, labels))


def _folders_of(path: Path, root: Path) -> Folders:
    return tuple(path_text(Path(part)) for part in path.relative_to(root).parts[:-1])


def _above_the_class(folders: Folders, label: str | None) -> Folders:
    return folders[: folders.index(label)] if label else folders


def _is_for_another_reader(
    place: Place, folders: Sequence[Folders], labels: Sequence[str | None]
) -> bool:
    """Return whether these are labelled images in splits, or in one set of class folders."""
    if place.options.classes or any(map(split_kind, subfolders(place.path))):
        return True
    pairs = zip(folders, labels, strict=True)
    parents = {_above_the_class(each, label) for each, label in pairs if label}
    return len(parents) == 1 and labels.count(None) < FEWEST_UNLABELLED


def _check_no_class_is_misnamed(root: Path, folders: set[Folders], audited: Sequence[str]) -> None:
    """Refuse a folder that lies beside a class's, or is named nearly as one, and is none."""
    parents = {each[:n] for each in folders for n, name in enumerate(each) if name in audited}
    stems = set(map(_stem, audited))
    for each in sorted(folders):
        for depth, name in enumerate(each):
            if name in audited or means_no_label(name):
                break
            if each[:depth] in parents or _stem(name) in stems:
                raise InputError(
                    f"In '{root}', the folder '{name}' seems to be a class that the test images "
                    f"lack. Name it as they are named ({listing(audited, 3)}). If its images have "
                    "no labels, call it unlabelled."
                )


def _stem(name: str) -> str:
    """Return a name without its case, and without the s of a plural."""
    return normalise_name(name).removesuffix("s")


def _files(
    place: Place, paths: Sequence[Path], folders: Sequence[Folders], labels: Sequence[str | None]
) -> ImageFiles:
    """Return the files without any masks, with their subfolders as a column if they differ."""
    masks = companions(paths, place.path)
    rows = [row for row, path in enumerate(paths) if path not in masks]
    above = (_above_the_class(folders[row], labels[row]) for row in rows)
    parts = pd.DataFrame([name for name in each if not means_no_label(name)] for each in above)
    parts = parts.fillna("")
    columns = None
    if differing := [depth for depth in parts if parts[depth].nunique() > 1]:
        columns = pd.DataFrame({FOLDER: parts[differing[0]]})
        say_once(
            f"Taking the subfolders of {place.path} for sites or periods, since they are not "
            f"named after the classes: {listing(filter(None, columns[FOLDER].unique()))}."
        )
    classes = Classes([labels[row] for row in rows])
    return labelled_files(place.path, [paths[row] for row in rows], classes, place.options, columns)
