"""Reading tables as people and spreadsheets save them, and writing CSV that stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd

from freq_shortcuts.base.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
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
    """Cells as text, indexed by line number, with column names in lower_snake_case."""

    path: Path
    cells: pd.DataFrame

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
    wanted = " or ".join(
        ", ".join(columns) for columns in column_sets[: 2 - (len(column_sets) > 2)]
    )
    headless = InputError(f"{path} has no header with the columns {wanted}. {hint}")
    if path.suffix.lower() in (".parquet", ".pq"):
        table = _parquet(path)
        if not any(set(columns) <= set(table.cells) for columns in column_sets):
            raise headless
        return table
    text = text_of(path)
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        try:
            lines = dict(_numbered(reader))
        except csv.Error:
            continue
        for number, cells in lines.items():
            if number > _LAST_HEADER_LINE:
                break
            header = list(map(column_name, cells))
            if any(set(columns) <= set(header) for columns in column_sets):
                body = {n: row for n, row in lines.items() if n > number and row != cells}
                return _table(path, header, body)
    raise headless


def _parquet(path: Path) -> TextTable:
    try:
        frame = pd.read_parquet(path, dtype_backend="pyarrow")
        frame = frame.reset_index(drop=frame.index.name is None)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} can't be read as Parquet ({error}). Save it again.") from None
    rows = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    body = {n: [str(cell).strip() for cell in row] for n, row in enumerate(rows, 1)}
    return _table(path, [column_name(str(name)) for name in frame], body)


def _numbered(reader: Any) -> Iterator[tuple[int, list[str]]]:
    for row in reader:
        yield reader.line_num, [cell.strip() for cell in row]


def _table(path: Path, header: list[str], body: dict[int, list[str]]) -> TextTable:
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        raise InputError(f"{path} has two columns of the same name. Remove one.")
    rows = {}
    for line, cells in body.items():
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}, has more cells than the header. Quote cells that hold "
                "the separator."
            )
        if any(cells) and not (cells[0].startswith("#") and not any(cells[1:])):
            rows[line] = dict(zip(header, cells + [""] * len(header), strict=False))
    if not rows:
        raise InputError(f"{path} has no rows below its header. Add some.")
    return TextTable(path, pd.DataFrame.from_dict(rows, orient="index")[named])


def text_of(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} can't be read ({error.strerror}). Check the path.") from None
    text = charset_normalizer.from_bytes(content, threshold=1, cp_isolation=_ENCODINGS).best()
    if text is None:
        raise InputError(f"{path} is not a text file. Save it as CSV in UTF-8.")
    return str(text).lstrip("\ufeff").removesuffix("\x1a")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    safe = table.rename(columns=inert)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(inert)
    safe.to_csv(path, index=False, float_format="%.6g")
