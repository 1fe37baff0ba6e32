"""Image files that lie inside a Parquet file."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


@dataclass(frozen=True, order=True, slots=True)
class PackedFile:
    """An image file in a cell of a Parquet file, which opens as a `Path` does.

    The cell is in `column` of a `row`, which has the `place` in its row `group`.
    """

    path: Path
    row: int
    column: str
    group: int
    place: int

    def __str__(self) -> str:
        return f"{self.path}, row {self.row + 1}"

    def open(self, mode: str = "rb") -> io.BytesIO:
        """Return the file's bytes. The cell holds them, or a dict with their `bytes` or `path`."""
        changed = self.path.stat().st_mtime_ns
        cell = _cells(self.path, changed, self.column, self.group)[self.place].as_py()
        if not isinstance(cell, dict):
            return io.BytesIO(cell or b"")
        if cell["bytes"] is None and cell.get("path"):  # the file was left outside
            return io.BytesIO((self.path.parent / cell["path"]).read_bytes())
        return io.BytesIO(cell["bytes"] or b"")


@lru_cache(maxsize=4)
def _cells(path: Path, _changed: int, column: str, group: int) -> pa.ChunkedArray:
    """Return one column of a row group. `_changed`, the file's mtime, keeps the cache fresh."""
    with pq.ParquetFile(path) as file:
        return file.read_row_group(group, [column])[column]


def packed_files(path: Path, column: str) -> Iterator[PackedFile]:
    """Yield the file in each row of a `column`, without reading any of them."""
    metadata = pq.read_metadata(path)
    row = 0
    for group in range(metadata.num_row_groups):
        for place in range(metadata.row_group(group).num_rows):
            yield PackedFile(path, row, column, group, place)
            row += 1
