"""WebDataset's tar shards, in which the files of one sample share a name: `7.jpg` and `7.cls`."""

import itertools
import json
import math
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from freq_shortcuts.images.decoding import EXTENSIONS
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.labelling import unique_names
from freq_shortcuts.images.layouts import shards
from freq_shortcuts.images.layouts.layout import Layout, Place
from freq_shortcuts.images.layouts.lists import table_layout
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.splits import split_kind
from freq_shortcuts.images.tar_files import TAR_ENDINGS, TarMember
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import say_once, tracked
from freq_shortcuts.utils.tables import column_name, frame_table, text_of

Sample = dict[str, TarMember]  # its files, by what follows the first dot of their names
_CLASS_PARTS = ("cls", "cls.txt", "class", "label", "label.txt")
_LABEL_PARTS = (*_CLASS_PARTS, "json")
_NAME_FILES = ("classnames.txt", "classes.txt")
_PEEKED = 20  # of an archive's members, which tell a shard from a packed folder
_DAMAGED = (tarfile.TarError, OSError, EOFError, zlib.error)
_ROW = "row of the shards"


def tar_file(place: Place) -> Layout | None:
    """One shard stands for its whole split."""
    if not place.path.name.lower().endswith(TAR_ENDINGS) or place.path.is_dir():
        return None
    found = shards.shards_with(place.path)
    if not _is_shard(found[0], place.options):
        raise InputError(
            f"{found[0]} is no WebDataset shard, in which an image such as 7.jpg lies beside its "
            "label in 7.cls or 7.json. Unpack it, and give the folder."
        )
    return _layout(place.path, found, place.options)


def tar_folder(place: Place) -> Layout | None:
    """A downloaded repository. Only the shards of the split that is taken are read."""
    if not place.path.is_dir() or place.options.class_folders:
        return None

    def is_shard(path: Path) -> bool:
        with suppress(InputError):  # a damaged archive of something else may lie beside the images
            return path.name.lower().endswith(TAR_ENDINGS) and _is_shard(path, place.options)
        return False

    found = shards.shards_in(place.path, is_shard)
    if not found:
        return None
    splits = shards.splits_of(found, place.path)
    if not splits:
        return _layout(place.path, found, place.options)
    by_split = defaultdict(list)
    for path, split in zip(found, splits, strict=True):
        by_split[split].append(path)
    for split in [name for name, paths in by_split.items() if _is_unlabelled(paths[0])]:
        say_once(f"Leaving out the split '{split}' of {place.path}, which has no labels.")
        del by_split[split]
    if not by_split:
        raise InputError(f"The shards in '{place.path}' have no labels. Give labelled images.")

    def read(split: str | None) -> ImageSource:
        layout = _layout(place.path, by_split[str(split)], place.options, own_splits=False)
        return layout.read(None)

    return Layout(read, list(by_split))


@contextmanager
def _opened(path: Path) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(path) as archive:
            yield archive
    except _DAMAGED as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise InputError(f"{path} can't be read as tar ({reason}). Fetch it again.") from None


def _samples(path: Path, most: int | None = None) -> list[Sample]:
    """Return the samples in the archive, or in its first `most` members."""
    samples: dict[PurePosixPath, Sample] = defaultdict(dict)
    with _opened(path) as archive:
        for member in itertools.islice(archive, most):
            name = PurePosixPath(member.name)
            key, _, part = name.name.partition(".")
            if member.isfile() and key and part:
                file = TarMember(path, member.offset_data, member.size, member.name)
                samples[name.parent / key][part.lower()] = file
        if most is None:
            _check_ending(path, archive.getmembers())
    return list(samples.values())


def _check_ending(path: Path, members: Sequence[tarfile.TarInfo]) -> None:
    """A whole archive ends in a block of zeros. `tarfile` doesn't miss it in one that is cut."""
    block = tarfile.BLOCKSIZE
    end = max(
        (each.offset_data + math.ceil(each.size / block) * block for each in members), default=0
    )
    if TarMember(path, end, block, "").open().read() != bytes(block):
        raise EOFError("it is cut short")


def _image_parts(sample: Sample) -> list[str]:
    return [part for part in sample if f".{part.rpartition('.')[2]}" in EXTENSIONS]


def _is_shard(path: Path, options: ImageOptions) -> bool:
    labels = {*_LABEL_PARTS, options.label_column}
    samples = _samples(path, _PEEKED)
    return any(_image_parts(sample) and not labels.isdisjoint(sample) for sample in samples)


def _is_unlabelled(path: Path) -> bool:
    """Return whether the shard's first images have the class -1, which stands for none."""
    samples = [sample for sample in _samples(path, _PEEKED) if "cls" in sample]
    return bool(samples) and all(_text(sample["cls"]) == "-1" for sample in samples)


def _layout(
    source: Path, paths: Sequence[Path], options: ImageOptions, own_splits: bool = True
) -> Layout:
    """Without `own_splits`, the shards are one split, whatever their samples say."""
    options.refuse(source, "image_root")
    shards.check_complete(paths)
    samples: list[Sample] = []
    with tracked("Listing the shards", paths) as each:
        for path in each:
            samples += filter(_image_parts, _samples(path))
            check_count(len(samples), source)
    images = [_image(sample, options) for sample in samples]
    frame = pd.DataFrame([_cells(sample, options) for sample in samples], dtype=object)
    if not own_splits:
        frame = frame.drop(columns=["split", "partition"], errors="ignore")
    names = _class_names(paths[0])
    numbers = frame["label"] if "label" in frame else pd.Series()
    known = {}
    if names and len(numbers) and numbers.dropna().astype(str).str.fullmatch(r"-?\d+").all():
        frame["label"] = [_named(number, names, source) for number in numbers]
        known["label"] = names
    table = frame_table(source, frame.assign(**{_ROW: range(len(images))}))
    return table_layout(
        table,
        column_name(_ROW),
        lambda rows: {row: images[int(row)] for row in rows},
        options,
        known,
    )


def _image(sample: Sample, options: ImageOptions) -> TarMember:
    """Return the image that `path_column` names, or the one that is no mask such as `7.seg.png`."""
    parts = _image_parts(sample)
    if options.path_column:
        fitting = [part for part in parts if part == options.path_column.lower()]
    else:
        fitting = [part for part in parts if "." not in part] or parts
    if len(fitting) != 1:
        raise InputError(
            f"The sample of {sample[parts[0]]} has the images {listing(parts)}. Name one in "
            "path_column (--path-column)."
        )
    return sample[fitting[0]]


def _cells(sample: Sample, options: ImageOptions) -> dict[str, Any]:
    """Return the sample's columns: the fields of its JSON, its class, and any that are named."""
    cells = _fields(sample["json"]) if "json" in sample else {}
    for part in (options.label_column, options.group_column):
        if part in sample:
            cells[column_name(part)] = _text(sample[part])
    if part := next((part for part in _CLASS_PARTS if part in sample), None):
        cells["label"] = _text(sample[part])
    return cells


def _fields(file: TarMember) -> dict[str, Any]:
    try:
        content = json.loads(_text(file))
    except ValueError as error:
        raise InputError(f"{file} is not JSON ({error}). Mend it.") from None
    if not isinstance(content, dict):
        return {"label": content}
    return {column_name(key): cell for key, cell in content.items() if not isinstance(cell, dict)}


def _text(file: TarMember) -> str:
    return file.open().read().decode(errors="replace").strip()


def _class_names(shard: Path) -> list[str] | None:
    """Return the lines of a `classnames.txt` beside the shard, or beside its split's folder."""
    home = shard.absolute().parent
    folders = [home, home.parent] if split_kind(home.name) else [home]
    for folder, name in itertools.product(folders, _NAME_FILES):
        if (folder / name).is_file():
            lines = text_of(folder / name).splitlines()
            return unique_names([line for line in lines if line.strip()])
    return None


def _named(cell: Any, names: list[str], source: Path) -> str:
    if pd.isna(cell) or int(cell) < 0:
        return "NaN"
    if int(cell) >= len(names):
        raise InputError(f"{source} has {len(names)} class names, and a label {cell}. Mend it.")
    return names[int(cell)]
