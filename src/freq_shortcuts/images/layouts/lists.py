"""Lists of image files and their labels: CSV, text, JSON Lines, Parquet or a workbook."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath

import pandas as pd
import pyarrow.parquet as pq

from freq_shortcuts.images.decoding import EXTENSIONS
from freq_shortcuts.images.folders import subfolders
from freq_shortcuts.images.labelling import Names
from freq_shortcuts.images.layouts.layout import Layout, Place
from freq_shortcuts.images.layouts.listed_labels import LABELS, Unlabelled, listed_classes
from freq_shortcuts.images.layouts.listed_paths import locate_files
from freq_shortcuts.images.layouts.official_splits import Splits, folder_splits, listed_splits
from freq_shortcuts.images.layouts.split_files import is_note_folder, split_lists
from freq_shortcuts.images.layouts.table_layout import table_layout
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.splits import ALL, split_kind
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.paths import local
from freq_shortcuts.utils.tables import PARQUET, WORKBOOKS, Rows, TextTable, column_name, read_table

# The usual names of the files' column, in the order in which they are looked for.
_PATH_COLUMNS = (
    "path filepath file_path image_path img_path file filename file_name image "
    "image_name img_filename image_index image_id id"
).split()
_HEADER_HINT = "Add such a first line, or if it has one, set path_column and label_column."
_METADATA_FILES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_UNREADABLE_ENDINGS = (".zip", ".gz", ".npy", ".arrow", ".h5", ".json")
_FIELD = re.compile(r"\{([^{}]+)\}")  # a column, in a pattern of paths
_BUILT_COLUMN = "path from the pattern"
_CHUNK_BYTES = 1 << 24  # read at a time to count lines; a round figure
_LINES_SEARCHED = 10  # at the top of a list, for the first that names an image; a round figure


def listed_files(place: Place) -> Layout:
    """Return the layout of a list of files and labels. As the last reader, refuse anything else."""
    path = place.path
    options = place.options
    if path.suffix.lower() in (*EXTENSIONS, *_UNREADABLE_ENDINGS):
        raise InputError(
            f"'{path}' is a {path.suffix} file. Give a folder of class folders, a list of files "
            "and labels, Parquet files, tar shards or an .npz file."
        )
    check_count(_line_count(path) - 1, path)  # one line is the header
    table, path_column = _table_of_files(path, options)
    root = Path(local(options.image_root)).expanduser() if options.image_root else path.parent
    find_files = partial(locate_files, root=root, source=path)

    def find_splits(classes: Names) -> Splits:
        return _official_splits(place, list(table.cells[path_column]), classes, root)

    return table_layout(table, path_column, find_files, options, find_splits=find_splits)


def _table_of_files(path: Path, options: ImageOptions) -> tuple[TextTable, str]:
    """Return the list, and its column that names the files.

    The header is a line that names both files and labels, or failing that, only the files.
    """
    read = partial(read_table, path, hint=_HEADER_HINT, completed=_with_header)
    if fields := _FIELD.findall(options.path_column or ""):
        table = read([column_name(field) for field in fields])
        return _with_built_paths(table, str(options.path_column)), _BUILT_COLUMN
    path_columns = [column_name(options.path_column)] if options.path_column else _PATH_COLUMNS
    label_columns = [column_name(options.label_column)] if options.label_column else LABELS
    labelled_headers = [(files, labels) for files in path_columns for labels in label_columns]
    unlabelled_headers = [(files,) for files in path_columns]
    try:
        table = read(*labelled_headers)
    except InputError as no_header:
        try:
            table = read(*unlabelled_headers)
        except InputError:
            raise _no_column_of_files(path, options) or no_header from None
    return table, next(name for name in path_columns if name in table.cells)


def _no_column_of_files(path: Path, options: ImageOptions) -> InputError | None:
    """Return the error for a list whose header lacks the files' column, or None if it has none.

    The header is recognised by its other columns: of labels, groups or splits.
    """
    settings = (options.label_column, options.group_column, options.label)
    named_columns = [column_name(name) for name in settings if name]
    headers = [(name,) for name in [*named_columns, *LABELS, "split"]]
    try:
        table = read_table(path, *headers)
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
    paths = pd.Series("", table.cells.index)
    for number, piece in enumerate(_FIELD.split(pattern)):
        is_column = number % 2 == 1  # plain text and columns take turns
        paths += table.cells[column_name(piece)] if is_column else piece
    return replace(table, cells=table.cells.assign(**{_BUILT_COLUMN: paths}))


def _official_splits(place: Place, texts: list[str], classes: Names, root: Path) -> Splits:
    """Return the splits that the files' folders, or files beside the list, make of its lines.

    Args:
        place: The list.
        texts: Each line's path, as it is written.
        classes: Each line's class.
        root: The folder at which the paths start.
    """
    if place.options.split == ALL:
        return {ALL: list(range(len(texts)))}
    names = [place.path.stem, *(folder.name for folder in place.above[1:])]
    if any(split_kind(name) for name in names):
        return {}  # the list is that of one split
    if splits := folder_splits(texts, classes):
        return splits
    folders = subfolders(root) if root.is_dir() else {}
    kinds = {split_kind(name) for name in folders} - {None}
    if len(kinds) > 1:  # the paths may start in those folders
        with suppress(InputError):  # reading the files says what is wrong
            files = locate_files(filter(None, texts), root, place.path)
            paths = [files[text].as_posix() if text else "" for text in texts]
            if splits := folder_splits(paths, classes):
                return splits
    folder = place.path.absolute().parent
    searched = [folder, folder.parent] if is_note_folder(folder.name) else [folder]
    lists = [split for split in split_lists(searched) if not split.path.samefile(place.path)]
    return listed_splits(texts, lists, require_whole_set=True)


def metadata_of(folder: Path) -> Path | None:
    """Return the list in a folder of Hugging Face's `imagefolder`, or None if it has none.

    Such a list names its files in the column `file_name`.
    """
    for name in _METADATA_FILES:
        path = folder / name
        if path.is_file():
            with suppress(InputError):
                return read_table(path, ("file_name",)).path
    return None


def metadata_folder(place: Place) -> Layout | None:
    """Return the layout of a folder with a list such as `metadata.csv`, or None for another place.

    A list with no labels, such as one of captions, leaves the classes to the folders.
    """
    if not place.path.is_dir() or place.options.class_folders:
        return None
    path = metadata_of(place.path)
    if path is None:
        return None
    if len(subfolders(place.path)) > 1 and not place.options.label_column:
        try:
            table, path_column = _table_of_files(path, place.options)
            listed_classes(table, place.options, path_column, {})
        except Unlabelled:
            return None
    return listed_files(place.inside(path))


def _line_count(path: Path) -> int:
    """Return the number of a list's lines, header included, without holding the file in memory.

    It is 0 for a workbook, and for a file that can't be read.
    """
    with suppress(OSError, ValueError):  # reading it as a table says what is wrong
        if path.suffix.lower() in PARQUET:
            return int(pq.read_metadata(path).num_rows) + 1
        if path.suffix.lower() not in WORKBOOKS:
            with path.open("rb") as file:
                chunks = iter(partial(file.read, _CHUNK_BYTES), b"")
                return sum(chunk.count(b"\n") for chunk in chunks)
    return 0


def _with_header(rows: Rows) -> Rows:
    """Return the `rows`, by line number, with a missing or incomplete header filled in.

    CelebA's header leaves out the files' column, and a list of `FILE LABEL` may have no header.
    """
    top_lines = [line for line, cells in rows.items() if any(cells)][:_LINES_SEARCHED]
    first_image_line = next((line for line in top_lines if _starts_with_image(rows[line])), None)
    if first_image_line is None:
        return rows
    width = len(rows[first_image_line])
    if first_image_line == top_lines[0]:
        return {0: _default_header(width)} | rows
    header_line = top_lines[top_lines.index(first_image_line) - 1]
    header = rows[header_line]
    names_the_files = any(column_name(heading) in _PATH_COLUMNS for heading in header)
    if len(header) == width - 1 and not names_the_files:
        return rows | {header_line: ["path", *header]}
    return rows


def _starts_with_image(cells: Sequence[str]) -> bool:
    return PurePath(cells[0]).suffix.lower() in EXTENSIONS


def _default_header(width: int) -> list[str]:
    """Return a header for a list of `width` columns that has none."""
    if width == 2:
        return ["path", "label"]
    return ["path", *(f"column {number}" for number in range(2, width + 1))]
