"""From a table with a line for each image to a layout. Lists and both kinds of shards share it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from freq_shortcuts.images.decoding import File
from freq_shortcuts.images.files import ImageFiles, labelled_files
from freq_shortcuts.images.labelling import Classes, Names
from freq_shortcuts.images.layouts.layout import Layout
from freq_shortcuts.images.layouts.listed_labels import Unlabelled, listed_classes
from freq_shortcuts.images.layouts.official_splits import Splits
from freq_shortcuts.images.options import ImageOptions, ShiftedOptions
from freq_shortcuts.images.splits import SPLIT_KINDS
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import say_once
from freq_shortcuts.utils.tables import TextTable, column_name

NO_LABEL = "NaN"  # the cell of an image whose class is unknown
_NEEDLESS_ENDING = r"(?<=\d)[.,]0+$|\.+$"  # of a split's name, as in `1.0` or `val.`


def table_layout(
    table: TextTable,
    path_column: str,
    find_files: Callable[[Sequence[str]], Mapping[str, File]],
    options: ImageOptions,
    declared_classes: Mapping[str, Sequence[str]] | None = None,
    find_splits: Callable[[Names], Splits] | None = None,
) -> Layout:
    """Return the layout of a `table` that has a line for each image.

    Args:
        table: Its columns give the labels, and perhaps the splits and the groups.
        path_column: The column that names the files.
        find_files: Returns the file for each of the given cells of that column.
        options: What the user said about the images.
        declared_classes: By column, the class names that the source declares for it.
        find_splits: Returns the splits, given each line's class. It is used where no column does.
    """
    try:
        classes, label_columns = listed_classes(table, options, path_column, declared_classes or {})
    except Unlabelled:
        if not isinstance(options, ShiftedOptions):
            raise
        _check_no_column_of_classes(table, options.audited)
        classes, label_columns = Classes([None] * len(table.cells)), []
    group_column = _group_column(table, options)
    split_column, splits = _splits_in_column(table, [path_column, *label_columns])
    if not splits and find_splits:
        splits = find_splits(classes.names)
    used_columns = [path_column, split_column, group_column, *label_columns]

    def read(split: str | None) -> ImageFiles:
        """Return the images of the `split`, each once, in the order of their files."""
        rows = splits[str(split)] if splits else list(range(len(table.cells)))
        _say_other_splits(splits, split)
        lines = replace(table, cells=table.cells.iloc[rows])
        required_columns = [path_column, group_column] if group_column else [path_column]
        lines.check_filled(*required_columns)
        texts = list(lines.cells[path_column])
        groups = list(lines.cells[group_column]) if group_column else None
        file_of = find_files(texts)
        files = [file_of[text] for text in texts]
        kept = _first_row_of_each_file(lines, path_column, files, classes.among(rows).names, groups)
        other_columns = lines.cells.iloc[kept][lines.cells.columns.difference(used_columns)]
        return labelled_files(
            table.path,
            [files[row] for row in kept],
            classes.among([rows[row] for row in kept]),
            options,
            other_columns,
            None if groups is None else [groups[row] for row in kept],
        )

    labelled = {split for split, rows in splits.items() if any(classes.among(rows).names)}
    if options.keeps_unlabelled and not labelled:
        labelled = set(splits)
    for split in sorted(set(splits) - labelled):
        say_once(f"Leaving out the split '{split}' of {table.path}, which has no labels.")
    return Layout(read, labelled)


def _check_no_column_of_classes(table: TextTable, audited: Sequence[str]) -> None:
    """Refuse a list that would be taken for unlabelled, though a column names the classes."""
    for column, cells in table.cells.items():
        texts = set(cells) - {""}
        if texts and texts <= set(audited):
            raise InputError(
                f"In {table.path}, the column '{table.headings.get(str(column), column)}' seems to "
                "hold the labels. Call it label, or remove it."
            )


def class_name_at(number: int, names: Sequence[str], source: Path, written: object) -> str:
    """Return the name of the class `number`, or `NO_LABEL` for a negative number.

    A number beyond the `names` is refused, and is shown as it is `written` in the `source`.
    """
    if number < 0:
        return NO_LABEL
    if number >= len(names):
        raise InputError(
            f"{source} has {len(names)} class names, and a label {written}. Correct it."
        )
    return names[number]


def _group_column(table: TextTable, options: ImageOptions) -> str | None:
    """Return the column of the groups, if the user names one. Refuse one that the table lacks."""
    if not options.group_column:
        return options.group_column
    column = column_name(options.group_column)
    if column and column not in table.cells:
        raise InputError(
            f"{table.path} has no column '{options.group_column}', only "
            f"{listing(table.cells, 10)}. Check group_column."
        )
    return column


def _say_other_splits(splits: Splits, chosen: str | None) -> None:
    """Say how many lines the other splits have, the smallest first, so that a typo shows."""
    sizes = Counter({name: len(rows) for name, rows in splits.items() if name != chosen})
    if sizes:
        counts = (f"{count:,} of '{name}'" for name, count in reversed(sizes.most_common()))
        say_once(f"Beside the split '{chosen}', the list has these lines: {listing(counts)}.")


def _first_row_of_each_file(
    table: TextTable,
    path_column: str,
    files: Sequence[File],
    labels: Names,
    groups: Sequence[str] | None,
) -> list[int]:
    """Return the row at which the `table` first names each file, in the order of the files.

    `files`, `labels` and `groups` have an entry for each row. A file that comes again with
    another label or group is refused.
    """
    first_rows: dict[File, int] = {}
    for row, file in enumerate(files):
        first = first_rows.setdefault(file, row)
        if labels[first] != labels[row] or (groups and groups[first] != groups[row]):
            remedy = "An earlier line gives it another label or group."
            raise table.fault(table.cells.index[row], path_column, remedy)
    if repeated := len(files) - len(first_rows):
        say_once(f"Leaving out {repeated} repeated lines of {table.path}.")
    return [first_rows[file] for file in sorted(first_rows)]


def _splits_in_column(table: TextTable, excluded: list[str]) -> tuple[str, Splits]:
    """Return the column that gives the splits, and the rows of each split.

    The last resort is the column `is_valid`. If the table lacks that too, there are no splits.
    The `excluded` columns are not looked at.
    """
    cells = table.cells.drop(columns=excluded)
    column = _column_of_split_names(cells, table.path)
    if column is None:
        column = "is_valid"
        flags = table.flags(column) if column in cells else []
        names = ["val" if is_valid else "train" for is_valid in flags]
    else:
        table.check_filled(column)
        normalised = cells[column].str.normalize("NFKC").str.lower()
        names = list(normalised.str.replace(_NEEDLESS_ENDING, "", regex=True))
    splits: Splits = {}
    for row, name in enumerate(names):
        splits.setdefault(name, []).append(row)
    return column, splits


def _column_of_split_names(cells: pd.DataFrame, source: Path) -> str | None:
    """Return the column `split` or `partition`, or else the one that names several splits."""
    for column in ("split", "partition"):
        if column in cells:
            return column
    candidates = [column for column in cells.columns if len(_split_kinds(cells[column])) > 1]
    if len(candidates) > 1:
        raise InputError(f"{source} has splits in {listing(candidates)}. Call one column split.")
    return candidates[0] if candidates else None


def _split_kinds(column: pd.Series) -> set[str]:
    """Return which of `train`, `val` and `test` the cells of a column name."""
    texts = (text.lower() for text in set(column))
    return {SPLIT_KINDS[text] for text in texts if text in SPLIT_KINDS}
