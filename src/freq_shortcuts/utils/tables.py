"""Reading tables as people and spreadsheets save them, and writing CSV that stays text."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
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
_LAST_HEADER_LINE = 100
_TRUE, _FALSE = {"true", "yes", "y", "t", "1", "1.0"}, {"false", "no", "n", "f", "0", "0.0"}


def normalise_name(name: str) -> str:
    """A name without the differences that people don't mean: case, spaces, `_` and `-`."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def to_nfc(name: object) -> str:
    """A name with its accents joined to their letters, which macOS keeps apart."""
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
        def parse(line: object, text: str) -> float:
            spelled = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
            try:
                value = float(spelled.removesuffix("%")) / (100 if text.endswith("%") else 1)
            except ValueError:
                value = float("nan")
            if not low <= value <= high:
                raise self.fault(line, column, f"Write a number from {low:g} to {high:g}.")
            return value

        return [parse(line, text) for line, text in self.cells[column].items()]

    def flags(self, column: str) -> list[bool]:
        for line, text in self.cells[column].items():
            if text.casefold() not in _TRUE | _FALSE:
                raise self.fault(line, column, "Write true or false.")
        return [text.casefold() in _TRUE for text in self.cells[column]]

    def check_filled(self, *columns: str) -> None:
        for column in columns:
            if len(empty := self.cells.index[self.cells[column] == ""]):
                raise self.fault(empty[0], column, "Fill it in, or remove the line.")

    def fault(self, line: object, column: str, remedy: str) -> InputError:
        text = self.cells[column].to_dict()[line]
        return InputError(f"{self.path}, line {line}: {column} is '{text}'. {remedy}")


def column_name(text: str) -> str:
    return normalise_name(text).replace(" ", "_")


def read_table(
    path: Path,
    *column_sets: Sequence[str],
    hint: str = "Save it as CSV with one.",
    completed: Callable[[Rows], Rows] = dict,
) -> TextTable:
    """The table whose header is the first line that holds all of one of `column_sets`.

    `completed` may first add the names that a convention leaves out of the header.
    """

    def fits(header: Sequence[str]) -> bool:
        return any(set(columns) <= set(map(column_name, header)) for columns in column_sets)

    def from_header(rows: Rows) -> pd.DataFrame | None:
        start = next((n for n in list(rows)[:_LAST_HEADER_LINE] if fits(rows[n])), None)
        return None if start is None else _padded(rows).loc[start:]

    headed = (from_header(completed(rows)) for rows in row_readings(path))
    found = (lines for lines in headed if lines is not None)
    if (lines := next(found, None)) is None:
        wanted = " or ".join(map(", ".join, column_sets[: 2 - (len(column_sets) > 2)]))
        raise InputError(f"{path} has no header with the columns {wanted}. {hint}")
    if path.suffix.lower() in WORKBOOKS and next(found, None) is not None:
        raise InputError(f"{path} has such a table on several sheets. Save the right one alone.")
    return _table(path, lines)


def _padded(rows: Rows) -> pd.DataFrame:
    """Return the rows by their numbers, with missing values past the end of each."""
    width = max(map(len, rows.values()))
    return pd.DataFrame([[*row, *[None] * (width - len(row))] for row in rows.values()], list(rows))


def frame_table(path: Path, frame: pd.DataFrame) -> TextTable:
    """The table of a `frame` that was read from `path`. Its rows are numbered from 1."""
    return _table(path, pd.DataFrame.from_dict(_frame_rows(frame), orient="index"))


def _table(path: Path, lines: pd.DataFrame) -> TextTable:
    """The first of the `lines` is the header. A line's cells past its end are missing values."""
    header = list(lines.iloc[0].fillna(""))
    names, filled = pd.Index(map(column_name, header)), lines.fillna("") != ""
    if len(long := lines.index[filled.loc[:, lines.iloc[0].isna()].any(axis=1)]):
        raise InputError(
            f"{path}, line {long[0]}, has more cells than the header. Quote cells that hold the "
            "separator."
        )
    if names[names != ""].has_duplicates:
        raise InputError(f"{path} has two columns of the same name. Remove one.")
    lines = lines.fillna("")
    remark = lines[0].str.startswith("#") & (filled.sum(axis=1) == 1)
    body = lines[filled.any(axis=1) & ~remark & (lines != lines.iloc[0]).any(axis=1)]
    if body.empty:
        raise InputError(f"{path} has no rows below its header. Add some.")
    return TextTable(
        path,
        body.set_axis(names, axis=1).loc[:, names != ""],
        dict(zip(names, header, strict=True)),
    )


def row_readings(path: Path) -> Iterator[Rows]:
    """The rows of each sheet of a workbook, or of a text under each separator that it may have."""
    suffix = path.suffix.lower()
    try:
        if suffix in PARQUET:
            frame = pd.read_parquet(path, dtype_backend="pyarrow")
            yield _frame_rows(frame.reset_index(drop=frame.index.name is None))
        elif suffix in JSON_LINES:
            records = [
                json.loads(line) for line in io.StringIO(text_of(path), None) if line.strip()
            ]
            yield _frame_rows(pd.DataFrame(records, dtype=object))
        elif suffix in WORKBOOKS:
            for sheet in _sheets(path):
                yield {n: list(map(_cell_text, row)) for n, row in enumerate(sheet, 1)}
        else:
            yield from _separated(text_of(path))
    except InputError:
        raise
    except (OSError, ValueError, CalamineError) as error:
        raise InputError(f"{path} can't be read as {suffix} ({error}). Save it again.") from None


def _sheets(path: Path) -> list[list[list[Any]]]:
    with CalamineWorkbook.from_path(path) as book:
        return [book.get_sheet_by_name(name).to_python(False) for name in book.sheet_names]


def _separated(text: str) -> Iterator[Rows]:
    for separator in ",;\t| ":
        lines = io.StringIO(text, None)
        given = map(str.strip, lines) if separator == " " else lines
        reader = csv.reader(given, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            yield {reader.line_num: list(map(_unescaped, row)) for row in reader}  # noqa: B035


def _unescaped(cell: str) -> str:
    """Return a cell's text, without the apostrophe that keeps a spreadsheet from running it."""
    return re.sub("^'(?=[=+@-])", "", cell.strip())


def _frame_rows(frame: pd.DataFrame) -> Rows:
    rows = frame.astype(object).where(frame.notna(), "").to_numpy()
    return {n: list(map(_cell_text, row)) for n, row in enumerate([frame.columns, *rows])}


def _cell_text(cell: object) -> str:
    """A list becomes JSON. Workbooks hold every number as a float, so 7.0 becomes 7."""
    if isinstance(cell, list | np.ndarray):
        return json.dumps(np.asarray(cell, object).tolist(), ensure_ascii=False, default=str)
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def text_of(path: Path) -> str:
    """In the encoding that its byte order mark names, else UTF-8 if it is valid, else cp1252."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} can't be read ({error.strerror}). Check the path.") from None
    text = UnicodeDammit(content or b"\n", user_encodings=["utf-8", "cp1252"]).unicode_markup
    return (text or "").lstrip("\ufeff").removesuffix("\x1a")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    safe = table.rename(columns=inert)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(inert)
    safe.to_csv(path, index=False, float_format="%.6g")
