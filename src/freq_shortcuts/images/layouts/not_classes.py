"""The signs that folders are patients, parts of a download or sources, and not classes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import pandas as pd

from freq_shortcuts.images.dicom import header_columns
from freq_shortcuts.images.folders import files_in, subfolders
from freq_shortcuts.images.layouts.layout import Place
from freq_shortcuts.images.layouts.listed_labels import LABELS
from freq_shortcuts.images.layouts.masks import IMAGE_FOLDERS
from freq_shortcuts.images.splits import split_kind, words_of
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.tables import JSON_LINES, WORKBOOKS, TextTable, read_table

_PIECES = IMAGE_FOLDERS | set(
    "part batch shard chunk vol volume folder fold split set subset disk archive zip data "
    "patient pat pt pid subject subj sub participant case study series scan exam session visit "
    "video seq sequence slide site".split()
)
_NUMBERED_CLASSES = {"class", "label", "category", "cat", "type", "grade", "species", "n", "c"}
_ID = re.compile(r"\d+(\.\d+){4,}|[1-9]\d{4,}|(?=.*\d)[0-9a-f-]{16,}", re.IGNORECASE)
_LABEL_COLUMNS = [*LABELS, "y", "dx", "diagnosis", "finding", "breed", "species", "level"]
_OF_A_CLASS = re.compile("class|label|categor|name|wnid|synset")
_LISTS, _LARGEST_LIST = (".csv", ".tsv", *JSON_LINES, *WORKBOOKS), 100 << 20
_NO_CLASS = "test val valid validation pred predict prediction unlabeled unlabelled".split()
_OUTCOMES = ({"positive", "negative"}, {"normal", "abnormal"}, {"benign", "malignant"})
_MOSTLY, _PROBED = 0.9, 5


def lists_beside(place: Place) -> list[Path]:
    folders = (*place.above, place.path)
    return [path for f in folders for path in files_in(f) if path.suffix.lower() in _LISTS]


def lists_in(folder: Path) -> list[Path]:
    return [path for path in files_in(folder) if path.suffix.lower() in (*_LISTS, ".txt")]


def refusal(place: Place, reason: str, remedy: str = "") -> InputError:
    """Without a `remedy`, the user is pointed to a list."""
    inner = [path for f in list(subfolders(place.path).values())[:5] for path in lists_in(f)]
    lists = listing(lists_beside(place) or inner, 3)
    remedy = remedy or (
        f"Give the list that holds the labels ({lists})"
        if lists
        else "Give a folder with a folder for each class, or a list with the columns path and label"
    )
    return InputError(
        f"In '{place.path}', {reason}. {remedy}. If these folders are the classes, set "
        "class_folders (--class-folders)."
    )


def check_names(place: Place, folders: Mapping[str, Path]) -> None:
    """By the names of the `folders` and of those in them."""
    shown = listing(folders, 3)
    if sum(name.lower() in IMAGE_FOLDERS for name in folders) and len(folders) <= 5:
        raise refusal(place, f"the folders {shown} seem to be kinds of files, not classes")
    if len({split_kind(name) for name in folders} - {None}) > 1 and _most(map(split_kind, folders)):
        raise refusal(place, f"the folders {shown} seem to be splits, and hold no class folders")
    count = max(Counter(re.sub(r"\d+", "", name) for name in folders).values())
    if _most(_is_a_piece(name, 2 * count > len(folders)) for name in folders):
        raise refusal(place, f"the folders {shown} seem to be patients or parts, not classes")
    if odd := [name for name in folders if name.lower() in _NO_CLASS]:
        raise refusal(place, f"the folder {odd[0]} seems to be no class", "Move it away")
    inner = {name: _inner_folders(folder) for name, folder in folders.items()}
    counts = Counter(name for names in inner.values() for name in names)
    for own in inner.values():  # such as photo/dog beside renditions/sketch/dog
        deeper = {name for folder in list(own.values())[:_PROBED] for name in subfolders(folder)}
        counts.update((deeper - own.keys()) & counts.keys())
    shared = [name for name, count in counts.items() if count > 1]
    kinds_of_files = any(name.lower() in IMAGE_FOLDERS for name in shared)
    if (
        len(shared) > 1
        and not kinds_of_files
        and 2 * sum(counts[n] for n in shared) >= counts.total()
    ):
        raise refusal(
            place,
            f"the folders {shown} hold the same folders ({listing(shared, 3)}), so either may be "
            "the classes",
            f"If the inner ones are, give one of the outer, such as {min(folders.values())}, "
            "or a list with the columns path and label",
        )


def _inner_folders(folder: Path) -> dict[str, Path]:
    """Through a lone `images/`."""
    inner = subfolders(folder)
    lone = [
        path for name, path in inner.items() if len(inner) == 1 and name.lower() in IMAGE_FOLDERS
    ]
    return subfolders(lone[0]) if lone else inner


def _most(answers: Iterator[object]) -> bool:
    given = list(map(bool, answers))
    return 2 * sum(given) > len(given)


def _is_a_piece(name: str, in_a_series: bool) -> bool:
    """Such as `part_2`, `patient17`, `LIDC-0001` or a UID, but not `class_007` or `001.Gull`.

    The names `in_a_series` differ only in their numbers.
    """
    words = words_of(name)
    if _ID.fullmatch(name) or len(words) < 2:
        return bool(_ID.fullmatch(name))
    marked = [(a, b) for a, b in zip(words, words[1:], strict=False) if b.isdigit() or len(b) == 1]
    if any(word in _PIECES for word, _ in marked):
        return True
    serial = (len(b) >= 3 and not a.isdigit() and a not in _NUMBERED_CLASSES for a, b in marked)
    return in_a_series and any(serial)


def check_contents(place: Place, found: Mapping[str, Sequence[Path]]) -> None:
    """By what DICOM's headers, and any list nearby, say of the images `found` in each folder."""
    few = [paths[:: max(1, len(paths) // _PROBED)] for paths in found.values()]
    patients = [set(header_columns(paths).get("patient", [""])) for paths in few]
    if all(len(ids) == 1 for ids in patients) and len(set.union(*patients) - {""}) == len(found):
        raise refusal(place, "each folder holds the files of one PatientID")
    below = [
        {
            folder.name
            for p in paths
            for folder in p.parents[: len(p.relative_to(place.path).parts) - 2]
        }
        for paths in found.values()
    ]
    words = [{word for name in names for word in words_of(name)} for names in below]
    if pair := next((pair for pair in _OUTCOMES if _most(pair <= own for own in words)), None):
        reason = f"the folders {listing(found, 3)} each hold both {' and '.join(sorted(pair))} ones"
        raise refusal(place, reason, "Give a list with the columns path and label")
    for path in lists_beside(place):
        table = None
        with suppress(InputError):  # it is a table of something else
            if path.stat().st_size <= _LARGEST_LIST:
                table = read_table(path, *((name,) for name in _LABEL_COLUMNS))
        if table and (column := _other_labels(table, found)):
            reason = f"the folders {listing(found, 3)} are not the classes that {path.name} gives"
            raise refusal(place, reason, f"Give the list {path}, with label_column={column}")


def _other_labels(table: TextTable, found: Mapping[str, Sequence[Path]]) -> str | None:
    """A column of labels, if the table lists these files or folders and none fits the folders."""
    labels = [name for name in _LABEL_COLUMNS if name in table.cells]
    keys = [(key, name) for name, paths in found.items() for p in paths for key in _keys(p.parts)]
    counts = Counter(key for key, _ in keys)
    folder_of = {key: name for key, name in keys if counts[key] == 1}
    for column, cells in table.cells.drop(columns=labels).items():
        written = (_keys(PureWindowsPath(cell).parts) for cell in cells)
        folders = pd.Series([next(filter(None, map(folder_of.get, k)), None) for k in written])
        if set(cells) >= set(found) and not _OF_A_CLASS.search(str(column)):
            folders = pd.Series([cell if cell in found else None for cell in cells])
        elif 2 * folders.count() < sum(map(len, found.values())):
            continue
        tables = (pd.crosstab(folders.to_numpy(), table.cells[n].to_numpy()) for n in labels)
        if not any(map(_one_to_one, tables)):
            return table.headings[labels[0]]
    return None


def _keys(parts: Sequence[str]) -> list[str]:
    """A file's name without its extension, after up to two of its folders, and then alone."""
    stem = parts[-1].rpartition(".")[0] or parts[-1] if parts else ""
    return list(dict.fromkeys("/".join([*parts[-depth:-1], stem]) for depth in (3, 2, 1)))


def _one_to_one(counts: pd.DataFrame) -> bool:
    values = counts.to_numpy()
    return bool(min(values.max(0).sum(), values.max(1).sum()) >= _MOSTLY * values.sum())
