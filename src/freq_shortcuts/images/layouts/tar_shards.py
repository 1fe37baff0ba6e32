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
from freq_shortcuts.images.layouts.table_layout import NO_LABEL, class_name_at, table_layout
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.splits import split_kind
from freq_shortcuts.images.tar_files import TAR_ENDINGS, TarMember
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import say_once, tracked
from freq_shortcuts.utils.tables import column_name, frame_table, text_of

# A sample's files, by their part: what follows the first dot of the name, such as `jpg` or `cls`.
Sample = dict[str, TarMember]
_CLASS_PARTS = ("cls", "cls.txt", "class", "label", "label.txt")
_LABEL_PARTS = (*_CLASS_PARTS, "json")
_NAME_FILES = ("classnames.txt", "classes.txt")
_PEEKED = 20  # of an archive's members, which tell a shard from a packed folder
_DAMAGED = (tarfile.TarError, OSError, EOFError, zlib.error)
_ROW_COLUMN = "row of the shards"  # it numbers the images, in place of a column of paths


def tar_file(place: Place) -> Layout | None:
    """Return the layout of a tar shard, or None for another place. Refuse any other tar file.

    One shard stands for its whole split.
    """
    if not place.path.name.lower().endswith(TAR_ENDINGS) or place.path.is_dir():
        return None
    paths = shards.shards_with(place.path)
    if not _is_shard(paths[0], place.options):
        raise InputError(
            f"{paths[0]} is no WebDataset shard, in which an image such as 7.jpg lies beside its "
            "label in 7.cls or 7.json. Unpack it, and give the folder."
        )
    return _layout(place.path, paths, place.options)


def tar_folder(place: Place) -> Layout | None:
    """Return the layout of a downloaded repository of tar shards, or None for another place.

    Only the shards of the split that is taken are read.
    """
    if not place.path.is_dir() or place.options.class_folders:
        return None

    def is_shard(path: Path) -> bool:
        with suppress(InputError):  # a damaged archive of something else may lie beside the images
            return path.name.lower().endswith(TAR_ENDINGS) and _is_shard(path, place.options)
        return False

    paths = shards.shards_in(place.path, is_shard)
    if not paths:
        return None
    splits = shards.splits_of(paths, place.path)
    if not splits:
        return _layout(place.path, paths, place.options)
    by_split = _shards_of_labelled_splits(place.path, paths, splits)

    def read(split: str | None) -> ImageSource:
        layout = _layout(place.path, by_split[str(split)], place.options, is_one_split=True)
        return layout.read(None)

    return Layout(read, list(by_split))


def _shards_of_labelled_splits(
    source: Path, paths: Sequence[Path], splits: Sequence[str]
) -> dict[str, list[Path]]:
    """Return the shards of each split that has labels. `splits` has the split of each shard."""
    by_split = defaultdict(list)
    for path, split in zip(paths, splits, strict=True):
        by_split[split].append(path)
    unlabelled = [split for split in by_split if _is_unlabelled(by_split[split][0])]
    for split in unlabelled:
        say_once(f"Leaving out the split '{split}' of {source}, which has no labels.")
        del by_split[split]
    if not by_split:
        raise InputError(f"The shards in '{source}' have no labels. Give labelled images.")
    return by_split


@contextmanager
def _opened(path: Path) -> Iterator[tarfile.TarFile]:
    """Yield the open archive. Damage that shows while it is read is an `InputError`."""
    try:
        with tarfile.open(path) as archive:
            yield archive
    except _DAMAGED as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise InputError(f"{path} can't be read as tar ({reason}). Fetch it again.") from None


def _samples(path: Path, limit: int | None = None) -> list[Sample]:
    """Return the samples in the archive, or in its first `limit` members."""
    samples: dict[PurePosixPath, Sample] = defaultdict(dict)
    with _opened(path) as archive:
        for member in itertools.islice(archive, limit):
            name = PurePosixPath(member.name)
            key, _, part = name.name.partition(".")
            if member.isfile() and key and part:
                file = TarMember(path, member.offset_data, member.size, member.name)
                samples[name.parent / key][part.lower()] = file
        if limit is None:
            _check_ending(path, archive.getmembers())
    return list(samples.values())


def _check_ending(path: Path, members: Sequence[tarfile.TarInfo]) -> None:
    """Raise `EOFError` unless a block of zeros follows the last member, as in a whole archive.

    `tarfile` doesn't miss that block in an archive that is cut short.
    """
    block = tarfile.BLOCKSIZE
    end = 0
    for member in members:
        padded_size = math.ceil(member.size / block) * block
        end = max(end, member.offset_data + padded_size)
    following_block = TarMember(path, end, block, "").open().read()
    if following_block != bytes(block):
        raise EOFError("it is cut short")


def _image_parts(sample: Sample) -> list[str]:
    """Return those of the sample's parts that are images, such as `jpg` and `seg.png`."""
    return [part for part in sample if f".{part.rpartition('.')[2]}" in EXTENSIONS]


def _is_shard(path: Path, options: ImageOptions) -> bool:
    """Return whether one of the archive's first samples has both an image and a label."""
    label_parts = {*_LABEL_PARTS, options.label_column}
    samples = _samples(path, _PEEKED)
    return any(_image_parts(sample) and not label_parts.isdisjoint(sample) for sample in samples)


def _is_unlabelled(path: Path) -> bool:
    """Return whether the shard's first images have the class -1, which stands for none."""
    samples = [sample for sample in _samples(path, _PEEKED) if "cls" in sample]
    return bool(samples) and all(_text(sample["cls"]) == "-1" for sample in samples)


def _layout(
    source: Path, paths: Sequence[Path], options: ImageOptions, is_one_split: bool = False
) -> Layout:
    """Return the layout of the tar shards at `paths`, without reading their images.

    `source` is what the user gave. With `is_one_split`, the samples' fields `split` and
    `partition` are ignored.
    """
    options.refuse(source, "image_root")
    shards.check_complete(paths)
    samples: list[Sample] = []
    with tracked("Listing the shards", paths) as tracked_paths:
        for path in tracked_paths:
            samples += [sample for sample in _samples(path) if _image_parts(sample)]
            check_count(len(samples), source)
    images = [_image(sample, options) for sample in samples]
    frame = pd.DataFrame([_cells(sample, options) for sample in samples], dtype=object)
    if is_one_split:
        frame = frame.drop(columns=["split", "partition"], errors="ignore")
    names = _class_names(paths[0])
    declared_classes = {}
    if names and _has_numbered_labels(frame):
        frame["label"] = [_class_name(cell, names, source) for cell in frame["label"]]
        declared_classes["label"] = names
    table = frame_table(source, frame.assign(**{_ROW_COLUMN: range(len(images))}))
    return table_layout(
        table,
        column_name(_ROW_COLUMN),
        lambda rows: {row: images[int(row)] for row in rows},
        options,
        declared_classes,
    )


def _has_numbered_labels(frame: pd.DataFrame) -> bool:
    """Return whether there is a column `label`, and all its filled cells are whole numbers."""
    if "label" not in frame or frame.empty:
        return False
    return bool(frame["label"].dropna().astype(str).str.fullmatch(r"-?\d+").all())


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
    class_parts = [part for part in _CLASS_PARTS if part in sample]
    if class_parts:
        cells["label"] = _text(sample[class_parts[0]])
    return cells


def _fields(file: TarMember) -> dict[str, Any]:
    """Return the fields of a sample's JSON file, except nested ones. A bare value is its label."""
    try:
        content = json.loads(_text(file))
    except ValueError as error:
        raise InputError(f"{file} is not JSON ({error}). Correct it.") from None
    if not isinstance(content, dict):
        return {"label": content}
    return {column_name(key): cell for key, cell in content.items() if not isinstance(cell, dict)}


def _text(file: TarMember) -> str:
    return file.open().read().decode(errors="replace").strip()


def _class_names(shard: Path) -> list[str] | None:
    """Return the lines of a `classnames.txt` beside the shard, or beside its split's folder."""
    parent = shard.absolute().parent
    folders = [parent, parent.parent] if split_kind(parent.name) else [parent]
    for folder, name in itertools.product(folders, _NAME_FILES):
        if (folder / name).is_file():
            lines = text_of(folder / name).splitlines()
            return unique_names([line for line in lines if line.strip()])
    return None


def _class_name(cell: Any, names: list[str], source: Path) -> str:
    """Return the name of the class whose number is in `cell`, or `NO_LABEL` if it has none."""
    if pd.isna(cell):
        return NO_LABEL
    return class_name_at(int(cell), names, source, written=cell)
