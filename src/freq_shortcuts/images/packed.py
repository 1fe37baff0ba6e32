"""A Parquet file that holds the image files themselves, as Hugging Face's datasets writes it."""

import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.fingerprints import file_fingerprint
from freq_shortcuts.base.tables import composed
from freq_shortcuts.images.decoding import DECODING_ERRORS, read_picture
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.labelling import label_images
from freq_shortcuts.images.lists import LABELS
from freq_shortcuts.images.one_hot import flagged_classes, is_flags
from freq_shortcuts.images.options import ImageOptions, Purpose


def packed_column(path: Path, options: ImageOptions) -> str | None:
    """The column of the files' bytes, if there is one."""
    try:
        fields = pq.read_schema(path)
    except (OSError, ValueError):
        return None  # the reader of lists says what is wrong with it
    for field in fields:
        record = pa.types.is_struct(field.type) and "bytes" in field.type.names
        packed = record or field.type in (pa.binary(), pa.large_binary())
        if packed and options.path_column in (None, field.name):
            return str(field.name)
    return None


def packed_images(
    path: Path, column: str, options: ImageOptions, purpose: Purpose
) -> IndexedImages:
    options.refuse(path, "image_root", "skip_unreadable")
    table = pq.read_table(path, memory_map=True)
    offered = table["split"].to_pylist() if "split" in table.column_names else []
    if split := options.chosen_split(path, set(offered), purpose):
        table = table.filter(pa.array([name == split for name in offered]))

    def cells(wanted: list[str], setting: str) -> tuple[str, list]:
        name = next((name for name in wanted if name in table.column_names), None)
        if name is None or table[name].null_count:
            raise InputError(
                f"{path} has no filled column '{name or wanted[0]}', among "
                f"{listing(table.column_names, 10)}. Check {setting}."
            )
        return name, table[name].to_pylist()

    name, labels = cells([options.label_column] if options.label_column else LABELS, "label_column")
    labels = flagged_classes(labels, path) if is_flags(labels) else labels
    about = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    known = about.get("info", {}).get("features", {}).get(name, {}).get("names")
    if known and not set(labels) <= set(range(len(known))):
        raise InputError(f"{path} has images with no label, as test sets may. Give another split.")
    names = [composed(known[label] if known else label) for label in labels]
    groups = cells([options.group_column], "group_column")[1] if options.group_column else None
    chosen = label_images(
        path, names, options.class_names(), groups, known and list(map(composed, known))
    )

    def fetch(row: int) -> Image.Image:
        cell = table[column][row].as_py()
        content = cell["bytes"] if isinstance(cell, dict) else cell
        try:
            return read_picture(io.BytesIO(content or b""))
        except DECODING_ERRORS as error:
            raise InputError(
                f"{path}, row {row}: {column} holds no image ({error}). Mend it."
            ) from None

    return IndexedImages.of(fetch, f"{file_fingerprint(path)} {split} {column}", chosen)
