"""Reading tables as people and spreadsheets save them, and writing CSV that stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from bs4 import UnicodeDammit

from freq_shortcuts.base.errors import InputError

_LAST_HEADER_LINE = 100
_TRUE, _FALSE = {"true", "yes", "y", "t", "1", "1.0"}, {"false", "no", "n", "f", "0", "0.0"}


def plain(name: str) -> str:
    """A name without the differences that people don't mean: case, spaces, `_` and `-`."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def composed(name: object) -> str:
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
    return plain(text).replace(" ", "_")


def read_table(
    path: Path, *column_sets: Sequence[str], hint: str = "Save it as CSV with one."
) -> TextTable:
    """The table whose header is the first line that holds all of one of `column_sets`."""

    def fits(header: Sequence[str]) -> bool:
        return any(set(columns) <= set(map(column_name, header)) for columns in column_sets)

    lines = (
        _parquet_lines(path) if path.suffix.lower() in (".parquet", ".pq") else _lines(path, fits)
    )
    if lines is None or not fits(header := list(lines.iloc[0].fillna(""))):
        wanted = " or ".join(map(", ".join, column_sets[: 2 - (len(column_sets) > 2)]))
        raise InputError(f"{path} has no header with the columns {wanted}. {hint}")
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


def _lines(path: Path, fits: Callable[[Sequence[str]], bool]) -> pd.DataFrame | None:
    """From the header on, by line number. A line's cells past its end are missing values."""
    text = text_of(path)
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            rows = {reader.line_num: [cell.strip() for cell in row] for row in reader}  # noqa: B035
            if start := next((n for n in list(rows)[:_LAST_HEADER_LINE] if fits(rows[n])), None):
                return pd.DataFrame.from_dict(rows, orient="index").loc[start:]
    return None


def _parquet_lines(path: Path) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(path, dtype_backend="pyarrow")
        frame = frame.reset_index(drop=frame.index.name is None)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} can't be read as Parquet ({error}). Save it again.") from None
    rows = frame.astype(object).where(frame.notna(), "").to_numpy()
    return pd.DataFrame([frame.columns, *rows], dtype=object).map(lambda cell: str(cell).strip())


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
