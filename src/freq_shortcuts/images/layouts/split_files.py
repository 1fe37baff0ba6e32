"""Official splits that lie in files of their own, beside the images or their list.

They come as a file for each split (Food-101's `meta/test.txt`), or as one table of them all (CUB's
`train_test_split.txt`).
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from freq_shortcuts.images.folders import files_in, subfolders
from freq_shortcuts.images.splits import NUMBERED_SPLITS, SPLIT_KINDS, split_kind, words_of
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.tables import column_name, row_readings, text_of

Row = list[str]
_ENDINGS = (".txt", ".csv", ".tsv", ".lst", ".list", ".json", ".mat", ".xlsx")
_SPLIT_WORDS = SPLIT_KINDS | {"trainval": "train"}
_TABLE_WORDS = frozenset("split splits partition partitions".split())
_PLAIN_WORDS = frozenset("list lists image images img file files set ids names split".split())
_NOTE_FOLDERS = _TABLE_WORDS | frozenset(
    "meta metadata label labels list lists annotation annotations anno eval imagesets".split()
)
_ID_FILE = "images.txt"  # in CUB and NABirds, which gives the file of each id
_FLAGS = {"1": True, "true": True, "0": False, "false": False}


@dataclass(frozen=True)
class SplitList:
    """The `rows` that the file at `path` puts in the split `name`. A cell of each names a file."""

    path: Path
    name: str
    rows: list[Row]

    @property
    def kind(self) -> str | None:
        return split_kind(self.name)


def split_lists(folders: Iterable[Path]) -> list[SplitList]:
    """Return the splits that files in the `folders`, or in their folders of notes, seem to give."""
    files = [path for folder in _with_note_folders(folders) for path in files_in(folder)]
    files = [path for path in files if path.suffix.lower() in _ENDINGS]
    found = [SplitList(path, name, _rows(path)) for path, name in _files_of_splits(files).items()]
    for path in filter(_may_be_a_table, files):
        found += [SplitList(path, name, rows) for name, rows in _table(path).items()]
    return [_with_files_for_ids(each) for each in found if each.rows]


def _with_note_folders(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in dict.fromkeys(folders):
        yield folder
        yield from (inner for name, inner in subfolders(folder).items() if is_note_folder(name))


def is_note_folder(name: str) -> bool:
    """Return whether a folder of this name, such as `meta`, may hold a data set's lists."""
    return not _NOTE_FOLDERS.isdisjoint(words_of(name))


def _words(path: Path) -> list[str]:
    """Return the words of a file's name. `train_val` is one, and `testlist` two."""
    text = " ".join(words_of(path.stem))
    text = re.sub(r"\btrain val\b", "trainval", text)
    return re.sub(r"\b(train|test|val)(list|set|images|files)\b", r"\1 \2", text).split()


def _files_of_splits(files: Sequence[Path]) -> dict[Path, str]:
    """Return the split of each file that is named after one.

    A name that says more, such as `test_errors.txt`, counts only beside its like for training.
    """
    families: dict[tuple[Any, ...], dict[Path, tuple[str, str]]] = defaultdict(dict)
    for path in files:
        words = _words(path)
        named = [word for word in words if word in _SPLIT_WORDS]
        if len(named) == 1 and "partition" not in words:
            rest = tuple(word for word in words if word not in named and not word.isdecimal())
            number = "".join(word for word in words if word.isdecimal())
            families[path.parent, rest][path] = named[0], number
    splits: dict[Path, str] = {}
    for (_, rest), members in families.items():
        kinds = {_SPLIT_WORDS[word] for word, _ in members.values()}
        if _PLAIN_WORDS.issuperset(rest) or ("train" in kinds and len(kinds) > 1):
            splits |= _split_names(members)
    return splits


def _split_names(members: Mapping[Path, tuple[str, str]]) -> dict[Path, str]:
    """Name each file's split from its word and number. Numbers stay where they count folds."""
    words = {word for word, _ in members.values()}
    has_folds = len({number for _, number in members.values()}) > 1
    return {
        path: _SPLIT_WORDS[word] + (number if has_folds else "")
        for path, (word, number) in members.items()
        if word != "trainval" or words.isdisjoint(("train", "training"))
    }


def _may_be_a_table(path: Path) -> bool:
    words = set(_words(path))
    return not _TABLE_WORDS.isdisjoint(words) or {"train", "test"} <= words


def _table(path: Path) -> dict[str, list[Row]]:
    """Return the rows of each split, from a file that gives them all."""
    if path.suffix.lower() == ".json":
        content = _json(path)
        parts = content.items() if isinstance(content, dict) else ()
        return {name.lower(): _flat_rows(part) for name, part in parts if split_kind(name)}
    rows = [row for row in _rows(path) if len(row) > 1]
    if len(rows) < 2:
        return {}
    for column in reversed(range(min(map(len, rows)))):
        cells = [row[column].lower() for row in rows]
        if meanings := _meanings(cells, path, is_only_value=len(rows[-1]) == 2):
            splits = defaultdict(list)
            for cell, row in zip(cells, rows, strict=True):
                if cell in meanings:
                    splits[meanings[cell]].append(row[:column] + row[column + 1 :])
            return splits
    return {}


def _meanings(cells: list[str], path: Path, is_only_value: bool) -> dict[str, str]:
    """Return the split that each value of a column stands for. Its first cell may be a heading."""
    heading = column_name(cells[0])
    values = set(cells[1:])
    if len({split_kind(value) for value in values} - {None}) > 1:
        return {value: value for value in values}
    words = set(_words(path))
    is_list_of_one_split = len(words & _SPLIT_WORDS.keys()) == 1 and "partition" not in words
    is_about_splits = heading in _TABLE_WORDS or split_kind(heading)
    if not is_about_splits and (is_list_of_one_split or not is_only_value):
        return {}
    if values == set(NUMBERED_SPLITS):
        return dict(NUMBERED_SPLITS)
    if len(values) != 2 or not values <= _FLAGS.keys():
        return {}
    marked = split_kind(heading) or ("train" if path.stem == "train_test_split" else None)
    if marked is None:
        raise InputError(
            f"{path} seems to give each image's split, but not which of 0 and 1 is for training. "
            "Write train and test in their place, or to take every image, set split to all."
        )
    other = "test" if marked == "train" else "train"
    return {value: marked if _FLAGS[value] else other for value in values}


def _rows(path: Path) -> list[Row]:
    """Return the file's rows, under the separator that parts the most of them."""
    if path.suffix.lower() == ".json":
        return _flat_rows(_json(path))
    if path.suffix.lower() == ".mat":
        return _matlab_rows(path)
    readings = [[row for row in rows.values() if any(row)] for rows in row_readings(path)]
    return max(readings, key=lambda rows: sum(len(row) > 1 for row in rows), default=[])


def _json(path: Path) -> Any:
    try:
        return json.loads(text_of(path))
    except ValueError as error:
        raise InputError(f"{path} is not JSON ({error}). Mend it, or move it away.") from None


def _flat_rows(content: Any) -> list[Row]:
    """Return a row for each text in nested lists and dicts."""
    if isinstance(content, str):
        return [[content]]
    if isinstance(content, dict):
        content = list(content.values())
    if not isinstance(content, list):
        return []
    if any(isinstance(part, int | float) for part in content):  # a file with its label
        return [[part for part in content if isinstance(part, str)]]
    return [row for part in content for row in _flat_rows(part)]


def _matlab_rows(path: Path) -> list[Row]:
    """Return the `file_list` of Stanford Dogs' lists. Other files, such as features, have none."""
    with suppress(ValueError, NotImplementedError, MatReadError):
        content = loadmat(path, variable_names=["file_list"], simplify_cells=True)
        return [[str(name)] for name in np.ravel(content.get("file_list", []))]
    return []


def _with_files_for_ids(split: SplitList) -> SplitList:
    index = split.path.with_name(_ID_FILE)
    if not index.is_file():
        return split
    files = {row[0]: row[1:] for row in _rows(index) if len(row) > 1}
    rows = [files.get(row[0], row) if row else row for row in split.rows]
    return SplitList(split.path, split.name, rows)
