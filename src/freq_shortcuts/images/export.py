"""Writing an image set: as class folders of PNG files, or as a model takes it."""

import json
import re
from dataclasses import replace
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

_UNFIT = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.')  # for a folder; a list's labels may hold them


def folder_name(label: str) -> str:
    return _UNFIT.sub(lambda found: f"%{ord(found[0]):02X}", label)


def write_class_folders(images: ImageSet | None, folder: Path) -> None:
    """Replace the images that an earlier call wrote in `folder`."""
    with result_folder(folder) as scratch:
        for number in range(len(images) if images else 0):
            assert images
            pixels = (images.pixels(slice(number, number + 1))[0] * 255).round().to(torch.uint8)
            name = folder_name(images.class_names[images.labels[number]])
            path = scratch / name / f"{number:06d}.png"
            path.parent.mkdir(exist_ok=True)
            Image.fromarray(pixels.permute(1, 2, 0).squeeze(2).numpy()).save(path)


def write_prepared(images: ImageSet, path: Path) -> None:
    """Parquet, with a row for each image. No more than a batch is in memory at once."""
    example = images.store[images.rows[:1]][0]
    about = {"shape": example.shape, "dtype": str(example.dtype).removeprefix("torch.")}
    about |= {name: getattr(images, name) for name in ("class_names", "mean", "std", "normalised")}
    metadata = {"freq_shortcuts": json.dumps(about | {"format_version": FORMAT_VERSION})}
    types = {"label": pa.int64(), "group": pa.int64(), "logits": pa.binary(), "pixels": pa.binary()}
    schema = pa.schema(types, metadata)
    with (
        atomic_file(path) as scratch,
        pq.ParquetWriter(scratch, schema, use_dictionary=False) as writer,
    ):
        for part in images.slices():
            some = images.subset(torch.arange(len(images))[part])
            labels, nothing = some.labels.tolist(), [None] * len(some)
            groups = nothing if some.groups is None else some.groups.tolist()
            logits = nothing if some.logits is None else _as_bytes(some.logits.float())
            pixels = _as_bytes(some.store[some.rows])
            writer.write(pa.table([labels, groups, logits, pixels], schema=schema))


def _as_bytes(values: Tensor) -> list[bytes]:
    return [row.tobytes() for row in values.cpu().flatten(1).contiguous().view(torch.uint8).numpy()]


def read_prepared(path: Path) -> ImageSet:
    with pq.ParquetFile(path) as file:
        about = json.loads(file.schema_arrow.metadata[b"freq_shortcuts"])
        check_format(path, about["format_version"])
        labels, groups, logits = file.read(["label", "group", "logits"]).to_pydict().values()
        parts = (file.read_row_group(n, ["pixels"]) for n in range(file.num_row_groups))
        rows = (bytearray(row) for part in parts for row in part["pixels"].to_pylist())
        dtype = getattr(torch, about["dtype"])
        store = stored(torch.frombuffer(row, dtype=dtype).view(about["shape"]) for row in rows)
    names, mean, std = (tuple(about[key]) for key in ("class_names", "mean", "std"))
    images = ImageSet(store, torch.arange(len(labels)), torch.tensor(labels), names, mean, std)
    grouped = None if groups[0] is None else torch.tensor(groups)
    if logits[0] is not None:
        flat = torch.frombuffer(bytearray(b"".join(logits)), dtype=torch.float32)
        images = replace(images, logits=flat.view(len(labels), -1))
    return replace(images, groups=grouped, normalised=about["normalised"])
