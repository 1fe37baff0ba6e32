"""The labels of a list: a column of classes, a column of flags for each, or several in a cell."""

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

LABELS = "label class class_name label_name category target labels finding_labels tags".split()
_NOT_FLAGS = ["is_valid", "split", "partition", "fold"]
_STRAY = 0.05  # up to this share of other values is taken for mistakes in a column of flags


class Unlabelled(InputError):
    """A list names files, and no labels."""


def listed_classes(
    table: TextTable, options: ImageOptions, taken: str, known: Mapping[str, Sequence[str]]
) -> tuple[Classes, list[str]]:
    """With the columns that they come from. `known` has the classes that a column declares."""
    wanted = [column_name(options.label_column)] if options.label_column else [*LABELS, *known]
    column = next((name for name in wanted if name in table.cells), None)
    named = options.label and column_name(options.label) in table.cells
    if not options.label_column and (named or column is None):
        flags = _flag_columns(table, [taken, column_name(options.group_column or ""), *_NOT_FLAGS])
        if flags.shape[1] >= (1 if options.label else 2):
            headed = flags.rename(columns=lambda name: to_nfc(table.headings[name]))
            return flagged_classes(headed, table.path, options.label, "line"), list(flags.columns)
    if column is None:
        headings = listing(table.headings.values(), 12)
        raise Unlabelled(
            f"{table.path} has no column '{wanted[0]}', only {headings}. "
            "Name the labels' column in label_column (--label-column)."
        )
    cells, names = table.cells[column].map(to_nfc), known.get(column)
    if (listed := _listed_in_cells(cells, column, names, bool(options.label))) is not None:
        found = flagged_classes(listed, table.path, options.label, None)
        return found if names or options.label else Classes(found.names), [column]
    return Classes(Classes.written(list(cells), names or options.class_names()).names, names), [
        column
    ]


def _flag_columns(table: TextTable, taken: list[str]) -> pd.DataFrame:
    """A column that has only 1 and blanks marks where its label is present."""
    cells = table.cells.drop(columns=taken, errors="ignore")
    values = cells.apply(_numbers)
    usable = values.isin([-1, 0, 1]) | cells.apply(lambda c: c.str.casefold().isin(UNKNOWN))
    few_strays = (~usable).sum() <= max(_STRAY * len(cells), min(1, len(cells) // 8))
    values = values.loc[:, few_strays & values.isin([-1, 0, 1]).any()]
    if values.shape[1] > 1:
        for name in values.columns[~usable[values.columns].all()]:
            remedy = "Write 1 for present, 0 for absent or nothing, or remove the column."
            raise table.fault(usable[name].idxmin(), name, remedy)
    flags = flags_of(values.where(usable))
    return flags.mask((cells[flags.columns] == "") & ~(flags == 0).any(), 0)


def _numbers(column: pd.Series) -> pd.Series:
    """pandas writes its dummies as True and False, and NumPy its numbers with an exponent."""
    texts = column.str.casefold().str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-")
    return pd.to_numeric(texts.replace({"true": "1", "false": "0"}), errors="coerce")


def _listed_in_cells(
    cells: pd.Series, column: str, known: Sequence[str] | None, asked: bool
) -> pd.DataFrame | None:
    """Flags, if the cells are lists such as `a|b` or `["a", "b"]`, or a label is `asked` for."""
    texts = {text for text in set(cells) if text.casefold() not in UNKNOWN}
    lists = _bracketed(texts)
    if lists and not known and len({len(row) for row in lists.values()}) == 1:
        rows = [lists.get(text, [None] * len(next(iter(lists.values())))) for text in cells]
        if is_flags(list(lists.values())):
            return flags_of(pd.DataFrame(rows, cells.index))
    if not lists:
        if known and not asked:
            return None
        separators = r"\s*[|;,]\s*" if column.endswith("s") and column != "class" else r"\s*[|;]\s*"
        lists = {text: re.split(separators, text) for text in texts}
        alone = any(len(parts) > 1 and texts & set(parts) for parts in lists.values())
        spaced = any(len(text.split()) > 1 and texts & set(text.split()) for text in texts)
        spaced &= column in ("labels", "tags") and _share_words(texts)
        numbers = all(re.fullmatch(r"\d+( +\d+)*", text) for text in texts)
        if not alone and (spaced or (numbers and " " in "".join(texts))):
            lists, alone = {text: text.split() for text in texts}, True
        if not (asked or alone or (column != "class" and _share_parts(lists))):
            return None
    named = {text: [to_nfc(part) for part in parts if part != ""] for text, parts in lists.items()}
    return flags_of_lists(pd.Series([named.get(t) if t else [] for t in cells], cells.index), known)


def _bracketed(texts: set[str]) -> dict[str, list] | None:
    """Each text's items, if all are lists as JSON or Python writes them."""
    if all(text.startswith("[") and text.endswith("]") for text in texts):
        with suppress(ValueError, SyntaxError):
            return {text: list(ast.literal_eval(text)) for text in texts}
    return None


def _share_parts(lists: Mapping[str, Sequence[str]]) -> bool:
    """Whether a label comes first in one cell and later in another, as a hierarchy's never does."""
    first = {parts[0] for parts in lists.values()}
    return any(first & set(parts[1:]) for parts in lists.values())


def _share_words(texts: set[str]) -> bool:
    """Whether fewer words make up the cells than there are cells, as no set of names would."""
    return len({word for text in texts for word in text.split()}) < len(texts)
