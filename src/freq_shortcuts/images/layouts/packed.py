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
from freq_shortcuts.images.layouts.lists import table_layout
from freq_shortcuts.images.layouts.shards import (
    check_complete,
    named_range,
    shards_in,
    shards_with,
    splits_of,
)
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.packed_files import packed_files
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.tables import PARQUET, column_name, frame_table

_ROW = "row of the files"


def packed_file(place: Place) -> Layout | None:
    """One shard stands for its whole split, since shards are often sorted by class."""
    first = named_range(place.path)[0]
    if not (first.is_file() and _packed_column(first, place.options)):
        return None
    return _layout(place.path, shards_with(place.path), place.options)


def packed_folder(place: Place) -> Layout | None:
    """A downloaded repository. A file's name says its split, or else its folder's name does."""
    if not place.path.is_dir():
        return None
    shards = shards_in(place.path, lambda path: bool(_packed_column(path, place.options)))
    if not shards:
        return None
    return _layout(place.path, shards, place.options, splits_of(shards, place.path))


def _packed_column(path: Path, options: ImageOptions) -> str | None:
    """The column of the files' bytes, if there is one."""
    try:
        fields = pq.read_schema(path) if path.suffix.lower() in PARQUET else ()
    except (OSError, ValueError) as error:
        raise InputError(f"{path} can't be read as Parquet ({error}). Fetch it again.") from None
    found = [field.name for field in fields if _is_packed(field.type)]
    found = [name for name in found if options.path_column in (None, name)]
    return min(found, key=lambda name: name not in ("image", "img"), default=None)


def _is_packed(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary()) or (
        pa.types.is_struct(kind) and "bytes" in kind.names
    )


def _layout(
    source: Path, shards: list[Path], options: ImageOptions, splits: Sequence[str] = ()
) -> Layout:
    options.refuse(source, "image_root")
    check_complete(shards)
    for path in shards:
        _packed_column(path, options)  # which names a damaged shard
    counts = [pq.read_metadata(path).num_rows for path in shards]
    check_count(sum(counts), source)
    schema, column = pq.read_schema(shards[0]), str(_packed_column(shards[0], options))
    if odd := [path for path in shards if pq.read_schema(path).names != schema.names]:
        raise InputError(f"{odd[0]} has other columns than {shards[0]}. Keep them apart.")
    others = [field.name for field in schema if not _is_packed(field.type)]
    parts = (
        pd.DataFrame(pq.read_table(p, columns=others).to_pydict(), dtype=object) for p in shards
    )
    frame = pd.concat(parts, ignore_index=True).reindex(range(sum(counts)))
    about = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = about.get("info", {}).get("features", {})
    known = {name: names for name in others if (names := _class_names(features.get(name)))}
    for name, names in known.items():
        frame[name] = [_named(cell, names, source) for cell in frame[name]]
    if splits and "split" not in frame:
        frame["split"] = np.repeat(splits, counts)
    files = [file for path in shards for file in packed_files(path, column)]
    table = frame_table(source, frame.assign(**{_ROW: range(len(files))}))
    return table_layout(
        table,
        column_name(_ROW),
        lambda rows: {row: files[int(row)] for row in rows},
        options,
        {column_name(name): names for name, names in known.items()},
    )


def _class_names(feature: Any) -> list[str] | None:
    """Of a `ClassLabel`, or of a list of them."""
    if isinstance(feature, list):
        return _class_names(feature[0])
    if not isinstance(feature, dict):
        return None
    return (
        unique_names(feature["names"])
        if "names" in feature
        else _class_names(feature.get("feature"))
    )


def _named(cell: Any, names: list[str], source: Path) -> Any:
    """Hugging Face writes -1 for no label."""
    if isinstance(cell, list):
        return "NaN" if -1 in cell else [_named(item, names, source) for item in cell]
    if cell is None or cell < 0:
        return "NaN"
    if cell >= len(names):
        raise InputError(f"{source} has {len(names)} class names, and a label {cell}. Mend it.")
    return names[cell]
