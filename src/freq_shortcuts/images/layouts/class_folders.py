"""A folder for each class, with its images at any depth."""

from collections.abc import Mapping
from pathlib import Path

from freq_shortcuts.images.dicom import is_dicom
from freq_shortcuts.images.files import ImageFiles, labelled_files
from freq_shortcuts.images.folders import files_in, image_paths, is_image, subfolders
from freq_shortcuts.images.labelling import Classes, label_images
from freq_shortcuts.images.layouts import not_classes
from freq_shortcuts.images.layouts.layout import Layout, Place
from freq_shortcuts.images.layouts.masks import companions
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import say_once


def class_folders(place: Place) -> Layout | None:
    if not place.path.is_dir():
        return None
    folders = subfolders(place.path)
    for name, folder in list(folders.items()) if not place.options.class_folders else ():
        if len(inner := subfolders(folder)) > 1 and inner.keys() <= folders.keys() - {name}:
            say_once(f"Leaving out {folders.pop(name)}, which holds the same classes again.")
    return Layout(lambda _: files_by_class(place, folders))


def files_by_class(place: Place, folders: Mapping[str, Path]) -> ImageFiles:
    """`folders` has each class's folder, by its name."""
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
    paths = [path for paths in found.values() for path in paths]
    if options.group_column and not (options.group_column == "patient" and is_dicom(paths[0])):
        raise InputError(
            f"The folder '{root}' has no columns. For group_column, give a CSV list with the "
            f"columns path, label and {options.group_column}."
        )
    names = [name for name, paths in found.items() for _ in paths]
    return labelled_files(root, paths, Classes(names, known), options)
