"""Official splits that lie in files of their own, beside the images or their list.

They come as a file for each split (Food-101's `meta/test.txt`), or as one table of them all (CUB's
`train_test_split.txt`).
"""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from freq_shortcuts.images.folders import files_in, subfolders
from freq_shortcuts.images.splits import NUMBERED_SPLITS, SPLIT_KINDS, split_kind, words_of
from freq_shortcuts.utils.tables import normalise_name, row_readings, text_of

Row = list[str]
_ENDINGS = (".txt", ".csv", ".tsv", ".lst", ".list", ".json", ".mat", ".xlsx")
_SPLIT_WORDS = SPLIT_KINDS | {"trainval": "train"}
_TABLE_WORDS = frozenset("split splits partition partitions".split())
_PLAIN_WORDS = frozenset("list lists image images img file files set ids names split".split())
_NOTE_FOLDERS = _TABLE_WORDS | frozenset(
    "meta metadata label labels list lists annotation annotations anno eval imagesets".split()
)
_LARGEST = 200 << 20  # bytes, which list millions of images. A larger file holds features
_ID_FILE = "images.txt"  # in CUB and NABirds, which gives the file of each id
CUBS_TABLE = "train_test_split"  # in which 1 marks an image for training
UNCLEAR = ""  # the name of a split that a table doesn't make out


@dataclass(frozen=True)
class SplitList:
    """The `rows` that the file at `path` puts in the split `name`. A cell of each names a file."""

    path: Path
    name: str
    rows: list[Row]
    in_table: bool = False  # of all the splits, and not in a file of its own

    @property
    def kind(self) -> str | None:
        return split_kind(self.name)


def split_lists(folders: Iterable[Path]) -> list[SplitList]:
    """Return the splits that files in the `folders`, or in their folders of notes, seem to give."""
    files = [path for folder in _with_note_folders(folders) for path in files_in(folder)]
    files = [path for path in files if path.suffix.lower() in _ENDINGS and path.is_file()]
    files = [path for path in files if path.stat().st_size <= _LARGEST]
    found = [SplitList(path, name, _rows(path)) for path, name in _files_of_splits(files).items()]
    for path in filter(_may_be_a_table, files):
        found += [SplitList(path, name, rows, in_table=True) for name, rows in _table(path).items()]
    return list(map(_with_files_for_ids, found))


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
    """Return whether the file's name speaks of splits, and not of just one."""
    words = set(_words(path))
    named = words & _SPLIT_WORDS.keys()
    if "partition" in words or len(named) > 1:
        return True
    return not named and not _TABLE_WORDS.isdisjoint(words)


def _table(path: Path) -> dict[str, list[Row]]:
    """Return the rows of each split, from a file that gives them all.

    If it doesn't say clearly which split each is in, they are all under the name `UNCLEAR`.
    """
    if path.suffix.lower() == ".json":
        content = _json(path)
        parts = content.items() if isinstance(content, dict) else ()
        found = {name.lower(): _flat_rows(part) for name, part in parts if split_kind(name)}
        return found or {UNCLEAR: _flat_rows(content)}
    rows = _rows(path)
    for column in reversed(range(max(map(len, rows), default=0))):
        filled = [row for row in rows if len(row) > max(column, 1)]
        cells = [_value(row[column]) for row in filled]
        if meanings := _meanings(cells, path):
            splits = defaultdict(list)
            for cell, row in zip(cells, filled, strict=True):
                if cell in meanings:
                    splits[meanings[cell]].append(row[:column] + row[column + 1 :])
            return splits
    return {UNCLEAR: rows}


def _value(cell: str) -> str:
    """Return a cell in lower case, with a number or a truth value as its plain digits."""
    text = normalise_name(cell)
    with suppress(ValueError):
        return f"{float(text):g}"
    return {"true": "1", "false": "0"}.get(text, text)


def _meanings(cells: list[str], path: Path) -> dict[str, str]:
    """Return the split that each value of a column stands for. It may start with headings."""
    if len({split_kind(value) for value in set(cells)} - {None}) > 1:
        return {value: value for value in set(cells) if split_kind(value)}
    headings = list(itertools.takewhile(lambda cell: not cell.isdecimal(), cells))
    numbers = {cell for cell in cells if cell.isdecimal()}
    is_splits = not headings or not _TABLE_WORDS.isdisjoint(headings)
    if is_splits and numbers == set(NUMBERED_SPLITS):
        return dict(NUMBERED_SPLITS)
    marked = next(filter(None, map(split_kind, headings)), None)
    if marked is None and not headings and path.stem.lower() == CUBS_TABLE:
        marked = "train"
    if marked is None or numbers != {"0", "1"}:
        return {}
    return {"1": marked, "0": "test" if marked == "train" else "train"}


def _rows(path: Path) -> list[Row]:
    """Return the file's rows, under the separator that parts the most of them."""
    if path.suffix.lower() == ".json":
        return _flat_rows(_json(path))
    if path.suffix.lower() == ".mat":
        return _matlab_rows(path)
    readings = [[row for row in rows.values() if any(row)] for rows in row_readings(path)]
    return max(readings, key=lambda rows: sum(len(row) > 1 for row in rows), default=[])


def _json(path: Path) -> Any:
    """Return the file's content. Of one that isn't JSON, its quoted texts show what it is about."""
    text = text_of(path)
    try:
        return json.loads(text)
    except ValueError:
        return re.findall(r'"([^"]*)"', text)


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
    return replace(split, rows=rows)
