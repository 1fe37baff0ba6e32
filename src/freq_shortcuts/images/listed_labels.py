"""The labels of a list: a column of classes, a column of 0 and 1 for each, or `a|b` in one."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.tables import TextTable, column_name, composed, plain, read_table
from freq_shortcuts.images.one_hot import SeveralLabels, absent_and_present, flagged_classes
from freq_shortcuts.images.options import ImageOptions

_HINT = "Name them so, or set path_column and label_column."


@dataclass(frozen=True)
class LabelledTable:
    """Its `column` holds each line's class. `known` are the classes, if the list orders them."""

    table: TextTable
    column: str
    known: list[str] | None = None
    all_labels: tuple[str, ...] = ()


def labelled_table(
    path: Path, paths: list[str], labels: list[str], options: ImageOptions
) -> LabelledTable:
    """`paths` and `labels` are the headings that those columns may have."""
    try:
        table = read_table(path, *itertools.product(paths, labels), hint=_HINT)
    except InputError as error:
        try:
            table = read_table(path, *((name,) for name in paths))
        except InputError:
            raise error from None
        if options.label_column or not (found := _flag_columns(table, paths, options)):
            raise
        table, flags = found
    else:
        column = next(name for name in labels if name in table.cells)
        cells = table.cells[column].map(composed).str.replace(r"\s*[|;]\s*", "|", regex=True)
        joined = set(cells[cells.str.contains("|", regex=False)])
        if not (options.label or {n for cell in joined for n in cell.split("|")} & set(cells)):
            return LabelledTable(table, column)
        table, flags = _without(table, [column]), cells.str.get_dummies("|").astype(bool)
        if not options.label:
            raise SeveralLabels(path, list(flags.columns))
    names = [str(name) for name in flags]
    if not options.label:
        chosen = flagged_classes(flags, path, [f"line {line}" for line in flags.index], names)
        return _with_classes(table, names, chosen, ())
    alike = [name for name in names if name == composed(options.label)] or [
        name for name in names if plain(name) == plain(options.label)
    ]
    if len(alike) != 1:
        raise InputError(
            f"{path} has no label '{options.label}'. Set label to one of {listing(names)}."
        )
    label = alike[0]
    classes = list(absent_and_present(label))
    return _with_classes(table, classes, flags[label].astype(int).tolist(), tuple(names))


def _flag_columns(
    table: TextTable, paths: list[str], options: ImageOptions
) -> tuple[TextTable, pd.DataFrame] | None:
    """The rest of the table, and its columns of 0 and 1 under their headings as written."""
    taken = ["is_valid", column_name(options.group_column or ""), *paths]
    cells = table.cells.drop(columns=taken, errors="ignore")
    values = cells.apply(_numbers)
    known, unsure = values.isin([0, 1]), (values == -1) | (cells == "")
    names = list(cells.columns[(known | unsure).all() & known.any()])
    if len(names) < 2:
        return None
    for name in cells[names].columns[~known[names].all()]:
        raise table.fault(known[name].idxmin(), name, "Write 0 for absent, or 1 for present.")
    flags = values[names] == 1
    return _without(table, names), flags.rename(columns=lambda n: composed(table.headings[n]))


def _numbers(column: pd.Series) -> pd.Series:
    """pandas writes its dummies as True and False, and NumPy its numbers with an exponent."""
    texts = column.str.casefold().str.replace(",", ".").replace({"true": "1", "false": "0"})
    return pd.to_numeric(texts, errors="coerce")


def _without(table: TextTable, columns: list[str]) -> TextTable:
    return replace(table, cells=table.cells.drop(columns=columns))


def _with_classes(
    table: TextTable, classes: list[str], chosen: list[int], all_labels: tuple[str, ...]
) -> LabelledTable:
    cells = table.cells.assign(label=[classes[number] for number in chosen])
    return LabelledTable(replace(table, cells=cells), "label", classes, all_labels)
