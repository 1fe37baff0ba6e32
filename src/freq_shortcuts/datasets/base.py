"""A dataset that knows what it was made from."""

import abc
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.fingerprints import file_fingerprint, fingerprint
from freq_shortcuts.base.folders import check_replaceable, result_files, stamp_of
from freq_shortcuts.base.storage import read_json, write_json

Metadata = dict[str, Any] | None
Recipe = dict[str, str | None]  # a fingerprint of each thing that a dataset is made from
KEPT, NOTHING = object(), object()  # what a node gives for an output that stays, and for None


class StoredDataset(AbstractDataset[Any, Any]):
    """A file or folder that a node writes, with a hidden stamp beside it.

    The stamp has fingerprints of the content, and of the `recipe` that the hooks set.

    Args:
        supplied: the node is skipped, and the data is read from the user's `source`, or is None.
        optional: a run that doesn't make it takes it only if it is fresh, and else None.
    """

    reusable = True  # whether a fresh one spares its node
    exact = False  # whether reading gives just what was saved, which a run can then keep in memory

    def __init__(
        self,
        filepath: str | None = None,
        source: str | None = None,
        supplied: bool = False,
        optional: bool = False,
        metadata: Metadata = None,
    ) -> None:
        self.filepath, self.metadata = Path(filepath or ""), metadata
        self.source, self.supplied, self.optional = source, supplied or not filepath, optional
        self.recipe: Recipe | None = None  # None outside a run
        self.stale = False
        self.held: Any = None

    @abc.abstractmethod
    def read(self, location: Any) -> Any: ...

    def write(self, data: Any) -> None:
        data.save(self.filepath)

    def load(self) -> Any:
        if self.held is not None or (self.supplied and self.source is None):
            return self.held
        data = self.read(self.source if self.supplied else self.filepath)
        if self.supplied or self.recipe is not None:
            self.held = data
        return data

    def save(self, data: Any) -> None:
        if data is KEPT:
            return
        if self.supplied:
            raise InputError(f"{self.source} is the user's own, and is never written.")
        self.check_replaceable()
        if not self._stamp.exists():  # first, so that a killed run leaves no file without one
            write_json(self._stamp, "recipe", {"content": None, "recipe": {}})
        self.write(data := None if data is NOTHING else data)
        self.held = data if self.exact and self.recipe is not None else None
        vars(self).pop("content", None)
        write_json(self._stamp, "recipe", {"content": self.content, "recipe": self.recipe or {}})

    def check_replaceable(self) -> None:
        """Refuse to go on if a write would replace a file that isn't ours."""
        if not self.filepath.is_dir():  # a result's folder has a manifest, which its write checks
            check_replaceable(self.filepath.parent, [self.filepath.name])

    def targets(self) -> list[Path]:
        """The files that a write would replace."""
        return [self.filepath]

    @cached_property
    def content(self) -> str | None:
        """Its fingerprint."""
        if self.supplied:
            return None if self.source is None else fingerprint(self.load())
        with suppress(OSError, InputError):
            files = result_files(self.filepath) if self.filepath.is_dir() else [self.filepath]
            return fingerprint([file_fingerprint(file) for file in files])
        return None

    def fault(self, recipe: Recipe) -> str | None:
        """Why what is stored isn't what `recipe` gives. None if it is."""
        try:
            stamp = read_json(self._stamp, "recipe")
        except InputError:
            return "no run with these inputs has stored it"
        if stamp["content"] is None and not stamp["recipe"]:
            return "no run with these inputs has stored it"
        changed = [key for key in recipe if stamp["recipe"].get(key, "") != recipe[key]]
        if changed or stamp["content"] != self.content:
            return f"{changed[0] if changed else self.filepath} has changed"
        return None

    @property
    def _stamp(self) -> Path:
        return stamp_of(self.filepath)

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self.source if self.supplied else str(self.filepath)}

    def _exists(self) -> bool:
        return self.supplied or (self._stamp.exists() and self.filepath.exists() and not self.stale)

    def _release(self) -> None:
        self.held = self.held if self.supplied else None


class ScratchDataset(AbstractDataset[Any, Any]):
    """What never changes a result: the `path` of a node's progress, or a hook's value."""

    def __init__(self, path: str | None = None, metadata: Metadata = None) -> None:
        self._value: Any = path and Path(path)
        self.metadata = metadata

    def load(self) -> Any:
        return self._value

    def save(self, data: Any) -> None:
        self._value = data

    def _describe(self) -> dict[str, Any]:
        return {}
