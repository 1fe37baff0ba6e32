"""A folder for each class, with its images at any depth."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from freq_shortcuts.images.dicom import is_dicom
from freq_shortcuts.images.files import ImageFiles, labelled_files
from freq_shortcuts.images.folders import files_below, files_in, image_paths, is_image, subfolders
from freq_shortcuts.images.labelling import Classes, label_images
from freq_shortcuts.images.layouts import not_classes
from freq_shortcuts.images.layouts.layout import Layout, Place
from freq_shortcuts.images.layouts.masks import IMAGE_FOLDERS, companions
from freq_shortcuts.images.layouts.official_splits import Splits, listed_splits
from freq_shortcuts.images.layouts.split_files import split_lists
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.splits import ALL, SPLIT_KINDS, split_kind
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import say_once


def class_folders(place: Place) -> Layout | None:
    """Return the layout of a folder whose subfolders are the classes, or None for a file."""
    if not place.path.is_dir():
        return None
    folders = subfolders(place.path)
    if not place.options.class_folders:
        folders = _without_nested_copies(folders)
    paths, splits = _official_splits(place, list(folders.values()))
    if not splits:
        return Layout(lambda _: files_by_class(place, folders))

    def read(split: str | None) -> ImageFiles:
        in_split = {paths[number] for number in splits[str(split)]}
        return files_by_class(place, folders, in_split)

    return Layout(read, splits)


def _without_nested_copies(folders: Mapping[str, Path]) -> dict[str, Path]:
    """Return the `folders`, without any whose subfolders only repeat the names of the others."""
    kept = dict(folders)
    for name, folder in folders.items():
        inner = subfolders(folder)
        if len(inner) > 1 and inner.keys() <= kept.keys() - {name}:
            del kept[name]
            say_once(f"Leaving out {folder}, which holds the same classes again.")
    return kept


def _official_splits(place: Place, folders: Sequence[Path]) -> tuple[list[Path], Splits]:
    """Return the images in the `folders` and their splits, where files nearby give any."""
    if _is_inside_a_split(place):
        return [], {}
    if place.options.split == ALL:
        paths = _images_below(folders)
        return paths, {ALL: list(range(len(paths)))}
    searched = [*place.above, place.path]
    given_folder = searched[0].absolute()
    if given_folder.name.lower() in IMAGE_FOLDERS:  # the lists may lie beside `images/`
        searched.insert(0, given_folder.parent)
    lists = split_lists(searched)
    if not lists:
        return [], {}
    paths = _images_below(folders)
    return paths, listed_splits([path.absolute().as_posix() for path in paths], lists)


def _is_inside_a_split(place: Place) -> bool:
    """Return whether a folder on the way to the `place` is named after a split.

    The folder that the user gave needs exactly such a name. In the others, a word is enough.
    """
    given_folder, *inner_folders = [*place.above, place.path]
    if any(split_kind(folder.name) for folder in inner_folders):
        return True
    return given_folder.absolute().name.lower() in SPLIT_KINDS


def _images_below(folders: Sequence[Path]) -> list[Path]:
    return [path for folder in folders for path in files_below(folder) if is_image(path)]


def files_by_class(
    place: Place, folders: Mapping[str, Path], among: Collection[Path] | None = None
) -> ImageFiles:
    """Return the images in the class `folders`, each labelled with its folder's name.

    Unless the user has set `class_folders`, folders that don't look like classes are refused.

    Args:
        place: The folder that holds the classes.
        folders: Each class's folder, by the class's name.
        among: The images of one split. None takes all.
    """
    root = place.path
    options = place.options
    _check_two_classes(place, folders)
    if not options.class_folders:
        not_classes.check_names(place, folders)
    images = _images_of_chosen_classes(place, folders)
    masks = {mask for name, paths in images.items() for mask in companions(paths, folders[name])}
    for name, paths in images.items():
        images[name] = [path for path in paths if path not in masks]
    if not options.class_folders:
        not_classes.check_contents(place, images)
    options.refuse(root, "path_column", "label_column", "image_root", "label")

    loose_images = [path for path in files_in(root) if is_image(path)]
    _say_left_out(masks, "masks of other images")
    _say_left_out(loose_images, "images in no class folder")
    if among is not None:
        for name, paths in images.items():
            images[name] = [path for path in paths if path in among]

    all_paths = [path for paths in images.values() for path in paths]
    labels = [name for name, paths in images.items() for _ in paths]
    _check_group_column(place, all_paths)
    return labelled_files(root, all_paths, Classes(labels, list(folders)), options)


def _check_two_classes(place: Place, folders: Mapping[str, Path]) -> None:
    """Refuse fewer than two class folders, and name any lists nearby that may hold the labels."""
    if len(folders) >= 2:
        return
    lists = listing(not_classes.lists_beside(place), 3)
    held = "one class folder" if folders else "no class folders"
    examples = f" ({lists})" if lists else ""
    raise InputError(
        f"'{place.path}' holds {held}. Put each class's images in a folder of its own, for at "
        f"least two classes, or give a list{examples}."
    )


def _images_of_chosen_classes(place: Place, folders: Mapping[str, Path]) -> dict[str, list[Path]]:
    """Return the images of each class that the user chose, or of all. Refuse an empty class."""
    names = list(folders)
    chosen = label_images(place.path, Classes(names, names), place.options.class_names())
    images = {}
    count = 0
    for name in chosen.class_names:
        images[name] = image_paths(folders[name])
        count += len(images[name])
        check_count(count, place.path)
    if empty := [name for name, paths in images.items() if not paths]:
        raise InputError(
            f"In '{place.path}', these class folders hold no images: {listing(empty)}. "
            "Fill or remove them."
        )
    return images


def _say_left_out(paths: Collection[Path], description: str) -> None:
    if paths:
        say_once(f"Leaving out {len(paths):,} {description}, such as {min(paths)}.")


def _check_group_column(place: Place, paths: Sequence[Path]) -> None:
    """Refuse a `group_column`, since folders have no columns. Only DICOM files have `patient`."""
    column = place.options.group_column
    if not column or (column == "patient" and is_dicom(paths[0])):
        return
    raise InputError(
        f"The folder '{place.path}' has no columns. For group_column, give a CSV list with the "
        f"columns path, label and {column}."
    )
