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
from typing import Any, NamedTuple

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
# Beside a split's word in a file's name, these say nothing more, as in `test_list.txt`.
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
    """A split list holds the `rows` that the file at `path` puts in the split `name`.

    One cell of each row names an image file.
    """

    path: Path
    name: str
    rows: list[Row]
    in_table: bool = False  # of all the splits, and not in a file of its own

    @property
    def kind(self) -> str | None:
        """Return `train`, `val` or `test`, if the split's name says one of them."""
        return split_kind(self.name)


class _FileName(NamedTuple):
    """A file's name gives a split's `word` and perhaps a `number`: `test` and `01` in `test01`."""

    word: str
    number: str


def split_lists(folders: Iterable[Path]) -> list[SplitList]:
    """Return the splits that files in the `folders`, or in their folders of notes, seem to give."""
    files = [path for folder in _with_note_folders(folders) for path in files_in(folder)]
    files = [path for path in files if path.suffix.lower() in _ENDINGS and path.is_file()]
    files = [path for path in files if path.stat().st_size <= _LARGEST]
    lists = [SplitList(path, name, _rows(path)) for path, name in _files_of_splits(files).items()]
    for path in filter(_may_be_a_table, files):
        for name, rows in _splits_in_table(path).items():
            lists.append(SplitList(path, name, rows, in_table=True))
    return [_with_files_for_ids(split) for split in lists]


def _with_note_folders(folders: Iterable[Path]) -> Iterator[Path]:
    """Yield each of the `folders` once, and after it its subfolders such as `meta`."""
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
    # The files of a family lie in one folder, and their names differ only in split and number.
    families: dict[tuple[Path, tuple[str, ...]], dict[Path, _FileName]] = defaultdict(dict)
    for path in files:
        words = _words(path)
        split_words = [word for word in words if word in _SPLIT_WORDS]
        if len(split_words) != 1 or "partition" in words:
            continue
        other_words = [word for word in words if word not in split_words and not word.isdecimal()]
        number = "".join(word for word in words if word.isdecimal())
        families[path.parent, tuple(other_words)][path] = _FileName(split_words[0], number)
    splits: dict[Path, str] = {}
    for (_, shared_words), family in families.items():
        kinds = {_SPLIT_WORDS[name.word] for name in family.values()}
        if _PLAIN_WORDS.issuperset(shared_words) or ("train" in kinds and len(kinds) > 1):
            splits |= _split_names(family)
    return splits


def _split_names(family: Mapping[Path, _FileName]) -> dict[Path, str]:
    """Return the name of each file's split. Numbers stay in it where they count folds.

    A file `trainval` is left out if there is one for training alone.
    """
    has_training = any(name.word in ("train", "training") for name in family.values())
    has_folds = len({name.number for name in family.values()}) > 1
    splits = {}
    for path, name in family.items():
        if name.word == "trainval" and has_training:
            continue
        kind = _SPLIT_WORDS[name.word]
        splits[path] = kind + name.number if has_folds else kind
    return splits


def _may_be_a_table(path: Path) -> bool:
    """Return whether the file's name speaks of splits, and not of just one."""
    words = set(_words(path))
    split_words = words & _SPLIT_WORDS.keys()
    if "partition" in words or len(split_words) > 1:
        return True
    return not split_words and not _TABLE_WORDS.isdisjoint(words)


def _splits_in_table(path: Path) -> dict[str, list[Row]]:
    """Return the rows of each split, from a file that gives them all.

    The last column that gives splits is used, and is taken out of the rows. If the file doesn't
    say clearly which split each row is in, they are all under the name `UNCLEAR`.
    """
    if path.suffix.lower() == ".json":
        return _splits_in_json(_json(path))
    rows = _rows(path)
    width = max(map(len, rows), default=0)
    for column in reversed(range(width)):
        # A row needs a cell in this column, and another that names the file.
        long_rows = [row for row in rows if len(row) > max(column, 1)]
        cells = [_value(row[column]) for row in long_rows]
        if split_of := _splits_by_value(cells, path):
            splits = defaultdict(list)
            for cell, row in zip(cells, long_rows, strict=True):
                if cell in split_of:
                    splits[split_of[cell]].append(row[:column] + row[column + 1 :])
            return splits
    return {UNCLEAR: rows}


def _splits_in_json(content: Any) -> dict[str, list[Row]]:
    """Return the rows under each key that names a split, or else all rows under `UNCLEAR`."""
    entries = content.items() if isinstance(content, dict) else ()
    splits = {name.lower(): _flat_rows(entry) for name, entry in entries if split_kind(name)}
    return splits or {UNCLEAR: _flat_rows(content)}


def _value(cell: str) -> str:
    """Return a cell in lower case, with a number or a truth value as its plain digits."""
    text = normalise_name(cell)
    with suppress(ValueError):
        return f"{float(text):g}"
    return {"true": "1", "false": "0"}.get(text, text)


def _splits_by_value(cells: list[str], path: Path) -> dict[str, str]:
    """Return the split that each value of a column stands for, or nothing if it gives no splits.

    The `cells` may start with headings. They give splits by name, by the numbers 0 to 2, or by a
    1 for the split that a heading names and a 0 for the other. `path` is their file.
    """
    values = set(cells)
    kinds = {split_kind(value) for value in values} - {None}
    if len(kinds) > 1:
        return {value: value for value in values if split_kind(value)}
    headings = list(itertools.takewhile(lambda cell: not cell.isdecimal(), cells))
    numbers = {cell for cell in cells if cell.isdecimal()}
    may_be_splits = not headings or not _TABLE_WORDS.isdisjoint(headings)
    if may_be_splits and numbers == set(NUMBERED_SPLITS):
        return dict(NUMBERED_SPLITS)
    marked_split = _split_marked_by_one(headings, path)
    if marked_split is None or numbers != {"0", "1"}:
        return {}
    other_split = "test" if marked_split == "train" else "train"
    return {"1": marked_split, "0": other_split}


def _split_marked_by_one(headings: Sequence[str], path: Path) -> str | None:
    """Return the split that a 1 stands for in a column, by its `headings` or its file's name."""
    for heading in headings:
        if kind := split_kind(heading):
            return kind
    if not headings and path.stem.lower() == CUBS_TABLE:
        return "train"
    return None


def _rows(path: Path) -> list[Row]:
    """Return the file's rows, under the separator that parts the most of them."""
    if path.suffix.lower() == ".json":
        return _flat_rows(_json(path))
    if path.suffix.lower() == ".mat":
        return _matlab_rows(path)
    readings = [[row for row in rows.values() if any(row)] for rows in row_readings(path)]
    return max(readings, key=_count_parted_rows, default=[])


def _count_parted_rows(rows: Sequence[Row]) -> int:
    """Return how many of the rows have more than one cell."""
    return sum(1 for row in rows if len(row) > 1)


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
    """Return the split with each id replaced by its file, if an `images.txt` lies beside it."""
    index = split.path.with_name(_ID_FILE)
    if not index.is_file():
        return split
    files = {row[0]: row[1:] for row in _rows(index) if len(row) > 1}
    rows = [files.get(row[0], row) if row else row for row in split.rows]
    return replace(split, rows=rows)
