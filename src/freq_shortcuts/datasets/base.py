"""The bases of our datasets."""

import abc
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset

Metadata = dict[str, Any] | None


class StoredDataset(AbstractDataset[Any, Any]):
    """One file at `filepath`, or a folder at `path`. A run keeps what it has saved in memory."""

    def __init__(
        self, filepath: str | None = None, path: str | None = None, metadata: Metadata = None
    ) -> None:
        self.location, self.metadata = Path(filepath or path or ""), metadata
        self._held: Any = None

    @abc.abstractmethod
    def read(self) -> Any: ...

    def write(self, data: Any) -> None:
        data.save(self.location)

    def load(self) -> Any:
        return self.read() if self._held is None else self._held

    def save(self, data: Any) -> None:
        self.write(data)
        self._held = data

    def check_replaceable(self) -> None:
        """Refuse to go on if a write would replace a file in a folder that isn't ours."""

    def targets(self) -> list[Path]:
        """The files that a write would replace."""
        return [self.location]

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.location)}

    def _exists(self) -> bool:
        return self.location.exists()

    def _release(self) -> None:
        self._held = None


class GivenDataset(AbstractDataset[Any, Any]):
    """What the user may give at `source`. It is read once, and is None if there is none."""

    def __init__(self, source: Any = None, metadata: Metadata = None, **options: Any) -> None:
        self.source, self.metadata, self.options = source, metadata, options
        self._held: Any = None

    @abc.abstractmethod
    def read(self) -> Any: ...

    def load(self) -> Any:
        if self._held is None and self.source:
            self._held = self.read()
        return self._held

    def save(self, data: Any) -> None:
        raise NotImplementedError("A user's input is never written.")

    def _describe(self) -> dict[str, Any]:
        return {"source": self.source}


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
