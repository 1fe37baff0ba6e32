"""The kinds of dataset that the planning of a run tells apart."""

import abc
from functools import cached_property
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError

Metadata = dict[str, Any] | None


class StoredDataset(AbstractDataset[Any, Any]):
    """A file or folder that a node writes."""

    def __init__(self, filepath: str, metadata: Metadata = None) -> None:
        self.path, self.metadata = Path(filepath), metadata

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}

    def _exists(self) -> bool:
        return self.path.exists()


class SuppliableDataset(AbstractDataset[Any, Any]):
    """An input that the user may supply in place of a node.

    If `supplied`, it is read from `source` and never written; with no `source` it is None.
    Otherwise a node makes it, and it is kept at `filepath`, or in memory if there is none.
    """

    def __init__(
        self,
        filepath: str | None = None,
        source: str | None = None,
        supplied: bool = False,
        metadata: Metadata = None,
    ) -> None:
        self.path = Path(filepath) if filepath else None
        self.source, self.supplied, self.metadata = source, supplied, metadata
        self._held: Any = None
        self._twin: SuppliableDataset | None = None

    @abc.abstractmethod
    def read(self, location: str) -> Any: ...

    def read_through(self, twin: "SuppliableDataset") -> None:
        """Take the source from `twin`, which reads the same one in the same way."""
        self._twin = twin

    @cached_property
    def _given(self) -> Any:
        if self._twin is not None:
            return self._twin._given
        return None if self.source is None else self.read(self.source)

    def source_fingerprint(self) -> str | None:
        return None if self._given is None else str(self._given.fingerprint())

    def load(self) -> Any:
        if self.supplied:
            return self._given
        return self.read(str(self.path)) if self.path else self._held

    def save(self, data: Any) -> None:
        if self.supplied:
            raise DatasetError(f"{self.source} is the user's own, and is never written.")
        if self.path:
            data.save(self.path)
        else:
            self._held = data

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self.source if self.supplied or not self.path else str(self.path)}

    def _exists(self) -> bool:
        return self.supplied or (self.path.exists() if self.path else self._held is not None)


class OptionalDataset(AbstractDataset[Any, Any]):
    """None, unless the same run has made it. It is made only from fresh inputs."""

    def __init__(self, metadata: Metadata = None) -> None:
        self.metadata = metadata
        self._held: Any = None

    def load(self) -> Any:
        return self._held

    def save(self, data: Any) -> None:
        self._held = data

    def _describe(self) -> dict[str, Any]:
        return {}


class ScratchDataset(OptionalDataset):
    """The path where a long node keeps its progress. What lies there never changes a result."""

    def __init__(self, path: str, metadata: Metadata = None) -> None:
        super().__init__(metadata)
        self._held = Path(path)

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self._held)}
