"""Where the catalog puts a dataset, and the stamp that lies beside it."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self

import fsspec  # type: ignore[import-untyped]
from kedro.io.core import get_protocol_and_path

from freq_shortcuts.utils.folders import stamp_of
from freq_shortcuts.utils.paths import is_remote, local
from freq_shortcuts.utils.storage import read_json, write_json

Recipe = dict[str, str | None]  # a fingerprint of each thing that a dataset was made from
_FOR_OPEN = ("open_args_load", "open_args_save")  # these `fs_args` aren't the file system's own


@dataclass(frozen=True)
class Place:
    """A place is the file or folder of a dataset.

    With a `remote` file system, `path` is a path within that one. If the place is `versioned`, it
    is a folder that holds a copy for each version.
    """

    path: PurePosixPath
    is_file: bool
    versioned: bool
    remote: fsspec.AbstractFileSystem | None = None

    @classmethod
    def of(cls, entry: dict[str, Any]) -> Self | None:
        """Return the place that an entry of the catalog names, if it names one."""
        location = entry.get("filepath") or entry.get("path")
        if not location:
            return None
        remote = None
        if is_remote(location):
            protocol, path = get_protocol_and_path(location)
            remote = fsspec.filesystem(protocol, **_file_system_options(entry))
        else:
            path = Path(local(location)).as_posix()
        return cls(
            PurePosixPath(path),
            is_file="filepath" in entry,
            versioned=bool(entry.get("versioned")),
            remote=remote,
        )

    @property
    def local_path(self) -> Path | None:
        """The path on this machine, unless it is remote."""
        return None if self.remote else Path(self.path)

    def of_version(self, version: str) -> Self:
        """Return the place of one version, in Kedro's layout."""
        return replace(self, path=self.path / version / self.path.name, versioned=False)

    def exists(self) -> bool:
        """Return whether anything is stored there."""
        return self.remote.exists(str(self.path)) if self.remote else Path(self.path).exists()

    def read_stamp(self) -> Recipe:
        """Return what the data was made from. It is empty unless a run has finished making it."""
        stamp = stamp_of(Path(self.path))
        if not self.remote:
            return read_json(stamp, "recipe")["recipe"] if stamp.exists() else {}
        if not self.remote.exists(stamp.as_posix()):
            return {}
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder) / stamp.name
            copy.write_bytes(self.remote.cat_file(stamp.as_posix()))
            return read_json(copy, "recipe")["recipe"]

    def write_stamp(self, recipe: Recipe) -> None:
        """Store what the data is made from, in the same file system as the data."""
        stamp = stamp_of(Path(self.path))
        if not self.remote:
            write_json(stamp, "recipe", {"recipe": recipe})
            return
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder) / stamp.name
            write_json(copy, "recipe", {"recipe": recipe})
            self.remote.makedirs(stamp.parent.as_posix(), exist_ok=True)
            self.remote.pipe_file(stamp.as_posix(), copy.read_bytes())


def _file_system_options(entry: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments for fsspec in an entry of the catalog: credentials and `fs_args`."""
    credentials = entry.get("credentials") or {}
    fs_args = entry.get("fs_args") or {}
    return credentials | {key: value for key, value in fs_args.items() if key not in _FOR_OPEN}
