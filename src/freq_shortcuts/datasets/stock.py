"""Kedro's own datasets, with previews that say why they have nothing to show."""

import pandas as pd
from kedro.io import MemoryDataset
from kedro_datasets.json import JSONDataset
from kedro_datasets.pandas import ParquetDataset

from freq_shortcuts.datasets.previews import NOT_STORED, NoPreview, TablePreview, table_preview
from freq_shortcuts.datasets.tables import as_table


class TableDataset(ParquetDataset):
    """This stores a table as Parquet."""

    def preview(self, columns: list[str] | None = None) -> TablePreview:
        """Return the first rows, with only the `columns` of the entry's `preview_args`, if any."""
        return _stored_preview(self, columns)


class SettingsDataset(JSONDataset):
    """This stores named values as JSON."""

    def preview(self) -> TablePreview:
        return _stored_preview(self)


class InMemoryDataset(MemoryDataset):
    """This is never stored. Under `kedro viz` it stands for each `MemoryDataset` of the catalog."""

    def preview(self) -> TablePreview:
        return table_preview(self._refuse, self.metadata)

    def _refuse(self) -> pd.DataFrame:
        raise NoPreview("This dataset passes from node to node in memory, and is never stored.")


def _stored_preview(
    dataset: TableDataset | SettingsDataset, columns: list[str] | None = None
) -> TablePreview:
    """Return the first rows of what a `dataset` has stored, or why there are none."""

    def stored_table() -> pd.DataFrame:
        if not dataset.exists():
            raise NoPreview(NOT_STORED)
        table = as_table(dataset.load())
        return table.filter(columns) if columns else table

    return table_preview(stored_table, dataset.metadata)
