"""Parquet files that hold the image files themselves, as Hugging Face's datasets writes them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from freq_shortcuts.images.labelling import unique_names
from freq_shortcuts.images.layouts.layout import Layout, Place
from freq_shortcuts.images.layouts.shards import (
    check_complete,
    named_range,
    shards_in,
    shards_with,
    splits_of,
)
from freq_shortcuts.images.layouts.table_layout import NO_LABEL, class_name_at, table_layout
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.packed_files import packed_files
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.tables import PARQUET, column_name, frame_table

_ROW_COLUMN = "row of the files"  # it numbers the images, in place of a column of paths
_USUAL_IMAGE_COLUMNS = ("image", "img")


def packed_file(place: Place) -> Layout | None:
    """Return the layout of a Parquet file that holds images, or None for another place.

    One shard stands for its whole split, since shards are often sorted by class.
    """
    first = named_range(place.path)[0]
    if not (first.is_file() and _image_column(first, place.options)):
        return None
    return _layout(place.path, shards_with(place.path), place.options)


def packed_folder(place: Place) -> Layout | None:
    """Return the layout of a downloaded repository of Parquet shards, or None for another place.

    A file's name says its split, or else its folder's name does.
    """
    if not place.path.is_dir():
        return None
    shards = shards_in(place.path, lambda path: bool(_image_column(path, place.options)))
    if not shards:
        return None
    return _layout(place.path, shards, place.options, splits_of(shards, place.path))


def _image_column(path: Path, options: ImageOptions) -> str | None:
    """Return the column of the image files' bytes, or None. Refuse a damaged Parquet file."""
    if path.suffix.lower() not in PARQUET:
        return None
    try:
        schema = pq.read_schema(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} can't be read as Parquet ({error}). Fetch it again.") from None
    columns = [field.name for field in schema if _holds_bytes(field.type)]
    if options.path_column is not None:
        columns = [name for name in columns if name == options.path_column]
    usual_columns = [name for name in columns if name in _USUAL_IMAGE_COLUMNS]
    return next(iter(usual_columns or columns), None)


def _holds_bytes(column_type: pa.DataType) -> bool:
    """Return whether a column is binary, or is a struct with a field called `bytes`."""
    if column_type in (pa.binary(), pa.large_binary()):
        return True
    return pa.types.is_struct(column_type) and "bytes" in column_type.names


def _layout(
    source: Path, shards: list[Path], options: ImageOptions, splits: Sequence[str] = ()
) -> Layout:
    """Return the layout of Parquet `shards`, without reading their images.

    `source` is what the user gave. `splits` has the split of each shard, or is empty.
    """
    options.refuse(source, "image_root")
    check_complete(shards)
    for path in shards:
        _image_column(path, options)  # which names a damaged shard
    row_counts = [pq.read_metadata(path).num_rows for path in shards]
    check_count(sum(row_counts), source)
    schema = _common_schema(shards)
    image_column = str(_image_column(shards[0], options))
    other_columns = [field.name for field in schema if not _holds_bytes(field.type)]

    frame = _read_columns(shards, other_columns, sum(row_counts))
    declared_classes = _declared_classes(schema, other_columns)
    for column, names in declared_classes.items():
        frame[column] = [_with_class_names(cell, names, source) for cell in frame[column]]
    if splits and "split" not in frame:
        frame["split"] = np.repeat(splits, row_counts)

    files = [file for path in shards for file in packed_files(path, image_column)]
    table = frame_table(source, frame.assign(**{_ROW_COLUMN: range(len(files))}))
    return table_layout(
        table,
        column_name(_ROW_COLUMN),
        lambda rows: {row: files[int(row)] for row in rows},
        options,
        {column_name(column): names for column, names in declared_classes.items()},
    )


def _common_schema(shards: Sequence[Path]) -> pa.Schema:
    """Return the schema of the first shard. Refuse a shard with other columns."""
    schema = pq.read_schema(shards[0])
    if odd := [path for path in shards if pq.read_schema(path).names != schema.names]:
        raise InputError(f"{odd[0]} has other columns than {shards[0]}. Keep them apart.")
    return schema


def _read_columns(shards: Sequence[Path], columns: list[str], row_count: int) -> pd.DataFrame:
    """Return the `columns` of all the shards. There are `row_count` rows even with no columns."""
    tables = (pq.read_table(path, columns=columns) for path in shards)
    frames = (pd.DataFrame(table.to_pydict(), dtype=object) for table in tables)
    return pd.concat(frames, ignore_index=True).reindex(range(row_count))


def _declared_classes(schema: pa.Schema, columns: Sequence[str]) -> dict[str, list[str]]:
    """Return the class names that Hugging Face's metadata gives any of the `columns`."""
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = metadata.get("info", {}).get("features", {})
    declared = {column: _class_names(features.get(column)) for column in columns}
    return {column: names for column, names in declared.items() if names}


def _class_names(feature: Any) -> list[str] | None:
    """Return the names in a `ClassLabel`, or in a list of them. Other features have none."""
    if isinstance(feature, list):
        return _class_names(feature[0])
    if not isinstance(feature, dict):
        return None
    if "names" in feature:
        return unique_names(feature["names"])
    return _class_names(feature.get("feature"))


def _with_class_names(cell: Any, names: list[str], source: Path) -> Any:
    """Return the name for a class's number, or the names for a list of numbers.

    Hugging Face writes -1 for no label.
    """
    if cell is None:
        return NO_LABEL
    if not isinstance(cell, list):
        return class_name_at(cell, names, source, written=cell)
    if -1 in cell:
        return NO_LABEL
    return [_with_class_names(number, names, source) for number in cell]
