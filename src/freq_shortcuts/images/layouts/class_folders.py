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
    if not place.path.is_dir():
        return None
    folders = subfolders(place.path)
    for name, folder in list(folders.items()) if not place.options.class_folders else ():
        if len(inner := subfolders(folder)) > 1 and inner.keys() <= folders.keys() - {name}:
            say_once(f"Leaving out {folders.pop(name)}, which holds the same classes again.")
    paths, splits = _official_splits(place, list(folders.values()))
    if not splits:
        return Layout(lambda _: files_by_class(place, folders))

    def read(split: str | None) -> ImageFiles:
        return files_by_class(place, folders, {paths[number] for number in splits[str(split)]})

    return Layout(read, splits)


def _official_splits(place: Place, folders: Sequence[Path]) -> tuple[list[Path], Splits]:
    """Return the images in the `folders` and their splits, where files nearby give any."""
    walked = [*place.above, place.path]
    if any(split_kind(folder.name) for folder in walked[1:]) or _is_a_split(walked[0]):
        return [], {}
    given = walked[0].absolute()
    homes = [given.parent, *walked] if given.name.lower() in IMAGE_FOLDERS else walked
    takes_all = place.options.split == ALL
    lists = [] if takes_all else split_lists(homes)
    if not (lists or takes_all):
        return [], {}
    paths = [path for folder in folders for path in files_below(folder) if is_image(path)]
    if takes_all:
        return paths, {ALL: list(range(len(paths)))}
    return paths, listed_splits([path.absolute().as_posix() for path in paths], lists)


def _is_a_split(folder: Path) -> bool:
    return folder.absolute().name.lower() in SPLIT_KINDS


def files_by_class(
    place: Place, folders: Mapping[str, Path], among: Collection[Path] | None = None
) -> ImageFiles:
    """`folders` has each class's folder, by its name. `among` are the images of one split."""
    root, options, lists = place.path, place.options, listing(not_classes.lists_beside(place), 3)
    if len(folders) < 2:
        held = "one class folder" if folders else "no class folders"
        raise InputError(
            f"'{root}' holds {held}. Put each class's images in a folder of its own, for at least "
            f"two classes, or give a list{f' ({lists})' * bool(lists)}."
        )
    if doubted := not options.class_folders:
        not_classes.check_names(place, folders)
    known, found, count = list(folders), {}, 0
    for name in label_images(root, Classes(known, known), options.class_names()).class_names:
        found[name] = image_paths(folders[name])
        check_count(count := count + len(found[name]), root)
    if empty := [name for name, paths in found.items() if not paths]:
        raise InputError(
            f"In '{root}', these class folders hold no images: {listing(empty)}. "
            "Fill or remove them."
        )
    masks = {mask for name, paths in found.items() for mask in companions(paths, folders[name])}
    found = {name: [path for path in paths if path not in masks] for name, paths in found.items()}
    if doubted:
        not_classes.check_contents(place, found)
    options.refuse(root, "path_column", "label_column", "image_root", "label")
    loose = list(filter(is_image, files_in(root)))
    for left, what in ((masks, "masks of other images"), (loose, "images in no class folder")):
        if left:
            say_once(f"Leaving out {len(left):,} {what}, such as {min(left)}.")
    if among is not None:
        found = {name: [path for path in paths if path in among] for name, paths in found.items()}
    paths = [path for paths in found.values() for path in paths]
    if options.group_column and not (options.group_column == "patient" and is_dicom(paths[0])):
        raise InputError(
            f"The folder '{root}' has no columns. For group_column, give a CSV list with the "
            f"columns path, label and {options.group_column}."
        )
    names = [name for name, paths in found.items() for _ in paths]
    return labelled_files(root, paths, Classes(names, known), options)
