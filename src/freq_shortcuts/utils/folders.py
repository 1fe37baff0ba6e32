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
_SCRATCH_PREFIX = ".partial-freq_shortcuts-"


def result_files(folder: Path) -> list[Path]:
    """Return the files of the result in `folder`, and refuse one that is missing or unfinished."""
    manifest = folder / MANIFEST
    if manifest.is_file():
        content = read_json(manifest, "manifest")
        if content["whole"]:
            return [folder / name for name in content["files"]]
    raise InputError(f"'{folder}' holds no finished result. Check the path, or run it again.")


def is_ours(folder: Path) -> bool:
    """Return whether the folder holds a result, is a workspace, or is MLflow's folder in one."""
    if (folder / MANIFEST).is_file() and any(folder.glob("*.csv")):  # not images that we wrote
        return True
    beside_store = folder.name == "mlruns" and folder.with_name("mlflow.db").exists()
    return beside_store or (folder / DATA_FOLDER).is_dir()


def lock_on(path: Path) -> filelock.BaseFileLock:
    """Return a lock on `path` among this machine's processes.

    It leaves no file in the user's folder.
    """
    name = f".freq_shortcuts-{fingerprint(str(path.resolve()))}"
    return filelock.FileLock(Path(tempfile.gettempdir()) / name, mode=0o666)


def stamp_of(path: Path) -> Path:
    """Return the hidden file that says what a pipeline made `path` from."""
    return path.with_name(f".{path.name}.stamp")


def listed_files(folder: Path) -> dict[str, str | None]:
    """Return the files that the manifest calls ours, each with the digest that it had, if it says.

    A name that leads out of the folder is ignored.
    """
    manifest = folder / MANIFEST
    if not manifest.exists():
        return {}
    try:
        content = read_json(manifest, "manifest")
    except InputError as error:
        raise InputError(f"{error} Or choose another folder for the result.") from None
    digests = content.get("digests", {})
    return {
        name: digests.get(name)
        for name in content["files"]
        if folder.resolve() in (folder / name).resolve().parents
    }


def _is_unchanged(path: Path, digest: str | None) -> bool:
    """Return whether a listed file is still as we wrote it. One that a user has changed is theirs.

    With no `digest` to compare, it is enough that the file exists.
    """
    return path.is_file() and digest in (None, file_fingerprint(path))


def _is_marked(path: Path) -> bool:
    """Return whether a stamp, or an unlisted file's own metadata, says that we wrote it."""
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
    nearest_existing = next(path for path in (folder, *folder.parents) if path.exists())
    tempfile.TemporaryFile(dir=nearest_existing).close()  # fails if we may not write there
    check_replaceable(folder, files, listed_files(folder))


def check_replaceable(
    folder: Path, files: Iterable[str], listed: Mapping[str, str | None] | None = None
) -> None:
    """Refuse to write the `files` in `folder` unless each is absent or ours.

    This is the check before every write. `listed` is what `listed_files` gives for the folder.
    """
    foreign = set()
    for name in files:
        path = folder / name
        for parent in Path(name).parents:
            if (folder / parent).is_file():  # where a folder is needed
                foreign.add(str(parent))
        ours = _is_unchanged(path, listed[name]) if listed and name in listed else _is_marked(path)
        if os.path.lexists(path) and not ours:
            foreign.add(name)
    if foreign:
        raise InputError(
            f"'{folder}' holds files that the result would overwrite: {listing(sorted(foreign))}. "
            "Move them, or choose another folder."
        )


@contextmanager
def result_folder(folder: Path) -> Iterator[Path]:
    """Give a scratch folder whose files replace the result in `folder` if the block ends well.

    The manifest lists the files that are ours, and says whether they are a whole result. It says
    that they aren't only while the finished files are renamed into place.
    """
    check_free(folder, ())
    folder.mkdir(parents=True, exist_ok=True)
    remove_abandoned(folder.glob(f"{_SCRATCH_PREFIX}*"))
    with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=folder) as name:
        yield Path(name)
        with lock_on(folder):  # two runs may end in the same folder at once
            _replace_result(Path(name), folder)


def _replace_result(scratch: Path, folder: Path) -> None:
    """Move the files of `scratch` into `folder`, and delete what is left of the earlier result."""
    files = {path.relative_to(scratch).as_posix() for path in scratch.rglob("*") if path.is_file()}
    check_free(folder, files)
    listed = listed_files(folder)
    earlier = {name for name, digest in listed.items() if _is_unchanged(folder / name, digest)}
    digests = {name: file_fingerprint(scratch / name) for name in sorted(files)}
    manifest = folder / MANIFEST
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
    """Copy the finished result in `source` to `target`, in place of any earlier one there."""
    with result_folder(target) as scratch:
        for file in result_files(source):
            copy = scratch / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
