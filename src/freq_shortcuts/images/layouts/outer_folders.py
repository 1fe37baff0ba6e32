"""Folders that hold a data set's splits, or only wrap it, as an unpacked archive does."""

from collections.abc import Mapping
from pathlib import Path

from freq_shortcuts.images.folders import files_below, files_in, is_image, subfolders
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.layouts.class_folders import files_by_class
from freq_shortcuts.images.layouts.layout import Layout, Place
from freq_shortcuts.images.layouts.lists import metadata_of
from freq_shortcuts.images.layouts.masks import IMAGE_FOLDERS, is_mask_folder
from freq_shortcuts.images.layouts.not_classes import lists_in
from freq_shortcuts.images.splits import SPLIT_KINDS, split_kind
from freq_shortcuts.utils.errors import listing
from freq_shortcuts.utils.progress import say_once


def _candidate_folders(place: Place) -> dict[str, Path]:
    """Return the subfolders of `place`, or none if the user has said that they are the classes."""
    if not place.path.is_dir() or place.options.class_folders:
        return {}
    return subfolders(place.path)


def _wrapped_folder(folder: Path) -> Path | None:
    """Return the only subfolder of `folder`, or None if it has none or several.

    Beside a folder such as `images`, those that hold only masks or no pictures don't count.
    """
    inner = subfolders(folder)
    if len(inner) > 1 and any(name.lower() in IMAGE_FOLDERS for name in inner):
        inner = {
            name: path
            for name, path in inner.items()
            if not is_mask_folder(name) and _has_images(path)
        }
    return next(iter(inner.values())) if len(inner) == 1 else None


def _has_images(folder: Path) -> bool:
    return any(is_image(path) for path in files_below(folder))


def _has_labels(folder: Path) -> bool:
    """Return whether `folder`, or one that it wraps, has a metadata list or several subfolders."""
    if metadata_of(folder):
        return True
    inner = _wrapped_folder(folder)
    if inner and not inner.is_symlink():
        return _has_labels(inner)
    return len(subfolders(folder)) > 1


def wrapping_folder(place: Place) -> Layout | None:
    """Return the layout of the one folder that `place` wraps, or None if it wraps none.

    Examples are `seg_train/seg_train/`, and Food-101's `images/` beside `meta/`.
    """
    if not _candidate_folders(place):
        return None
    inner = _wrapped_folder(place.path)
    if inner is None or not _has_labels(inner):
        return None
    if any(is_image(path) for path in files_in(place.path)):
        return None
    return place.inside(inner).layout()


def split_folders(place: Place) -> Layout | None:
    """Return the layout of a folder that holds a folder for each split, or None for another place.

    Each split, such as `train/` or `seg_test/`, holds labelled images in any layout.
    """
    folders = _candidate_folders(place)
    if not _holds_splits(folders, place.options.split):
        return None
    labelled = [name for name, folder in folders.items() if _has_labels(folder)]
    for name in sorted(folders.keys() - labelled):
        _say_unlabelled(place, name, folders[name])

    def read(split: str | None) -> ImageSource:
        inner = place.inside(folders[str(split)]).layout()
        first_split = next(iter(inner.splits), None)
        return inner.read(first_split)

    split_names = {name for name in folders if split_kind(name)}
    splits = [name for name in labelled if not _is_second_copy(name, folders[name], split_names)]
    return Layout(read, splits)


def _holds_splits(folders: Mapping[str, Path], chosen_split: str | None) -> bool:
    """Return whether one of the `folders` has labels, and is named as a split or chosen as one.

    A class may be called `train` or `test_tube` too, but its folder holds images, not classes.
    A longer name, such as `seg_test`, counts only if most of the folders have such names.
    """
    names = [name for name in folders if split_kind(name)]
    if len(names) <= len(folders) / 2:
        names = [name for name in names if name.lower() in SPLIT_KINDS]
    candidates = folders.keys() & {*names, chosen_split}
    return any(_has_labels(folders[name]) for name in candidates)


def _say_unlabelled(place: Place, name: str, folder: Path) -> None:
    """Say that the split `name` in `folder` is left out, and name any lists that may label it."""
    beside = [path for path in lists_in(place.path) if split_kind(path.stem) == split_kind(name)]
    lists = listing(lists_in(folder) + beside, 2)
    hint = f" To use it, give its list ({lists})." if lists else ""
    say_once(f"Leaving out {folder}, which has fewer than two class folders.{hint}")


def _is_second_copy(name: str, folder: Path, split_names: set[str]) -> bool:
    """Return whether a folder beside the splits holds them all again, as in some archives."""
    if not split_names or name in split_names:
        return False
    return split_names <= set(subfolders(folder))


def splits_in_classes(place: Place) -> Layout | None:
    """Return the layout of class folders that hold the splits, or None for another place.

    An example is `cat/train/` beside `cat/test/`.
    """
    by_class = {name: subfolders(folder) for name, folder in _candidate_folders(place).items()}
    splits = {split for folders in by_class.values() for split in folders}
    every_class_has_folders = all(by_class.values())
    all_are_splits = all(split.lower() in SPLIT_KINDS for split in splits)
    if len(splits) < 2 or not every_class_has_folders or not all_are_splits:
        return None

    def read(split: str | None) -> ImageSource:
        folders = {name: inner[str(split)] for name, inner in by_class.items() if split in inner}
        return files_by_class(place, folders)

    return Layout(read, splits)
