"""Folders of class folders, with or without splits above them."""

import os
from collections.abc import Iterator
from pathlib import Path

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.folders import is_ours
from freq_shortcuts.base.tables import composed
from freq_shortcuts.images.decoding import EXTENSIONS, OTHER_PICTURES
from freq_shortcuts.images.dicom import is_dicom
from freq_shortcuts.images.files import ImageFiles, labelled_files
from freq_shortcuts.images.labelling import label_images
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.options import SPLIT_KINDS, ImageOptions, Purpose


def existing_folder(location: str | os.PathLike[str]) -> Path:
    path = Path(location).expanduser()
    if not path.is_dir():
        fault = "is not a folder" if path.exists() else "does not exist"
        raise InputError(
            f"The image folder '{location}' {fault}. Give a folder that holds one folder of "
            "images for each class."
        )
    return path


def _visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "__pycache__")


def path_text(path: Path) -> str:
    """A name as text: those from old archives aren't UTF-8."""
    return composed(os.fsencode(path.name).decode(errors="backslashreplace"))


def image_paths(folder: Path) -> list[Path]:
    """The images at any depth below `folder`, in order of name, leaving out hidden ones."""
    paths = list(_files(folder, ()))
    if unread := [path for path in paths if path.suffix.lower() in OTHER_PICTURES]:
        raise InputError(
            f"'{folder}' holds {len(unread)} pictures in a format that can't be read: "
            f"{listing((path.name for path in unread), 3)}. Convert them to PNG, or move them."
        )
    return [path for path in paths if path.suffix.lower() in EXTENSIONS or is_dicom(path)]


def _files(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up
        return
    for entry in sorted(folder.iterdir(), key=path_text):
        if not _visible(entry.name):
            continue
        if entry.is_dir():
            yield from () if is_ours(entry) else _files(entry, (*above, real))
        else:
            yield entry


def subfolders(folder: Path) -> dict[str, Path]:
    """The visible folders in `folder`, by name, in order."""
    found = {
        path_text(entry): entry
        for entry in folder.iterdir()
        if entry.is_dir() and not is_ours(entry)
    }
    return {name: found[name] for name in sorted(found) if _visible(name)}


def class_folders(root: Path, options: ImageOptions, purpose: Purpose) -> ImageFiles:
    options.refuse(root, "path_column", "label_column", "image_root")
    folders = subfolders(root)
    # A class may be called `train` too, but its folder holds images and not folders.
    nested = [name for name, folder in folders.items() if name.lower() in SPLIT_KINDS]
    has_splits = any(subfolders(folders[name]) for name in nested)
    splits = []
    if has_splits or (options.split in folders and purpose == "test"):
        splits = [name for name, folder in folders.items() if subfolders(folder)]
        root = folders.get(options.chosen_split(root, splits, purpose) or "", root)
        folders = subfolders(root)
    else:
        options.chosen_split(root, (), purpose)
    if len(folders) < 2:
        raise InputError(
            f"'{root}' holds {len(folders)} class folders. Put each class's images in a folder "
            "of its own, for at least two classes."
        )
    chosen = label_images(root, list(folders), options.class_names(), known=list(folders))
    found, count = {}, 0
    for name in chosen.class_names:
        found[name] = image_paths(folders[name])
        check_count(count := count + len(found[name]), root)
    if empty := [name for name, paths in found.items() if not paths]:
        raise InputError(
            f"In '{root}', these class folders hold no images: {listing(empty)}. "
            "Fill or remove them."
        )
    names = [name for name, paths in found.items() for _ in paths]
    paths = [path for paths in found.values() for path in paths]
    labelling = label_images(root, names, known=list(folders))
    if options.group_column and not (options.group_column == "patient" and is_dicom(paths[0])):
        raise InputError(
            f"The folder '{root}' has no columns. For group_column, give a CSV list with the "
            f"columns path, label and {options.group_column}."
        )
    return labelled_files(root, paths, labelling, options.skip_unreadable, splits)
