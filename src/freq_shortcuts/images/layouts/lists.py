"""Lists of image files and their labels: CSV, text, JSON Lines, Parquet or a workbook."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath

import pandas as pd
import pyarrow.parquet as pq

from freq_shortcuts.images.decoding import EXTENSIONS, File
from freq_shortcuts.images.files import ImageFiles, labelled_files
from freq_shortcuts.images.folders import subfolders
from freq_shortcuts.images.labelling import Names
from freq_shortcuts.images.layouts.layout import Layout, Place
from freq_shortcuts.images.layouts.listed_labels import LABELS, Unlabelled, listed_classes
from freq_shortcuts.images.layouts.listed_paths import located
from freq_shortcuts.images.layouts.official_splits import Splits, folder_splits, listed_splits
from freq_shortcuts.images.layouts.split_files import is_note_folder, split_lists
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.splits import ALL, SPLIT_KINDS, split_kind
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.paths import local
from freq_shortcuts.utils.progress import say_once
from freq_shortcuts.utils.tables import PARQUET, WORKBOOKS, Rows, TextTable, column_name, read_table

_PATHS = "path filepath file_path image_path img_path file filename file_name image".split()
_PATHS += "image_name img_filename image_index image_id id".split()
_HINT = "Add such a first line, or if it has one, set path_column and label_column."
_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_NO_PICTURES = (".zip", ".gz", ".npy", ".arrow", ".h5", ".json")
_FIELD = re.compile(r"\{([^{}]+)\}")  # a column, in a pattern of paths
_BUILT = "path from the pattern"


def listed_files(place: Place) -> Layout:
    path, options = place.path, place.options
    if path.suffix.lower() in (*EXTENSIONS, *_NO_PICTURES):
        raise InputError(
            f"'{path}' is a {path.suffix} file. Give a folder of class folders, a list of files "
            "and labels, Parquet files, tar shards or an .npz file."
        )
    check_count(_line_count(path) - 1, path)
    table, where = _table_of_files(path, options)
    root = Path(local(options.image_root)).expanduser() if options.image_root else path.parent
    files_of = partial(located, root=root, source=path)

    def splits_of(classes: Names) -> Splits:
        return _official_splits(place, list(table.cells[where]), classes, root)

    return table_layout(table, where, files_of, options, splits_of=splits_of)


def _table_of_files(path: Path, options: ImageOptions) -> tuple[TextTable, str]:
    """Return the list, and its column that names the files."""
    read = partial(read_table, path, hint=_HINT, completed=_with_header)
    if fields := _FIELD.findall(options.path_column or ""):
        table = read(list(map(column_name, fields)))
        return _with_built_paths(table, str(options.path_column)), _BUILT
    paths = [column_name(options.path_column)] if options.path_column else _PATHS
    labels = [column_name(options.label_column)] if options.label_column else LABELS
    try:
        table = read(*((where, what) for where in paths for what in labels))
    except InputError as error:
        try:
            table = read(*((where,) for where in paths))
        except InputError:
            raise _no_column_of_files(path, options) or error from None
    return table, next(name for name in paths if name in table.cells)


def _no_column_of_files(path: Path, options: ImageOptions) -> InputError | None:
    """Return the refusal of a list that has a header, as its other columns show."""
    named = filter(None, (options.label_column, options.group_column, options.label))
    signs = [*map(column_name, named), *LABELS, "split"]
    try:
        table = read_table(path, *((name,) for name in signs))
    except InputError:
        return None
    headings = listing(filter(None, table.headings.values()), 12)
    called = f"called '{options.path_column}'" if options.path_column else "that names the files"
    return InputError(
        f"{path} has no column {called}, only {headings}. "
        "Name that column in path_column (--path-column). If the paths are built from several "
        "columns, give a pattern there, such as patches/{patient}/x_{x_coord}.png."
    )


def _with_built_paths(table: TextTable, pattern: str) -> TextTable:
    """Return the table with a column of paths, in which each `{column}` of `pattern` is filled."""
    table.check_filled(*map(column_name, _FIELD.findall(pattern)))
    built = pd.Series("", table.cells.index)
    for number, piece in enumerate(_FIELD.split(pattern)):
        built += table.cells[column_name(piece)] if number % 2 else piece
    return replace(table, cells=table.cells.assign(**{_BUILT: built}))


def _official_splits(place: Place, texts: list[str], classes: Names, root: Path) -> Splits:
    """Return the splits that the files' folders, or files beside the list, make of its lines."""
    if place.options.split == ALL:
        return {ALL: list(range(len(texts)))}
    if any(split_kind(name) for name in (place.path.stem, *(p.name for p in place.above[1:]))):
        return {}  # the list is that of one split
    if splits := folder_splits(texts, classes):
        return splits
    folders = subfolders(root) if root.is_dir() else {}
    if len({split_kind(name) for name in folders} - {None}) > 1:  # the paths may start in those
        with suppress(InputError):  # reading the files says what is wrong
            files = located(filter(None, texts), root, place.path)
            paths = [files[text].as_posix() if text else "" for text in texts]
            if splits := folder_splits(paths, classes):
                return splits
    home = place.path.absolute().parent
    homes = [home, home.parent] if is_note_folder(home.name) else [home]
    lists = [each for each in split_lists(homes) if not each.path.samefile(place.path)]
    return listed_splits(texts, lists, whole=True)


def metadata_of(folder: Path) -> Path | None:
    """The list in a folder of Hugging Face's `imagefolder`, whose files are under `file_name`."""
    for path in filter(Path.is_file, (folder / name for name in _METADATA)):
        with suppress(InputError):
            return read_table(path, ("file_name",)).path
    return None


def metadata_folder(place: Place) -> Layout | None:
    """A list with no labels, such as one of captions, leaves the classes to the folders."""
    if not place.path.is_dir() or place.options.class_folders:
        return None
    if not (path := metadata_of(place.path)):
        return None
    try:
        return listed_files(place.inside(path))
    except Unlabelled:
        if len(subfolders(place.path)) > 1 and not place.options.label_column:
            return None
        raise


def _line_count(path: Path) -> int:
    """Without holding the file."""
    with suppress(OSError, ValueError):  # reading it as a table says what is wrong
        if path.suffix.lower() in PARQUET:
            return int(pq.read_metadata(path).num_rows) + 1
        if path.suffix.lower() not in WORKBOOKS:
            with path.open("rb") as file:
                return sum(part.count(b"\n") for part in iter(partial(file.read, 1 << 24), b""))
    return 0


def _with_header(rows: Rows) -> Rows:
    """CelebA's header leaves out the files' column, and a list of `FILE LABEL` may have none."""
    filled = [line for line, cells in rows.items() if any(cells)][:10]
    first = next((n for n in filled if PurePath(rows[n][0]).suffix.lower() in EXTENSIONS), None)
    if first is None:
        return rows
    if first == filled[0]:
        others = [f"column {n}" for n in range(2, len(rows[first]) + 1)]
        return {0: ["path", *(["label"] if len(others) == 1 else others)]} | rows
    header = filled[filled.index(first) - 1]
    named = set(map(column_name, rows[header])) & set(_PATHS)
    if len(rows[header]) == len(rows[first]) - 1 and not named:
        return rows | {header: ["path", *rows[header]]}
    return rows


def table_layout(
    table: TextTable,
    where: str,
    files_of: Callable[[Sequence[str]], Mapping[str, File]],
    options: ImageOptions,
    known: Mapping[str, Sequence[str]] | None = None,
    splits_of: Callable[[Names], Splits] | None = None,
) -> Layout:
    """`files_of` finds the files that the column `where` names. `known` has columns' classes.

    Where no column gives the splits, `splits_of` finds them, from each line's class.
    """
    classes, used = listed_classes(table, options, where, known or {})
    group = options.group_column and column_name(options.group_column)
    if group and group not in table.cells:
        raise InputError(
            f"{table.path} has no column '{options.group_column}', only "
            f"{listing(table.cells, 10)}. Check group_column."
        )
    column, in_column = _splits(table, [where, *used])
    splits: Splits = {}
    for row, name in enumerate(in_column):
        splits.setdefault(name, []).append(row)
    if not splits and splits_of:
        splits = splits_of(classes.names)

    def read(split: str | None) -> ImageFiles:
        rows = splits[str(split)] if splits else list(range(len(table.cells)))
        others = Counter({name: len(lines) for name, lines in splits.items() if name != split})
        if others:  # a typo shows here
            counts = (f"{count:,} of '{name}'" for name, count in others.most_common()[::-1])
            say_once(f"Beside the split '{split}', the list has these lines: {listing(counts)}.")
        part, names = replace(table, cells=table.cells.iloc[rows]), classes.among(rows).names
        part.check_filled(where, *([group] if group else []))
        texts, members = list(part.cells[where]), list(part.cells[group]) if group else None
        files, first = files_of(texts), dict[File, int]()
        for row, text in enumerate(texts):
            earlier = first.setdefault(files[text], row)
            if names[earlier] != names[row] or (members and members[earlier] != members[row]):
                remedy = "An earlier line gives it another label or group."
                raise part.fault(part.cells.index[row], where, remedy)
        if len(first) < len(rows):
            say_once(f"Leaving out {len(rows) - len(first)} repeated lines of {table.path}.")
        kept = [first[file] for file in sorted(first)]
        rest = part.cells.iloc[kept][part.cells.columns.difference([where, column, group, *used])]
        return labelled_files(
            table.path,
            [files[texts[row]] for row in kept],
            classes.among([rows[row] for row in kept]),
            options,
            rest,
            members and [members[row] for row in kept],
        )

    labelled = {split for split, rows in splits.items() if any(classes.among(rows).names)}
    for split in sorted(set(splits) - labelled):
        say_once(f"Leaving out the split '{split}' of {table.path}, which has no labels.")
    return Layout(read, labelled)


def _splits(table: TextTable, taken: list[str]) -> tuple[str, list[str]]:
    """The column of the splits, if there is one, and each line's split."""
    cells = table.cells.drop(columns=taken)

    def kinds(column: str) -> set[str]:
        return {SPLIT_KINDS.get(text.lower(), "") for text in set(cells[column])} - {""}

    named = [name for name in ("split", "partition") if name in cells][:1]
    if len(found := named or [name for name in cells.columns if len(kinds(name)) > 1]) > 1:
        raise InputError(f"{table.path} has splits in {listing(found)}. Call one column split.")
    if found:
        table.check_filled(*found)
        names = cells[found[0]].str.normalize("NFKC").str.lower()
        return found[0], list(names.str.replace(r"(?<=\d)[.,]0+$|\.+$", "", regex=True))
    flags = table.flags("is_valid") if "is_valid" in cells else []
    return "is_valid", ["val" if valid else "train" for valid in flags]
