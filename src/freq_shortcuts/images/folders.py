"""Walking the user's folders."""

import os
from collections.abc import Iterator
from pathlib import Path

from freq_shortcuts.images.decoding import EXTENSIONS, OTHER_PICTURES
from freq_shortcuts.images.dicom import is_dicom
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.folders import is_ours
from freq_shortcuts.utils.paths import local
from freq_shortcuts.utils.tables import to_nfc


def existing_folder(location: str | os.PathLike[str]) -> Path:
    """Return `location` as a local path, or raise an `InputError` if it isn't a folder."""
    path = Path(local(location)).expanduser()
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
    """Return the last part of a path as valid text. Names from old archives aren't UTF-8."""
    return to_nfc(os.fsencode(path.name).decode(errors="backslashreplace"))


def image_paths(folder: Path) -> list[Path]:
    """Return the images at any depth below `folder`, in order of name, leaving out hidden ones."""
    paths = list(files_below(folder))
    unread = [path for path in paths if path.suffix.lower() in OTHER_PICTURES]
    if unread:
        raise InputError(
            f"'{folder}' holds {len(unread)} pictures in a format that can't be read: "
            f"{listing((path.name for path in unread), 3)}. Convert them to PNG, or move them."
        )
    return list(filter(is_image, paths))


def is_image(path: Path) -> bool:
    return path.suffix.lower() in EXTENSIONS or is_dicom(path)


def files_in(folder: Path) -> list[Path]:
    """Return the visible files that lie in `folder` itself, sorted."""
    entries = os.scandir(folder)
    return sorted(Path(entry) for entry in entries if _visible(entry.name) and not entry.is_dir())


def files_below(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the visible files at any depth below `folder`, except in folders that we wrote.

    `above` are the folders that the walk came through, so that a link back up isn't followed.
    """
    resolved = folder.resolve()
    if resolved in above:
        return
    for entry in sorted(folder.iterdir(), key=path_text):
        if not _visible(entry.name):
            continue
        if not entry.is_dir():
            yield entry
        elif not is_ours(entry):
            yield from files_below(entry, (*above, resolved))


def subfolders(folder: Path) -> dict[str, Path]:
    """Return the visible folders in `folder` by name, in order, except those that we wrote."""
    entries = (Path(entry) for entry in os.scandir(folder) if entry.is_dir())
    by_name = {path_text(entry): entry for entry in entries if not is_ours(entry)}
    return {name: by_name[name] for name in sorted(by_name) if _visible(name)}
