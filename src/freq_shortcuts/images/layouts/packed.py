"""Parquet files that hold the image files themselves, as Hugging Face's datasets writes them."""

import json
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from freq_shortcuts.images.folders import files_in, subfolders
from freq_shortcuts.images.labelling import unique_names
from freq_shortcuts.images.layouts.layout import Layout, Place
from freq_shortcuts.images.layouts.lists import table_layout
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.packed_files import packed_files
from freq_shortcuts.images.splits import split_kind
from freq_shortcuts.utils.errors import AuditWarning, InputError, listing
from freq_shortcuts.utils.progress import say_once
from freq_shortcuts.utils.tables import PARQUET, column_name, frame_table

_SHARD = re.compile(r"(?P<split>.+?)-\d+-of-(?P<count>\d+)(-\w+)?")
_ROW = "row of the files"


def packed_file(place: Place) -> Layout | None:
    """One shard stands for its whole split, since shards are often sorted by class."""
    if not (place.path.is_file() and _packed_column(place.path, place.options)):
        return None
    shards = [place.path]
    if own := _SHARD.fullmatch(place.path.stem):
        others = ((_SHARD.fullmatch(path.stem), path) for path in files_in(place.path.parent))
        same = (path for m, path in others if m and m.group(1, 2) == own.group(1, 2))
        shards = [path for path in same if path.suffix == place.path.suffix]
    if len(shards) > 1:
        say_once(f"{place.path} is one of {len(shards)} shards, and all of them are read.")
    return _layout(place.path, shards, place.options)


def packed_folder(place: Place) -> Layout | None:
    """A downloaded repository. A file's name says its split, or else its folder's name does."""
    folders, shards = [place.path] * place.path.is_dir(), list[Path]()
    for _ in range(3):
        if shards := [p for f in folders for p in files_in(f) if _packed_column(p, place.options)]:
            break
        folders = [
            inner for f in folders if len(all_ := subfolders(f)) < 10 for inner in all_.values()
        ]
    if not shards:
        return None
    homes = {path.parent.parent if split_kind(path.parent.name) else path.parent for path in shards}
    if len(homes) > 1:
        raise InputError(f"'{place.path}' holds several sets: {listing(sorted(homes))}. Give one.")
    return _layout(place.path, shards, place.options, list(map(_split_of, shards)))


def _split_of(shard: Path) -> str:
    if named := _SHARD.fullmatch(shard.stem):
        return named["split"]
    return next(filter(None, map(split_kind, (shard.stem, shard.parent.name))), "")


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
    _check_complete(shards)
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
    if all(splits) and splits and "split" not in frame:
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


def _check_complete(shards: list[Path]) -> None:
    named = [m.group("split", "count") for path in shards if (m := _SHARD.fullmatch(path.stem))]
    for split, count in dict.fromkeys(named):
        if (found := named.count((split, count))) < int(count):
            message = (
                f"Only {found} of the {int(count)} shards of '{split}' are in {shards[0].parent}. "
                "Shards are often sorted by class, so check the classes that were found."
            )
            warnings.warn(message, AuditWarning, stacklevel=2)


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
