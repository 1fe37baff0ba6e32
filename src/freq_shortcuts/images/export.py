"""Writing an image set: as class folders of PNG files, or as a model takes it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from PIL import Image
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.stores import stored
from freq_shortcuts.utils.folders import result_folder
from freq_shortcuts.utils.storage import atomic_file
from freq_shortcuts.utils.version import FORMAT_VERSION, check_format

# The characters that a folder's name can't have, though a list's labels may hold them.
_UNFIT_CHARACTERS = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.')


def folder_name(label: str) -> str:
    """Return a label as the name of a folder, with unfit characters percent-encoded."""
    return _UNFIT_CHARACTERS.sub(lambda match: f"%{ord(match[0]):02X}", label)


def write_class_folders(images: ImageSet | None, folder: Path) -> None:
    """Write a folder of PNG files for each class, replacing what an earlier call wrote."""
    with result_folder(folder) as scratch:
        if images is None:
            return
        for number in range(len(images)):
            pixels = (images.pixels(slice(number, number + 1))[0] * 255).round().to(torch.uint8)
            name = folder_name(images.class_names[images.labels[number]])
            path = scratch / name / f"{number:06d}.png"
            path.parent.mkdir(exist_ok=True)
            Image.fromarray(pixels.permute(1, 2, 0).squeeze(2).numpy()).save(path)


def write_prepared(images: ImageSet, path: Path) -> None:
    """Write the images to a Parquet file, a row each. Only one batch is in memory at once."""
    schema = _prepared_schema(images)
    with (
        atomic_file(path) as scratch,
        pq.ParquetWriter(scratch, schema, use_dictionary=False) as writer,
    ):
        for part in images.slices():
            batch = images.subset(torch.arange(len(images))[part])
            nulls = [None] * len(batch)
            labels = batch.labels.tolist()
            groups = nulls if batch.groups is None else batch.groups.tolist()
            logits = nulls if batch.logits is None else _as_bytes(batch.logits.float())
            pixels = _as_bytes(batch.store[batch.rows])
            writer.write(pa.table([labels, groups, logits, pixels], schema=schema))


def _prepared_schema(images: ImageSet) -> pa.Schema:
    """Return the file's columns, with what all the images share as its metadata."""
    example = images.store[images.rows[:1]][0]
    metadata = {
        "shape": example.shape,
        "dtype": str(example.dtype).removeprefix("torch."),
        "class_names": images.class_names,
        "mean": images.mean,
        "std": images.std,
        "normalised": images.normalised,
        "format_version": FORMAT_VERSION,
    }
    types = {"label": pa.int64(), "group": pa.int64(), "logits": pa.binary(), "pixels": pa.binary()}
    return pa.schema(types, {"freq_shortcuts": json.dumps(metadata)})


def _as_bytes(values: Tensor) -> list[bytes]:
    """Return the raw bytes of each row of a tensor."""
    return [row.tobytes() for row in values.cpu().flatten(1).contiguous().view(torch.uint8).numpy()]


def read_prepared(path: Path) -> ImageSet:
    """Return the images that `write_prepared` wrote."""
    with pq.ParquetFile(path) as file:
        metadata = json.loads(file.schema_arrow.metadata[b"freq_shortcuts"])
        check_format(path, metadata["format_version"])
        columns = file.read(["label", "group", "logits"]).to_pydict()
        store = stored(_pixel_rows(file, getattr(torch, metadata["dtype"]), metadata["shape"]))
    n_images = len(columns["label"])
    groups = None if columns["group"][0] is None else torch.tensor(columns["group"])
    logits = None
    if columns["logits"][0] is not None:
        content = bytearray(b"".join(columns["logits"]))
        logits = torch.frombuffer(content, dtype=torch.float32).view(n_images, -1)
    return ImageSet(
        store=store,
        rows=torch.arange(n_images),
        labels=torch.tensor(columns["label"]),
        class_names=tuple(metadata["class_names"]),
        mean=tuple(metadata["mean"]),
        std=tuple(metadata["std"]),
        groups=groups,
        normalised=metadata["normalised"],
        logits=logits,
    )


def _pixel_rows(file: pq.ParquetFile, dtype: torch.dtype, shape: list[int]) -> Iterator[Tensor]:
    """Yield each image's pixels, reading one row group at a time."""
    for number in range(file.num_row_groups):
        row_group = file.read_row_group(number, ["pixels"])
        for content in row_group["pixels"].to_pylist():
            yield torch.frombuffer(bytearray(content), dtype=dtype).view(shape)
