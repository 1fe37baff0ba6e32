"""The bases of our datasets."""

import abc
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from kedro.io import AbstractDataset, Version

from freq_shortcuts.datasets.previews import (
    NOT_STORED,
    ImagePreview,
    Metadata,
    NoPreview,
    TablePreview,
    image_preview,
    table_preview,
)
from freq_shortcuts.datasets.tables import as_table
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.paths import is_remote, local

_NOT_GIVEN = "This input was not given to the study."
_NO_RESULT = "This is only the place where an interrupted training keeps its progress."


def _local_path(location: str) -> Path:
    """Return the path that a catalog's entry gives, as it is or as a `file://` URL."""
    if is_remote(location):
        scheme = location.partition(":")[0]
        name = location.rpartition("/")[2]  # the rest may hold a password
        raise InputError(
            f"The catalog puts '{name}' at a {scheme}:// URL, but its type of dataset is stored "
            "only in local files. Give it a local path."
        )
    return Path(local(location))


class StoredDataset(AbstractDataset[Any, Any]):
    """This is the base of the datasets that are one file at `filepath`, or a folder at `path`.

    A subclass gives `read`, and perhaps `write`. A run keeps what it has saved in memory.
    kedro-viz shows what `table` returns.

    With `versioned: true`, each run's copy lies at `<path>/<version>/<name>`, as in Kedro's own
    datasets. Those can't be the base, since they require every save to write something.
    """

    # False where `read` gives something else than `write` took, which then isn't kept in memory.
    loads_what_it_saves: ClassVar[bool] = True

    def __init__(
        self,
        filepath: str | None = None,
        path: str | None = None,
        metadata: Metadata = None,
        version: Version | None = None,
    ) -> None:
        self.metadata = metadata
        self._path = _local_path(filepath or path or "")
        self._version = version
        self._saved = False
        self._cached: Any = None

    @property
    def location(self) -> Path:
        """Where the data is read from. From the start of a save, that is the `destination`."""
        return self._path_of(self.resolve_load_version())

    @property
    def destination(self) -> Path:
        """Where a save writes."""
        return self._path_of(self.resolve_save_version())

    def resolve_save_version(self) -> str | None:
        """Return this run's version, or None if the dataset isn't versioned."""
        return self._version.save if self._version else None

    def resolve_load_version(self) -> str | None:
        """Return the version that this run has saved, else the one asked for, else the latest."""
        if self._version is None or self._saved:
            return self.resolve_save_version()
        folders = self._path.glob("*")
        stored_versions = [folder.name for folder in folders if (folder / self._path.name).exists()]
        return self._version.load or max(stored_versions, default=self._version.save)

    @abc.abstractmethod
    def read(self) -> Any:
        """Return the data that is stored at `location`."""

    def write(self, data: Any) -> None:
        """Store the data at `location`, by default with its own method `save`."""
        data.save(self.location)

    def load(self) -> Any:
        """Return what this run has saved, or else what is stored."""
        return self.read() if self._cached is None else self._cached

    def save(self, data: Any) -> None:
        """Store the data, and keep it for the later nodes of this run."""
        self._saved = True
        self.write(data)
        if self.loads_what_it_saves:
            self._cached = data

    def preview(self) -> TablePreview:
        """Return the first rows of `table`, or the reason why there are none."""

        def stored_table() -> pd.DataFrame:
            self.check_stored()
            return self.table()

        return table_preview(stored_table, self.metadata)

    def table(self) -> pd.DataFrame:
        """Return the stored data as a table."""
        return as_table(self.load())

    def check_stored(self) -> None:
        """Raise `NoPreview` unless there is something to read."""
        if not self.exists():
            raise NoPreview(NOT_STORED)

    def check_replaceable(self) -> None:
        """Refuse to go on if a write would replace a file in a folder that isn't ours."""

    def targets(self) -> list[Path]:
        """Return the files that a write would replace."""
        return [self.destination]

    def _path_of(self, version: str | None) -> Path:
        """Return the path of one version in Kedro's layout, or for None, the plain path."""
        return self._path / version / self._path.name if version else self._path

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self._path)}

    def _exists(self) -> bool:
        return self.location.exists()

    def _release(self) -> None:
        self._cached = None


class PicturedDataset(StoredDataset):
    """This is the base of the stored datasets whose preview is a picture, and no table."""

    @abc.abstractmethod
    def picture(self) -> bytes:
        """Return a PNG file that shows the stored data."""

    def preview(self) -> ImagePreview:  # type: ignore[override]
        """Return the `picture`, or the reason why there is none."""

        def stored_picture() -> bytes:
            self.check_stored()
            return self.picture()

        return image_preview(stored_picture)


class OutdatedDataset(AbstractDataset[Any, Any]):
    """This stands for a `dataset` whose stored data is out of date, and says that it is missing.

    `--only-missing-outputs` then makes the data again.
    """

    def __init__(self, dataset: AbstractDataset[Any, Any]) -> None:
        self._dataset = dataset

    def load(self) -> Any:
        return self._dataset.load()

    def save(self, data: Any) -> None:
        self._dataset.save(data)

    def _describe(self) -> dict[str, Any]:
        return {"dataset": str(self._dataset)}

    def _exists(self) -> bool:
        return False

    def _release(self) -> None:
        self._dataset.release()


class GivenDataset(AbstractDataset[Any, Any]):
    """This is the base of the inputs that the user may give at `source`.

    The other keys of the catalog's entry are kept as `options`, for a subclass's `read`.
    """

    def __init__(self, source: Any = None, metadata: Metadata = None, **options: Any) -> None:
        self.source = source
        self.metadata = metadata
        self.options = options
        self._cached: Any = None

    @abc.abstractmethod
    def read(self) -> Any:
        """Return the input at `source`."""

    def load(self) -> Any:
        """Return the input, which is read only once, or None if the user gives none."""
        if self._cached is None and self.source:
            self._cached = self.read()
        return self._cached

    def save(self, data: Any) -> None:
        raise NotImplementedError("A user's input is never written.")

    def preview(self) -> TablePreview:
        """Return the first rows of `table`, or the reason why there are none."""
        make = self.table if self.source else pd.DataFrame
        return table_preview(make, self.metadata, _NOT_GIVEN)

    def table(self) -> pd.DataFrame:
        """Return a table about the input that the user has given."""
        return as_table(self.load())

    def _describe(self) -> dict[str, Any]:
        return {"source": self.source}


class ScratchDataset(AbstractDataset[Any, Any]):
    """This holds a value that never changes a result.

    That is either the `path` where a node keeps its progress, or a value that a hook saves.
    """

    def __init__(self, path: str | None = None, metadata: Metadata = None) -> None:
        self._value: Any = path and _local_path(path)
        self.metadata = metadata

    def load(self) -> Any:
        return self._value

    def save(self, data: Any) -> None:
        self._value = data

    def preview(self) -> TablePreview:
        """Return the reason why there is nothing to show, since the value is no result."""
        return table_preview(pd.DataFrame, self.metadata, _NO_RESULT)

    def _describe(self) -> dict[str, Any]:
        return {}
