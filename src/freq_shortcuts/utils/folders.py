"""Replacing an earlier result without touching any file that isn't ours."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.fingerprints import file_fingerprint, fingerprint
from freq_shortcuts.utils.paths import DATA_FOLDER
from freq_shortcuts.utils.storage import read_json, remove_abandoned, stored_kind, write_json

MANIFEST = "manifest.json"
_SCRATCH = ".partial-freq_shortcuts-"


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
    return beside_store or (folder / DATA_FOLDER).is_dir()


def lock_on(path: Path) -> filelock.BaseFileLock:
    """Among this machine's processes. It leaves no file in the user's folder."""
    name = f".freq_shortcuts-{fingerprint(str(path.resolve()))}"
    return filelock.FileLock(Path(tempfile.gettempdir()) / name, mode=0o666)


def stamp_of(path: Path) -> Path:
    """The hidden file that says what a pipeline made `path` from."""
    return path.with_name(f".{path.name}.stamp")


def listed_files(folder: Path) -> dict[str, str | None]:
    """The files that the manifest calls ours, each with the digest that it had, if it says."""
    manifest = folder / MANIFEST
    try:
        about = read_json(manifest, "manifest") if manifest.exists() else {"files": []}
    except InputError as error:
        raise InputError(f"{error} Or choose another folder for the result.") from None
    inside = (n for n in about["files"] if folder.resolve() in (folder / n).resolve().parents)
    return {name: about.get("digests", {}).get(name) for name in inside}


def _is_ours(path: Path, digest: str | None) -> bool:
    """Of a listed file. One that a user has since changed is theirs."""
    return path.is_file() and digest in (None, file_fingerprint(path))


def _is_marked(path: Path) -> bool:
    """Of an unlisted file: whether a stamp, or its own metadata, says that we wrote it."""
    with suppress(InputError):
        return path.is_file() and bool(stored_kind(path) or read_json(stamp_of(path), "recipe"))
    return False


def check_folder(folder: Path, purpose: str) -> None:
    """Refuse a path that can't be a folder, since it is a file or lies below one."""
    for path in (folder, *folder.parents):
        if path.exists() and not path.is_dir():
            raise InputError(f"'{path}' is a file. Give a folder for {purpose}.")


def check_free(folder: Path, files: Iterable[str]) -> None:
    """Refuse `folder` if it can't be written, or if a result with these `files` would harm it."""
    check_folder(folder, "the result")
    tempfile.TemporaryFile(dir=next(filter(Path.exists, (folder, *folder.parents)))).close()
    check_replaceable(folder, files, listed_files(folder))


def check_replaceable(
    folder: Path, files: Iterable[str], listed: Mapping[str, str | None] | None = None
) -> None:
    """The check before every write: each of the `files` must be absent, or ours."""
    foreign = set()
    for name in files:
        path = folder / name
        foreign |= {str(p) for p in Path(name).parents if (folder / p).is_file()}
        ours = _is_ours(path, listed[name]) if listed and name in listed else _is_marked(path)
        foreign |= {name} if os.path.lexists(path) and not ours else set()
    if foreign:
        raise InputError(
            f"'{folder}' holds files that the result would overwrite: {listing(sorted(foreign))}. "
            "Move them, or choose another folder."
        )


@contextmanager
def result_folder(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files replace the earlier result in `folder` if the block ends well.

    The manifest lists the files that are ours, and says whether they are a whole result. They are
    not only while the finished files are renamed into place.
    """
    check_free(folder, ())
    folder.mkdir(parents=True, exist_ok=True)
    remove_abandoned(folder.glob(f"{_SCRATCH}*"))
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder) as name:
        yield Path(name)
        with lock_on(folder):  # two runs may end in the same folder at once
            _swap(Path(name), folder)


def _swap(scratch: Path, folder: Path) -> None:
    files = {p.relative_to(scratch).as_posix() for p in scratch.rglob("*") if p.is_file()}
    check_free(folder, files)
    earlier = {n for n, digest in listed_files(folder).items() if _is_ours(folder / n, digest)}
    digests, manifest = {n: file_fingerprint(scratch / n) for n in sorted(files)}, folder / MANIFEST
    write_json(manifest, "manifest", {"whole": False, "files": sorted(files | earlier)})
    for name in earlier - files:
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):  # unless it holds something else
            (folder / name).parent.rmdir()
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(scratch / name, folder / name)
    write_json(manifest, "manifest", {"whole": True, "files": sorted(files), "digests": digests})


def copy_result(source: Path, target: Path) -> None:
    with result_folder(target) as scratch:
        for file in result_files(source):
            copy = scratch / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
