"""Reading tables as people and spreadsheets save them, and writing CSV that stays text."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook

from freq_shortcuts.utils.errors import InputError

Rows = dict[int, list[str]]  # the cells of each line, by its number
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson")
_LAST_HEADER_LINE = 100  # a header is looked for in so many lines
_SEPARATORS = ",;\t| "  # in the order in which they are tried
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet may run text that starts so
_TRUE = {"true", "yes", "y", "t", "1", "1.0"}
_FALSE = {"false", "no", "n", "f", "0", "0.0"}
_BYTE_ORDER_MARK = "\ufeff"
_DOS_END_OF_FILE = "\x1a"


def normalise_name(name: str) -> str:
    """Return a name without the differences that people don't mean: case, spaces, `_` and `-`."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def to_nfc(name: object) -> str:
    """Return a name with its accents joined to their letters, which macOS keeps apart."""
    return unicodedata.normalize("NFC", str(name))


@dataclass(frozen=True)
class TextTable:
    """Cells as text, indexed by line number, with column names in lower_snake_case.

    `headings` has each column's name as it is written.
    """

    path: Path
    cells: pd.DataFrame
    headings: dict[str, str] = field(default_factory=dict)

    def numbers(self, column: str, low: float, high: float) -> list[float]:
        """Return a column's cells as numbers, and refuse any that isn't from `low` to `high`."""
        values = []
        for line, text in self.cells[column].items():
            value = _parse_number(text)
            if not low <= value <= high:
                raise self.fault(line, column, f"Write a number from {low:g} to {high:g}.")
            values.append(value)
        return values

    def flags(self, column: str) -> list[bool]:
        """Return a column's cells as booleans, and refuse any that spells neither."""
        for line, text in self.cells[column].items():
            if text.casefold() not in _TRUE | _FALSE:
                raise self.fault(line, column, "Write true or false.")
        return [text.casefold() in _TRUE for text in self.cells[column]]

    def check_filled(self, *columns: str) -> None:
        """Refuse an empty cell in any of the columns."""
        for column in columns:
            empty_lines = self.cells.index[self.cells[column] == ""]
            if len(empty_lines):
                raise self.fault(empty_lines[0], column, "Fill it in, or remove the line.")

    def fault(self, line: object, column: str, remedy: str) -> InputError:
        """Return the error that quotes a cell with its file and line, and gives the `remedy`."""
        text = self.cells[column].to_dict()[line]
        return InputError(f"{self.path}, line {line}: {column} is '{text}'. {remedy}")


def _parse_number(text: str) -> float:
    """Return the number in a cell, or NaN. It may have a decimal comma, a true minus, or `%`."""
    spelled = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        value = float(spelled.removesuffix("%"))
    except ValueError:
        return float("nan")
    return value / 100 if text.endswith("%") else value


def column_name(text: str) -> str:
    """Return a heading in lower_snake_case."""
    return normalise_name(text).replace(" ", "_")


def read_table(
    path: Path,
    *column_sets: Sequence[str],
    hint: str = "Save it as CSV with one.",
    completed: Callable[[Rows], Rows] = dict,
) -> TextTable:
    """Return the table whose header is the first line that holds all of one of `column_sets`.

    Args:
        path: separated text, a workbook, Parquet or JSON lines.
        column_sets: the alternatives for the columns that it must have, in lower_snake_case.
        hint: the remedy that is offered if there is no such header.
        completed: may first add the names that a convention leaves out of the header.
    """
    readings = (_from_header_on(completed(rows), column_sets) for rows in row_readings(path))
    with_header = (lines for lines in readings if lines is not None)
    lines = next(with_header, None)
    if lines is None:
        examples = column_sets if len(column_sets) <= 2 else column_sets[:1]
        wanted = " or ".join(", ".join(columns) for columns in examples)
        raise InputError(f"{path} has no header with the columns {wanted}. {hint}")
    if path.suffix.lower() in WORKBOOKS and next(with_header, None) is not None:
        raise InputError(f"{path} has such a table on several sheets. Save the right one alone.")
    return _text_table(path, lines)


def _from_header_on(rows: Rows, column_sets: Sequence[Sequence[str]]) -> pd.DataFrame | None:
    """Return the rows from the first that holds all of one of `column_sets`, or None."""
    for line in list(rows)[:_LAST_HEADER_LINE]:
        names = {column_name(cell) for cell in rows[line]}
        if any(names.issuperset(columns) for columns in column_sets):
            return _padded(rows).loc[line:]
    return None


def _padded(rows: Rows) -> pd.DataFrame:
    """Return the rows by their numbers, with missing values past the end of each."""
    width = max(len(row) for row in rows.values())
    cells = [[*row, *[None] * (width - len(row))] for row in rows.values()]
    return pd.DataFrame(cells, index=list(rows))


def frame_table(path: Path, frame: pd.DataFrame) -> TextTable:
    """Return the table of a `frame` that was read from `path`. Its rows are numbered from 1."""
    return _text_table(path, pd.DataFrame.from_dict(_frame_rows(frame), orient="index"))


def _text_table(path: Path, lines: pd.DataFrame) -> TextTable:
    """Return the table whose header is the first of the `lines`.

    In `lines`, the cells past a line's end are missing values. Empty lines, comments, repeats of
    the header and columns with no name are dropped.
    """
    past_header_end = lines.iloc[0].isna()
    lines = lines.fillna("")
    header = list(lines.iloc[0])
    names = pd.Index([column_name(heading) for heading in header])
    is_named = names != ""
    filled = lines != ""

    too_long = lines.index[filled.loc[:, past_header_end].any(axis=1)]
    if len(too_long):
        raise InputError(
            f"{path}, line {too_long[0]}, has more cells than the header. Quote cells that hold "
            "the separator."
        )
    if names[is_named].has_duplicates:
        raise InputError(f"{path} has two columns of the same name. Remove one.")

    is_comment = lines[0].str.startswith("#") & (filled.sum(axis=1) == 1)
    differs_from_header = (lines != lines.iloc[0]).any(axis=1)
    body = lines[filled.any(axis=1) & ~is_comment & differs_from_header]
    if body.empty:
        raise InputError(f"{path} has no rows below its header. Add some.")
    cells = body.set_axis(names, axis=1).loc[:, is_named]
    return TextTable(path, cells, headings=dict(zip(names, header, strict=True)))


def row_readings(path: Path) -> Iterator[Rows]:
    """Yield each way to read the file as rows.

    A workbook has one for each sheet, and a text one for each separator that it may have.
    """
    suffix = path.suffix.lower()
    try:
        if suffix in PARQUET:
            frame = pd.read_parquet(path, dtype_backend="pyarrow")
            yield _frame_rows(frame.reset_index(drop=frame.index.name is None))
        elif suffix in JSON_LINES:
            lines = io.StringIO(text_of(path), newline=None)
            records = [json.loads(line) for line in lines if line.strip()]
            yield _frame_rows(pd.DataFrame(records, dtype=object))
        elif suffix in WORKBOOKS:
            for sheet in _sheets(path):
                yield _numbered_rows(sheet, start=1)
        else:
            yield from _separated(text_of(path))
    except InputError:
        raise
    except (OSError, ValueError, CalamineError) as error:
        raise InputError(f"{path} can't be read as {suffix} ({error}). Save it again.") from None


def _sheets(path: Path) -> list[list[list[Any]]]:
    """Return the rows of each sheet, with the empty ones at its top, so that line numbers hold."""
    with CalamineWorkbook.from_path(path) as book:
        sheets = (book.get_sheet_by_name(name) for name in book.sheet_names)
        return [sheet.to_python(skip_empty_area=False) for sheet in sheets]


def _separated(text: str) -> Iterator[Rows]:
    """Yield the text's rows under each of the separators with which it can be parsed."""
    for separator in _SEPARATORS:
        lines: Iterable[str] = io.StringIO(text, newline=None)
        if separator == " ":
            lines = (line.strip() for line in lines)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            rows = {}
            for row in reader:
                rows[reader.line_num] = [_unescaped(cell) for cell in row]
            yield rows


def _unescaped(cell: str) -> str:
    """Return a cell's text, without the apostrophe that keeps a spreadsheet from running it."""
    return re.sub("^'(?=[=+@-])", "", cell.strip())


def _frame_rows(frame: pd.DataFrame) -> Rows:
    """Return a frame as rows of text, with its header as row 0 and missing values empty."""
    rows = frame.astype(object).where(frame.notna(), "").to_numpy()
    return _numbered_rows([frame.columns, *rows], start=0)


def _numbered_rows(rows: Iterable[Iterable[object]], start: int) -> Rows:
    """Return the rows with their cells as text, numbered from `start`."""
    return {line: [_cell_text(cell) for cell in row] for line, row in enumerate(rows, start)}


def _cell_text(cell: object) -> str:
    """Return a cell as text, and a list as JSON.

    Workbooks hold every number as a float, so 7.0 becomes 7.
    """
    if isinstance(cell, list | np.ndarray):
        return json.dumps(np.asarray(cell, object).tolist(), ensure_ascii=False, default=str)
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).strip()


def text_of(path: Path) -> str:
    """Return a file's text.

    Its encoding is the one that its byte order mark names, else UTF-8 if it is valid, else cp1252.
    """
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} can't be read ({error.strerror}). Check the path.") from None
    text = UnicodeDammit(content or b"\n", user_encodings=["utf-8", "cp1252"]).unicode_markup
    return (text or "").lstrip(_BYTE_ORDER_MARK).removesuffix(_DOS_END_OF_FILE)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write the table as CSV, with six significant digits and no text that runs as a formula."""
    safe = table.rename(columns=_escaped)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(_escaped)
    safe.to_csv(path, index=False, float_format="%.6g")


def _escaped(cell: object) -> object:
    """Return the cell, with a leading apostrophe if a spreadsheet would run it as a formula."""
    if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell
