"""Folders that hold a data set's splits, or only wrap it, as an unpacked archive does."""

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


def _folders(place: Place) -> dict[str, Path]:
    """Those that may be something other than classes."""
    return subfolders(place.path) if place.path.is_dir() and not place.options.class_folders else {}


def _wrapped(folder: Path) -> Path | None:
    """Its one folder, or `images` where the others hold only masks or no pictures."""
    inner = subfolders(folder)
    if len(inner) > 1 and any(name.lower() in IMAGE_FOLDERS for name in inner):
        inner = {n: f for n, f in inner.items() if not is_mask_folder(n) and _has_images(f)}
    return next(iter(inner.values())) if len(inner) == 1 else None


def _has_images(folder: Path) -> bool:
    return any(map(is_image, files_below(folder)))


def _has_labels(folder: Path) -> bool:
    if metadata_of(folder):
        return True
    inner = _wrapped(folder)
    return _has_labels(inner) if inner and not inner.is_symlink() else len(subfolders(folder)) > 1


def wrapping_folder(place: Place) -> Layout | None:
    """Such as `seg_train/seg_train/`, or Food-101's `images/` beside `meta/`."""
    inner = _wrapped(place.path) if _folders(place) else None
    if inner is None or not _has_labels(inner) or any(map(is_image, files_in(place.path))):
        return None
    return place.inside(inner).layout()


def split_folders(place: Place) -> Layout | None:
    """Such as `train/` and `seg_test/`, each of which holds labelled images in any layout."""
    folders = _folders(place)
    named = [name for name in folders if split_kind(name)]
    # A class may be called `train` or `test_tube` too, but its folder holds images, not classes.
    sure = [n for n in named if n.lower() in SPLIT_KINDS or 2 * len(named) > len(folders)]
    if not any(_has_labels(folders[n]) for n in folders.keys() & {*sure, place.options.split}):
        return None
    labelled = [name for name, folder in folders.items() if _has_labels(folder)]
    for name in sorted(folders.keys() - labelled):
        beside = [
            path for path in lists_in(place.path) if split_kind(path.stem) == split_kind(name)
        ]
        lists = listing(lists_in(folders[name]) + beside, 2)
        hint = f" To use it, give its list ({lists})." * bool(lists)
        say_once(f"Leaving out {folders[name]}, which has fewer than two class folders.{hint}")

    def read(split: str | None) -> ImageSource:
        inner = place.inside(folders[str(split)]).layout()
        return inner.read(next(iter(inner.splits), None))

    # Some archives hold a second copy of all the splits, in a folder beside them.
    copies = [n for n in labelled if n not in named and set(named) <= set(subfolders(folders[n]))]
    return Layout(read, [name for name in labelled if not named or name not in copies])


def splits_in_classes(place: Place) -> Layout | None:
    """Such as `cat/train/` and `cat/test/`."""
    inner = {name: subfolders(folder) for name, folder in _folders(place).items()}
    splits = {split for folders in inner.values() for split in folders}
    if (
        len(splits) < 2
        or not all(inner.values())
        or not all(s.lower() in SPLIT_KINDS for s in splits)
    ):
        return None
    return Layout(
        lambda split: files_by_class(place, {n: f[split] for n, f in inner.items() if split in f}),
        splits,
    )
