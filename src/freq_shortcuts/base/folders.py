"""Replacing an earlier result in a folder without touching anything else in it."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.fingerprints import fingerprint
from freq_shortcuts.base.storage import read_json, remove_abandoned, write_json

MANIFEST = "manifest.json"


def result_files(folder: Path) -> list[Path]:
    """The files of the whole result in `folder`."""
    if not (folder / MANIFEST).is_file() or not read_json(folder / MANIFEST, "manifest")["whole"]:
        raise InputError(f"'{folder}' holds no finished result. Check the path, or run it again.")
    return [folder / name for name in read_json(folder / MANIFEST, "manifest")["files"]]


def is_ours(folder: Path) -> bool:
    """Whether it holds a result, is a workspace, or is MLflow's folder in one."""
    if (folder / MANIFEST).is_file() and any(folder.glob("*.csv")):  # not images that we wrote
        return True
    beside_store = folder.name == "mlruns" and folder.with_name("mlflow.db").exists()
    return beside_store or (folder / ".freq_shortcuts").is_dir()


def lock_on(path: Path) -> filelock.BaseFileLock:
    """Among this machine's processes. It leaves no file in the user's folder."""
    name = f".freq_shortcuts-{fingerprint(str(path.resolve()))}"
    return filelock.FileLock(Path(tempfile.gettempdir()) / name, mode=0o666)


def _own_files(folder: Path) -> set[str]:
    manifest = folder / MANIFEST
    try:
        listed = read_json(manifest, "manifest")["files"] if manifest.exists() else []
    except InputError as error:
        raise InputError(f"{error} Or choose another folder for the result.") from None
    return {name for name in listed if folder.resolve() in (folder / name).resolve().parents}


def check_folder(folder: Path, purpose: str) -> None:
    """Refuse a path that can't be a folder, since it is a file or lies below one."""
    for path in (folder, *folder.parents):
        if path.exists() and not path.is_dir():
            raise InputError(f"'{path}' is a file. Give a folder for {purpose}.")


def check_free(folder: Path, files: Iterable[str]) -> None:
    """Make `folder`, and refuse it if a result with these `files` would harm it."""
    check_folder(folder, "the result")
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    if foreign := sorted(n for n in set(files) - _own_files(folder) if (folder / n).exists()):
        raise InputError(
            f"'{folder}' holds files that the result would overwrite: {listing(foreign)}. "
            "Move them, or choose another folder."
        )


@contextmanager
def result_folder(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files replace the earlier result in `folder` if the block ends well.

    The manifest lists the files that are ours, and says whether they are a whole result. They are
    not only while the finished files are renamed into place.
    """
    check_free(folder, ())
    remove_abandoned(folder.glob(".partial-*"))
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
        yield Path(name)
        with lock_on(folder):  # two runs may end in the same folder at once
            _swap(Path(name), folder)


def _swap(scratch: Path, folder: Path) -> None:
    files = {p.relative_to(scratch).as_posix() for p in scratch.rglob("*") if p.is_file()}
    check_free(folder, files)
    earlier, manifest = _own_files(folder), folder / MANIFEST
    write_json(manifest, "manifest", {"whole": False, "files": sorted(files | earlier)})
    for name in earlier - files:
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):  # unless it holds something else
            (folder / name).parent.rmdir()
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(scratch / name, folder / name)
    write_json(manifest, "manifest", {"whole": True, "files": sorted(files)})


def copy_result(source: Path, target: Path) -> None:
    with result_folder(target) as scratch:
        for file in result_files(source):
            copy = scratch / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
