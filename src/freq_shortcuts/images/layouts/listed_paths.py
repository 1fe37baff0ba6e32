"""Finding the files that a list names, wherever the download has put them.

Listed paths are parsed as `PureWindowsPath` on every system, since it parts a path at either kind
of slash.
"""

import filecmp
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from freq_shortcuts.images.decoding import EXTENSIONS
from freq_shortcuts.images.folders import files_below, is_image
from freq_shortcuts.images.layouts.masks import companions
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.paths import local
from freq_shortcuts.utils.progress import say_once
from freq_shortcuts.utils.tables import to_nfc


def locate_files(texts: Iterable[str], root: Path, source: Path) -> dict[str, Path]:
    """Return the file for each of the `texts`, or where there is none, the path it should have.

    A path starts at `root`. Failing that it may start in a folder below `root`, or, if none of
    them does either, with folders that are no longer there. An absolute path may always start so.
    If no file is found at all, the list `source` is refused.
    """
    paths = {text: local(text) for text in texts}
    files = {}
    for text, path in paths.items():
        if file := _file_as_written(path, root):
            files[text] = file

    relative = [text for text in paths if text not in files and not _is_anchored(paths[text])]
    if relative:
        files |= _search_below(root, relative)

    moved = {text: path for text, path in paths.items() if text not in files}
    if files:
        moved = {text: path for text, path in moved.items() if _is_anchored(path)}
    files |= _search_without_first_folders(root, moved)

    expected = {
        text: _expected_path(text, path, root) for text, path in paths.items() if text not in files
    }
    if not files:
        first = next(iter(expected.values()))
        raise InputError(
            f"None of the files that {source} lists exists, such as {first}. "
            "Set image_root (--image-root) to the folder that holds them."
        )
    return files | expected


def _is_anchored(path: str) -> bool:
    """Return whether the path starts with a drive or a slash."""
    return bool(PureWindowsPath(path).anchor)


def _expected_path(text: str, path: str, root: Path) -> Path:
    """Return where a missing file should be. `path` is the local form of the listed `text`."""
    with_slashes = path.replace("\\", "/")
    if PureWindowsPath(with_slashes).drive:
        return Path(text)
    return root / with_slashes


def _file_as_written(text: str, root: Path) -> Path | None:
    """Return the file that `text` names from `root`, or None if there is none.

    The text may have backslashes, be in another Unicode form, or lack the image's extension.
    """
    literal = root / Path(text).expanduser()
    with_slashes = root / text.replace("\\", "/")
    for candidate in (str(literal), str(with_slashes)):
        composed = unicodedata.normalize("NFC", candidate)
        decomposed = unicodedata.normalize("NFD", candidate)
        for spelling in (candidate, composed, decomposed):
            if Path(spelling).is_file():
                return Path(spelling)
    if with_slashes.suffix.lower() in EXTENSIONS:
        return None
    endings = [ending for lower in sorted(EXTENSIONS) for ending in (lower, lower.upper())]
    completed = [Path(f"{with_slashes}{ending}") for ending in endings]
    return _only_file(text, [file for file in completed if file.is_file()])


def _only_file(text: str, files: list[Path]) -> Path | None:
    """Return the first of the `files` that fit `text`, or None. Refuse files that differ.

    Equal files are accepted, since some downloads hold the same file twice.
    """
    if not all(filecmp.cmp(files[0], other, shallow=False) for other in files[1:]):
        raise InputError(
            f"'{text}' fits both {listing(files[:2])}. Give its folder and extension in the list, "
            "or set image_root (--image-root) to the right folder."
        )
    return files[0] if files else None


def _search_below(root: Path, texts: list[str]) -> dict[str, Path]:
    """Return, by text, the images below `root` whose paths end with the `texts`."""
    images_by_name = _images_by_name(root)
    files = {}
    for text in texts:
        parts = PureWindowsPath(text).parts or ("",)
        *folders, name = map(to_nfc, parts)
        fitting = [file for file in images_by_name.get(name, ()) if _lies_in(file, folders)]
        if only := _only_file(text, fitting):
            files[text] = only
    return files


def _images_by_name(root: Path) -> dict[str, list[Path]]:
    """Return the images below `root`, by name with and without extension. Masks are left out."""
    images = [file for file in files_below(root) if is_image(file)] if root.is_dir() else []
    masks = companions(images, root)
    by_name = defaultdict(list)
    for file in images:
        if file not in masks:
            for name in {file.name, file.stem}:
                by_name[to_nfc(name)].append(file)
    return by_name


def _lies_in(file: Path, folders: list[str]) -> bool:
    """Return whether the last folders in the path of `file` are the `folders`."""
    last_folders = file.parts[-1 - len(folders) : -1]
    return [to_nfc(folder) for folder in last_folders] == folders


def _search_without_first_folders(root: Path, paths: dict[str, str]) -> dict[str, Path]:
    """Return, by text, the file in `root` that the longest end of each of the `paths` names.

    Two different paths that would name one file are refused.
    """
    files: dict[str, Path] = {}
    first_path_to: dict[Path, PureWindowsPath] = {}
    for text, path in paths.items():
        written = PureWindowsPath(path)
        file = _file_of_longest_end(written, root)
        if file is None:
            continue
        earlier = first_path_to.setdefault(file, written)
        if earlier != written:
            raise InputError(
                f"Both '{earlier.as_posix()}' and '{text}' would be {file}. Set image_root "
                "(--image-root) to the folder at which the paths start."
            )
        files[text] = file
    if files:
        text, file = next(iter(files.items()))
        say_once(f"The listed paths start with folders that aren't there: '{text}' is {file}.")
    return files


def _file_of_longest_end(path: PureWindowsPath, root: Path) -> Path | None:
    """Return the first file found in `root` as the leading folders of `path` are dropped."""
    for dropped in range(1, len(path.parts)):
        if file := _file_as_written("/".join(path.parts[dropped:]), root):
            return file
    return None
