"""The labels of a list: a column of classes, a column of flags for each, or several in a cell.

A flag says whether an image has one label: 1 for present, 0 for absent, and NaN for unknown.
"""

import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import pandas as pd

from freq_shortcuts.images.flags import flagged_classes, flags_of, flags_of_lists, is_flags
from freq_shortcuts.images.labelling import UNKNOWN, Classes
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.tables import TextTable, column_name, to_nfc

# The usual names of the labels' column, in the order in which they are looked for.
LABELS = "label class class_name label_name category target labels finding_labels tags".split()
_NOT_FLAGS = ["is_valid", "split", "partition", "fold"]  # columns that may hold 0 and 1 too
_FLAG_VALUES = [-1, 0, 1]
_STRAY_SHARE = 0.05  # up to this share of other values is taken for mistakes in a column of flags
_LINES_FOR_ONE_STRAY = 8  # from so many lines on, one other value is always taken for a mistake


class Unlabelled(InputError):
    """A list names files, and no labels."""


def listed_classes(
    table: TextTable,
    options: ImageOptions,
    path_column: str,
    declared_classes: Mapping[str, Sequence[str]],
) -> tuple[Classes, list[str]]:
    """Return the class of each line of the `table`, and the columns that the classes come from.

    Args:
        table: The list.
        options: They may name the labels' column, or one label of multi-label images.
        path_column: The column that names the files, and so holds no labels.
        declared_classes: By column, the class names that the source declares for it.
    """
    if options.label_column:
        candidates = [column_name(options.label_column)]
    else:
        candidates = [*LABELS, *declared_classes]
    column = next((name for name in candidates if name in table.cells), None)
    label_is_a_column = options.label and column_name(options.label) in table.cells
    if not options.label_column and (label_is_a_column or column is None):
        excluded = [path_column, column_name(options.group_column or ""), *_NOT_FLAGS]
        flags = _flag_columns(table, excluded)
        columns_needed = 1 if options.label else 2
        if flags.shape[1] >= columns_needed:
            headed = flags.rename(columns=lambda name: to_nfc(table.headings[name]))
            return flagged_classes(headed, table.path, options.label, "line"), list(flags.columns)
    if column is None:
        headings = listing(table.headings.values(), 12)
        raise Unlabelled(
            f"{table.path} has no column '{candidates[0]}', only {headings}. "
            "Name the labels' column in label_column (--label-column)."
        )
    return _classes_in_column(table, column, declared_classes.get(column), options), [column]


def _classes_in_column(
    table: TextTable, column: str, class_names: Sequence[str] | None, options: ImageOptions
) -> Classes:
    """Return each line's class, from a `column` whose cells hold one label or several.

    `class_names` are those that the source declares for the column, if it does.
    """
    cells = table.cells[column].map(to_nfc)
    flags = _flags_in_cells(cells, column, class_names, label_chosen=bool(options.label))
    if flags is None:
        written = Classes.written(list(cells), class_names or options.class_names())
        return Classes(written.names, class_names)
    classes = flagged_classes(flags, table.path, options.label, None)
    if class_names or options.label:
        return classes
    return Classes(classes.names)


def _flag_columns(table: TextTable, excluded: list[str]) -> pd.DataFrame:
    """Return the table's columns of flags, as numbers. The `excluded` columns are not looked at.

    A column that has only 1 and blanks marks where its label is present. If there are several
    columns of flags, a stray value in one is refused.
    """
    cells = table.cells.drop(columns=excluded, errors="ignore")
    values = cells.apply(_as_numbers)
    is_flag = values.isin(_FLAG_VALUES)
    is_unknown = cells.apply(lambda column: column.str.casefold().isin(UNKNOWN))
    usable = is_flag | is_unknown
    always_allowed = 1 if len(cells) >= _LINES_FOR_ONE_STRAY else 0
    strays_allowed = max(_STRAY_SHARE * len(cells), always_allowed)
    has_few_strays = (~usable).sum() <= strays_allowed
    values = values.loc[:, has_few_strays & is_flag.any()]
    if values.shape[1] > 1:
        for name in values.columns:
            if not usable[name].all():
                remedy = "Write 1 for present, 0 for absent or nothing, or remove the column."
                raise table.fault(usable[name].idxmin(), name, remedy)
    flags = flags_of(values.where(usable))
    is_blank = cells[flags.columns] == ""
    has_zeros = (flags == 0).any()
    return flags.mask(is_blank & ~has_zeros, 0)


def _as_numbers(column: pd.Series) -> pd.Series:
    """Return a column of texts as numbers, with NaN for a text that is none.

    pandas writes its dummies as True and False, and NumPy its numbers with an exponent.
    """
    texts = column.str.casefold().str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-")
    return pd.to_numeric(texts.replace({"true": "1", "false": "0"}), errors="coerce")


def _flags_in_cells(
    cells: pd.Series, column: str, class_names: Sequence[str] | None, label_chosen: bool
) -> pd.DataFrame | None:
    """Return a flag for each line and label, or None if each of the `cells` is one class's name.

    Args:
        cells: They may be lists of labels, as `a|b` or `["a", "b"]`, or of flags, as `[0, 1]`.
        column: The name of their column.
        class_names: Those that the source declares for the column, if it does.
        label_chosen: Whether the user asks for one label. The cells are then always lists.
    """
    texts = {text for text in set(cells) if text.casefold() not in UNKNOWN}
    lists = _bracketed_lists(texts)
    if lists and not class_names:
        lengths = {len(items) for items in lists.values()}
        if len(lengths) == 1 and is_flags(list(lists.values())):
            unknown_row = [None] * lengths.pop()
            rows = [lists.get(text, unknown_row) for text in cells]
            return flags_of(pd.DataFrame(rows, cells.index))
    if not lists:
        if class_names and not label_chosen:
            return None
        lists = _separated_lists(texts, column, label_chosen)
        if lists is None:
            return None
    labels = {text: [to_nfc(item) for item in items if item != ""] for text, items in lists.items()}
    labels_by_line = [labels.get(text) if text else [] for text in cells]
    return flags_of_lists(pd.Series(labels_by_line, cells.index), class_names)


def _bracketed_lists(texts: set[str]) -> dict[str, list] | None:
    """Return each text's items, if all are lists as JSON or Python writes them."""
    if all(text.startswith("[") and text.endswith("]") for text in texts):
        with suppress(ValueError, SyntaxError):
            return {text: list(ast.literal_eval(text)) for text in texts}
    return None


def _separated_lists(texts: set[str], column: str, label_chosen: bool) -> dict[str, list] | None:
    """Return each text's labels, if the `texts` are lists such as `a|b` or `a b`, and else None.

    A class's name may hold a separator too, so that alone decides nothing, unless the user has
    chosen a label. A comma separates only in a `column` whose name is a plural.
    """
    is_plural = column.endswith("s") and column != "class"
    separators = r"\s*[|;,]\s*" if is_plural else r"\s*[|;]\s*"
    lists = {text: re.split(separators, text) for text in texts}
    if _some_part_occurs_alone(lists):
        return lists
    words = {text: text.split() for text in texts}
    if _separated_by_spaces(words, column):
        return words
    if label_chosen or (column != "class" and _share_parts(lists)):
        return lists
    return None


def _some_part_occurs_alone(lists: Mapping[str, Sequence[str]]) -> bool:
    """Return whether a part of one cell is the whole of another, as with `a|b` and `a`."""
    return any(part in lists for parts in lists.values() if len(parts) > 1 for part in parts)


def _separated_by_spaces(words: Mapping[str, Sequence[str]], column: str) -> bool:
    """Return whether the cells, given with their `words`, list labels as `3 17` or `haze road`."""
    if column in ("labels", "tags") and _some_part_occurs_alone(words) and _share_words(words):
        return True
    all_numbers = all(re.fullmatch(r"\d+( +\d+)*", text) for text in words)
    return all_numbers and any(" " in text for text in words)


def _share_parts(lists: Mapping[str, Sequence[str]]) -> bool:
    """Return whether a label comes first in one cell and later in another.

    In a hierarchy, such as `animal|dog`, none ever does.
    """
    first_parts = {parts[0] for parts in lists.values()}
    return any(first_parts & set(parts[1:]) for parts in lists.values())


def _share_words(words: Mapping[str, Sequence[str]]) -> bool:
    """Return whether fewer words make up the cells than there are cells, unlike a set of names."""
    vocabulary = {word for cell_words in words.values() for word in cell_words}
    return len(vocabulary) < len(words)
