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
    """A name as text: those from old archives aren't UTF-8."""
    return to_nfc(os.fsencode(path.name).decode(errors="backslashreplace"))


def image_paths(folder: Path) -> list[Path]:
    """The images at any depth below `folder`, in order of name, leaving out hidden ones."""
    paths = list(files_below(folder))
    if unread := [path for path in paths if path.suffix.lower() in OTHER_PICTURES]:
        raise InputError(
            f"'{folder}' holds {len(unread)} pictures in a format that can't be read: "
            f"{listing((path.name for path in unread), 3)}. Convert them to PNG, or move them."
        )
    return list(filter(is_image, paths))


def is_image(path: Path) -> bool:
    return path.suffix.lower() in EXTENSIONS or is_dicom(path)


def files_in(folder: Path) -> list[Path]:
    """The visible files that lie in `folder` itself."""
    return sorted(Path(e) for e in os.scandir(folder) if _visible(e.name) and not e.is_dir())


def files_below(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up
        return
    for entry in sorted(folder.iterdir(), key=path_text):
        if not _visible(entry.name):
            continue
        if entry.is_dir():
            yield from () if is_ours(entry) else files_below(entry, (*above, real))
        else:
            yield entry


def subfolders(folder: Path) -> dict[str, Path]:
    """The visible folders in `folder`, by name, in order."""
    entries = (Path(entry) for entry in os.scandir(folder) if entry.is_dir())
    found = {path_text(entry): entry for entry in entries if not is_ours(entry)}
    return {name: found[name] for name in sorted(found) if _visible(name)}
