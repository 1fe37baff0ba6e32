"""Finding the files that a list names, wherever the download has put them."""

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


def located(texts: Iterable[str], root: Path, source: Path) -> dict[str, Path]:
    """The file for each of the `texts`, or where there is none, the path that it should have.

    A path starts at `root`. Failing that it may start in a folder below `root`, or, if none of
    them does either, with folders that are no longer there.
    """
    paths = {text: local(text) for text in texts}
    found = {text: file for text, path in paths.items() if (file := _as_written(path, root))}
    if missing := [text for text in paths if text not in found and not _parts(paths[text]).anchor]:
        found |= _below(root, missing)
    moved = {t: p for t, p in paths.items() if t not in found and (not found or _parts(p).anchor)}
    found |= _shortened(root, moved)
    absent = {t: p.replace("\\", "/") for t, p in paths.items() if t not in found}
    expected = {t: Path(t) if _parts(p).drive else root / p for t, p in absent.items()}
    if not found:
        first = next(iter(expected.values()))
        raise InputError(
            f"None of the files that {source} lists exists, such as {first}. "
            "Set image_root (--image-root) to the folder that holds them."
        )
    return found | expected


def _parts(text: str) -> PureWindowsPath:
    """It parts a path at either kind of slash."""
    return PureWindowsPath(text)


def _as_written(text: str, root: Path) -> Path | None:
    options = [root / Path(text).expanduser(), root / text.replace("\\", "/")]
    for option in options:
        for form in (str(option), *(unicodedata.normalize(f, str(option)) for f in ("NFC", "NFD"))):
            if Path(form).is_file():
                return Path(form)
    if options[1].suffix.lower() in EXTENSIONS:
        return None
    endings = (end for extension in sorted(EXTENSIONS) for end in (extension, extension.upper()))
    return _only(text, [file for end in endings if (file := Path(f"{options[1]}{end}")).is_file()])


def _only(text: str, files: list[Path]) -> Path | None:
    """Some downloads hold the same file twice."""
    if not all(filecmp.cmp(files[0], other, shallow=False) for other in files[1:]):
        raise InputError(
            f"'{text}' fits both {listing(files[:2])}. Give its folder and extension in the list, "
            "or set image_root (--image-root) to the right folder."
        )
    return files[0] if files else None


def _below(root: Path, texts: list[str]) -> dict[str, Path]:
    """The images whose paths end with the `texts`."""
    images = list(filter(is_image, files_below(root))) if root.is_dir() else []
    masks, by_name = companions(images, root), defaultdict(list)
    for file in images:
        for name in {file.name, file.stem} if file not in masks else ():
            by_name[to_nfc(name)].append(file)
    found = {}
    for text in texts:
        *folders, name = map(to_nfc, _parts(text).parts or [""])
        fitting = [
            file
            for file in by_name.get(name, ())
            if list(map(to_nfc, file.parts[-1 - len(folders) : -1])) == folders
        ]
        if only := _only(text, fitting):
            found[text] = only
    return found


def _shortened(root: Path, paths: dict[str, str]) -> dict[str, Path]:
    """Each path's longest end that lies in `root`."""
    found, first = dict[str, Path](), dict[Path, PureWindowsPath]()
    for text, written in ((text, _parts(path)) for text, path in paths.items()):
        ends = ("/".join(written.parts[n:]) for n in range(1, len(written.parts)))
        if file := next(filter(None, (_as_written(end, root) for end in ends)), None):
            if first.setdefault(file, written) != written:
                raise InputError(
                    f"Both '{first[file].as_posix()}' and '{text}' would be {file}. Set image_root "
                    "(--image-root) to the folder at which the paths start."
                )
            found[text] = file
    for text, file in list(found.items())[:1]:
        say_once(f"The listed paths start with folders that aren't there: '{text}' is {file}.")
    return found
