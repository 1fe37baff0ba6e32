"""Replacing an earlier result in a folder without touching anything else in it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.storage import read_json, write_json

MANIFEST = "manifest.json"


def check_whole(folder: Path) -> None:
    if not (folder / MANIFEST).is_file() or not read_json(folder / MANIFEST, "manifest")["whole"]:
        raise InputError(f"'{folder}' holds no finished result. Check the path, or run it again.")


def result_files(folder: Path) -> list[Path]:
    """The files of the whole result in `folder`."""
    check_whole(folder)
    return [folder / name for name in read_json(folder / MANIFEST, "manifest")["files"]]


@contextmanager
def result_folder(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files replace the earlier result in `folder` if the block ends well.

    The manifest lists the files that are ours, and says whether they are a whole result. They are
    not only while the finished files are renamed into place.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"'{folder}' is a file. Give a folder for the result.")
    folder.mkdir(parents=True, exist_ok=True)
    manifest = folder / MANIFEST
    earlier = set(read_json(manifest, "manifest")["files"]) if manifest.exists() else set()
    earlier = {name for name in earlier if folder.resolve() in (folder / name).resolve().parents}
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
        scratch = Path(name)
        yield scratch
        files = {p.relative_to(scratch).as_posix() for p in scratch.rglob("*") if p.is_file()}
        if foreign := sorted(name for name in files - earlier if (folder / name).exists()):
            raise InputError(
                f"'{folder}' holds files that the result would overwrite: {listing(foreign)}. "
                "Move them, or choose another folder."
            )
        write_json(manifest, "manifest", {"whole": False, "files": sorted(files | earlier)})
        for name in earlier - files:
            (folder / name).unlink(missing_ok=True)
            with suppress(OSError):  # unless it holds something else
                (folder / name).parent.rmdir()
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(scratch / name, folder / name)
        write_json(manifest, "manifest", {"whole": True, "files": sorted(files)})
