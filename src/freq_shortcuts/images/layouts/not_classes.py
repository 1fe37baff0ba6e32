"""The signs that folders are patients, parts of a download or sources, and not classes."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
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

ImagesByFolder = Mapping[str, Sequence[Path]]  # by the name of the folder

# Before a number, these words name a part of a data set, and those below name a class.
_PART_WORDS = IMAGE_FOLDERS | set(
    "part batch shard chunk vol volume folder fold split set subset disk archive zip data "
    "patient pat pt pid subject subj sub participant case study series scan exam session visit "
    "video seq sequence slide site".split()
)
_CLASS_WORDS = {"class", "label", "category", "cat", "type", "grade", "species", "n", "c"}
# A UID with dots, a number of five digits or more, or a long hexadecimal one.
_ID = re.compile(r"\d+(\.\d+){4,}|[1-9]\d{4,}|(?=.*\d)[0-9a-f-]{16,}", re.IGNORECASE)
_LABEL_COLUMNS = [*LABELS, "y", "dx", "diagnosis", "finding", "breed", "species", "level"]
_CLASS_HEADING = re.compile("class|label|categor|name|wnid|synset")
_LIST_ENDINGS = (".csv", ".tsv", *JSON_LINES, *WORKBOOKS)
_NEVER_CLASSES = "test val valid validation pred predict prediction unlabeled unlabelled".split()
_OUTCOMES = ({"positive", "negative"}, {"normal", "abnormal"}, {"benign", "malignant"})
_LARGEST_LIST = 100 << 20  # bytes. A larger list is not read to check the folders
_MIN_AGREEMENT = 0.9  # the share of images on which a list's labels must match the folders
_SAMPLE_SIZE = 5  # how many of a folder's subfolders or files are looked at; a round figure
_MAX_KINDS_OF_FILES = 5  # among more folders than these, one called `images` may be a class
_SERIAL_DIGITS = 3  # a number of so many digits may be a serial number


def lists_beside(place: Place) -> list[Path]:
    """Return the tables in the folder `place`, and in the folders that led to it."""
    files = (path for folder in (*place.above, place.path) for path in files_in(folder))
    return [path for path in files if path.suffix.lower() in _LIST_ENDINGS]


def lists_in(folder: Path) -> list[Path]:
    """Return the tables and the text files in `folder`."""
    return [path for path in files_in(folder) if path.suffix.lower() in (*_LIST_ENDINGS, ".txt")]


def _refusal(place: Place, reason: str, remedy: str = "") -> InputError:
    """Return the error that the folders in `place` are no classes.

    Without a `remedy`, the user is pointed to a list.
    """
    first_folders = list(subfolders(place.path).values())[:_SAMPLE_SIZE]
    inner_lists = [path for folder in first_folders for path in lists_in(folder)]
    lists = listing(lists_beside(place) or inner_lists, 3)
    if not remedy and lists:
        remedy = f"Give the list that holds the labels ({lists})"
    elif not remedy:
        remedy = (
            "Give a folder with a folder for each class, or a list with the columns path and label"
        )
    return InputError(
        f"In '{place.path}', {reason}. {remedy}. If these folders are the classes, set "
        "class_folders (--class-folders)."
    )


def check_names(place: Place, folders: Mapping[str, Path]) -> None:
    """Refuse `folders` whose names, or those of their subfolders, show that they are no classes."""
    names = list(folders)
    shown = listing(names, 3)
    if _are_kinds_of_files(names):
        raise _refusal(place, f"the folders {shown} seem to be kinds of files, not classes")
    if _are_splits(names):
        raise _refusal(place, f"the folders {shown} seem to be splits, and hold no class folders")
    if _are_parts(names):
        raise _refusal(place, f"the folders {shown} seem to be patients or parts, not classes")
    if odd := [name for name in names if name.lower() in _NEVER_CLASSES]:
        raise _refusal(place, f"the folder {odd[0]} seems to be no class", "Move it away")
    if shared := _shared_subfolders(folders.values()):
        raise _refusal(
            place,
            f"the folders {shown} hold the same folders ({listing(shared, 3)}), so either may be "
            "the classes",
            f"If the inner ones are, give one of the outer, such as {min(folders.values())}, "
            "or a list with the columns path and label",
        )


def _are_kinds_of_files(names: Sequence[str]) -> bool:
    """Return whether the folders are few, and one of them has a name such as `images`."""
    has_image_folder = any(name.lower() in IMAGE_FOLDERS for name in names)
    return has_image_folder and len(names) <= _MAX_KINDS_OF_FILES


def _are_splits(names: Sequence[str]) -> bool:
    """Return whether most of the folders are named after splits, and not all after the same."""
    kinds = [split_kind(name) for name in names]
    return len(set(kinds) - {None}) > 1 and _most(kind is not None for kind in kinds)


def _are_parts(names: Sequence[str]) -> bool:
    """Return whether most of the folders are named as patients or parts of a download are."""
    without_numbers = Counter(re.sub(r"\d+", "", name) for name in names)
    in_a_series = max(without_numbers.values()) > len(names) / 2
    return _most(_is_a_part(name, in_a_series) for name in names)


def _is_a_part(name: str, in_a_series: bool) -> bool:
    """Return whether a folder's name is like `part_2`, `patient17`, `LIDC-0001` or a UID.

    `class_007` and `001.Gull` are not. An unknown word before a serial number counts only
    `in_a_series`, where most of the folders' names differ only in their numbers.
    """
    if _ID.fullmatch(name):
        return True
    for word, following in itertools.pairwise(words_of(name)):
        is_counted = following.isdigit() or len(following) == 1  # as in `part_2` or `part_b`
        if not is_counted:
            continue
        if word in _PART_WORDS:
            return True
        is_serial = len(following) >= _SERIAL_DIGITS and not word.isdigit()
        if in_a_series and is_serial and word not in _CLASS_WORDS:
            return True
    return False


def _shared_subfolders(folders: Iterable[Path]) -> list[str]:
    """Return the names of subfolders that recur in the `folders`, if those may be the classes.

    They may if there are several, none is a name such as `images`, and they make up at least half
    of all the subfolders. Otherwise the list is empty.
    """
    all_subfolders = [_inner_folders(folder) for folder in folders]
    counts = Counter(name for inner in all_subfolders for name in inner)
    for inner in all_subfolders:  # such as photo/dog beside renditions/sketch/dog
        sample = list(inner.values())[:_SAMPLE_SIZE]
        deeper = {name for folder in sample for name in subfolders(folder)}
        counts.update((deeper - inner.keys()) & counts.keys())
    shared = [name for name, count in counts.items() if count > 1]
    if len(shared) < 2 or any(name.lower() in IMAGE_FOLDERS for name in shared):
        return []
    shared_count = sum(counts[name] for name in shared)
    return shared if shared_count >= counts.total() / 2 else []


def _inner_folders(folder: Path) -> dict[str, Path]:
    """Return the subfolders of `folder`, or if its only one is like `images/`, those of that."""
    inner = subfolders(folder)
    if len(inner) == 1:
        name, only_folder = next(iter(inner.items()))
        if name.lower() in IMAGE_FOLDERS:
            return subfolders(only_folder)
    return inner


def _most(conditions: Iterable[bool]) -> bool:
    """Return whether more than half of the `conditions` hold."""
    answers = list(conditions)
    return answers.count(True) > len(answers) / 2


def check_contents(place: Place, images: ImagesByFolder) -> None:
    """Refuse folders that are no classes by DICOM's headers, their subfolders or a list nearby."""
    shown = listing(images, 3)
    if _has_one_patient_each(images):
        raise _refusal(place, "each folder holds the files of one PatientID")
    if outcomes := _outcomes_inside(images, place.path):
        reason = f"the folders {shown} each hold both {' and '.join(sorted(outcomes))} ones"
        raise _refusal(place, reason, "Give a list with the columns path and label")
    for path in lists_beside(place):
        table = _table_with_labels(path)
        if table is None:
            continue
        if column := _conflicting_label_column(table, images):
            reason = f"the folders {shown} are not the classes that {path.name} gives"
            raise _refusal(place, reason, f"Give the list {path}, with label_column={column}")


def _has_one_patient_each(images: ImagesByFolder) -> bool:
    """Return whether each folder holds the DICOM files of a patient of its own, by a sample."""
    patients_by_folder = []
    for paths in images.values():
        step = max(1, len(paths) // _SAMPLE_SIZE)
        patients_by_folder.append(set(header_columns(paths[::step]).get("patient", [""])))
    if any(len(patients) != 1 for patients in patients_by_folder):
        return False
    all_patients = set.union(*patients_by_folder) - {""}
    return len(all_patients) == len(images)


def _outcomes_inside(images: ImagesByFolder, root: Path) -> set[str] | None:
    """Return two outcomes, such as benign and malignant, if most folders have subfolders of both.

    `root` holds the folders.
    """
    words_by_folder = []
    for paths in images.values():
        subfolder_names = {name for path in paths for name in path.relative_to(root).parts[1:-1]}
        words_by_folder.append({word for name in subfolder_names for word in words_of(name)})
    for outcomes in _OUTCOMES:
        if _most(outcomes <= words for words in words_by_folder):
            return outcomes
    return None


def _table_with_labels(path: Path) -> TextTable | None:
    """Return the table at `path`, or None if it is too large or has no column of labels."""
    headers = [(name,) for name in _LABEL_COLUMNS]
    with suppress(InputError):  # it is a table of something else
        if path.stat().st_size <= _LARGEST_LIST:
            return read_table(path, *headers)
    return None


def _conflicting_label_column(table: TextTable, images: ImagesByFolder) -> str | None:
    """Return the heading of the table's labels, if the table contradicts the folders.

    It does if a column lists the folders, or at least half of their `images`, and none of its
    columns of labels matches the folders one to one.
    """
    label_columns = [name for name in _LABEL_COLUMNS if name in table.cells]
    folder_by_key = _folders_by_unique_key(images)
    image_count = sum(len(paths) for paths in images.values())
    for column, cells in table.cells.drop(columns=label_columns).items():
        lists_folders = set(cells) >= set(images) and not _CLASS_HEADING.search(str(column))
        if lists_folders:
            folders = pd.Series([cell if cell in images else None for cell in cells])
        else:
            folders = pd.Series([_folder_of_file(cell, folder_by_key) for cell in cells])
            if folders.count() < image_count / 2:
                continue
        if not any(_match_one_to_one(folders, table.cells[name]) for name in label_columns):
            return table.headings[label_columns[0]]
    return None


def _folders_by_unique_key(images: ImagesByFolder) -> dict[str, str]:
    """Return the folder of each image, under those of its `_file_keys` that no other image has."""
    pairs = [
        (key, folder)
        for folder, paths in images.items()
        for path in paths
        for key in _file_keys(path.parts)
    ]
    counts = Counter(key for key, _ in pairs)
    return {key: folder for key, folder in pairs if counts[key] == 1}


def _folder_of_file(listed_path: str, folder_by_key: Mapping[str, str]) -> str | None:
    """Return the folder that holds the image at `listed_path`, or None if none does."""
    for key in _file_keys(PureWindowsPath(listed_path).parts):
        if folder := folder_by_key.get(key):
            return folder
    return None


def _file_keys(parts: Sequence[str]) -> list[str]:
    """Return the keys by which a file is looked up: `b/c/1`, `c/1` and `1` for `a/b/c/1.png`."""
    name = parts[-1] if parts else ""
    stem = name.rpartition(".")[0] or name
    keys = ["/".join([*parts[-depth:-1], stem]) for depth in (3, 2, 1)]
    return list(dict.fromkeys(keys))


def _match_one_to_one(folders: pd.Series, labels: pd.Series) -> bool:
    """Return whether, on nearly all lines, the folder tells the label and the label the folder."""
    counts = pd.crosstab(folders.to_numpy(), labels.to_numpy()).to_numpy()
    in_usual_folder = counts.max(axis=0).sum()
    with_usual_label = counts.max(axis=1).sum()
    return bool(min(in_usual_folder, with_usual_label) >= _MIN_AGREEMENT * counts.sum())
