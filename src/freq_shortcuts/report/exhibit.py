"""A figure or a table, with its caption and its numbers."""

import base64
import io
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from freq_shortcuts.report.drawing import styled
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.utils.tables import write_csv

_PNG_DPI = 130

# The characters that pandas leaves as they are, though LaTeX doesn't take them as text.
_LEFT_UNSAFE_BY_PANDAS = str.maketrans(
    {
        # The default font encoding has other glyphs in these three places.
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these two would be read as options of the \\ before them.
        "[": "{[}",
        "*": "{*}",
        # An empty line would end the paragraph.
        "\n": " ",
    }
)
# Whatever the caller has set, pandas is to write a bare `tabular` and to leave no cell out.
_LATEX_OPTIONS = {
    "styler.latex.environment": None,
    "styler.render.max_elements": sys.maxsize,
    "styler.render.max_rows": None,
    "styler.render.max_columns": None,
}


@dataclass(frozen=True, eq=False)
class Exhibit:
    """One figure or table of a report.

    Attributes:
        name: the stem of its files' names, and its anchor on the page.
        numbers: what the figure shows. With no `figure`, this table is the exhibit.
        label: the class that it is about, if it is about only one.
        readable: the table in a reader's words, which the page shows in place of `numbers`.
        folded: whether the page hides it until the reader asks for it.
    """

    name: str
    title: str
    caption: str
    numbers: pd.DataFrame
    figure: Figure | None = None
    label: int | None = None
    readable: pd.DataFrame | None = None
    folded: bool = False

    def write(self, folder: Path, compact: bool = False) -> str | None:
        """Write the exhibit's files, and return its figure as a data URI, or None for a table.

        A figure goes to `folder/figures` as PNG, PDF and CSV, and a table to `folder/tables` as
        CSV and LaTeX. A `compact` URI is lossy, and about a fifth of the PNG's size.
        """
        stem = folder / ("figures" if self.figure else "tables") / self.name
        stem.parent.mkdir(exist_ok=True)
        write_csv(self.numbers, Path(f"{stem}.csv"))
        if self.figure is None:
            Path(f"{stem}.tex").write_text(latex(self.numbers), encoding="utf-8")
            return None

        with styled():
            self.figure.savefig(f"{stem}.png", dpi=_PNG_DPI)
            self.figure.set_layout_engine("none")  # keep the layout that it has just found
            self.figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
        png = Path(f"{stem}.png").read_bytes()
        if compact:
            return image_uri(_to_webp(png), "webp")
        return image_uri(png, "png")


def _to_webp(png: bytes) -> bytes:
    """Return a PNG file's picture as a lossy WebP file."""
    webp = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").save(webp, "WEBP")
    return webp.getvalue()


def image_uri(content: bytes, image_format: str) -> str:
    """Return the data URI that embeds an image file's `content` in a page."""
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"


def cell_text(value: object) -> str:
    """Return a table's cell as text. A float has three significant digits, and NaN is blank."""
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.3g}"
    return str(value)


def latex(table: pd.DataFrame) -> str:
    """Return the table, without its index, as a `tabular` that needs no LaTeX package.

    Every cell and heading is escaped, so that a user's text stays text.
    """
    # pandas escapes only strings, so every value is made one first.
    texts = pd.DataFrame(
        [[cell_text(cell) for cell in row] for row in table.itertuples(index=False)],
        columns=[cell_text(heading) for heading in table.columns],
    )
    alignments = ["r" if pd.api.types.is_numeric_dtype(dtype) else "l" for dtype in table.dtypes]

    styler = texts.style.hide(axis="index")
    styler.format(_finish_escaping, escape="latex")
    styler.format_index(_finish_escaping, escape="latex", axis="columns")
    # The rules that pandas would draw need the package booktabs.
    styler.set_table_styles(
        [{"selector": rule, "props": ":hline;"} for rule in ("toprule", "midrule", "bottomrule")]
    )
    with pd.option_context(_LATEX_OPTIONS):
        return styler.to_latex(column_format="".join(alignments), hrules=False)


def _finish_escaping(escaped_by_pandas: object) -> str:
    """Return text that pandas has escaped for LaTeX, with the characters it leaves escaped too."""
    return str(escaped_by_pandas).translate(_LEFT_UNSAFE_BY_PANDAS)


def map_numbers(maps: Mapping[str, Tensor]) -> pd.DataFrame:
    """Return centred `[H, W]` maps as a table: a row for each frequency, a column for each map."""
    grid = grid_of(next(iter(maps.values())))
    positions = pd.DataFrame({"u": grid.u.numpy(), "v": grid.v.numpy()})
    values = pd.DataFrame(
        {name: grid.from_map(centred).float().numpy() for name, centred in maps.items()}
    )
    # A class may itself be called u or v.
    return positions.join(values.rename(columns={"u": "u (class)", "v": "v (class)"}))


def mask_numbers(masks: Mapping[tuple[object, ...], Tensor], keys: list[str]) -> pd.DataFrame:
    """Return centred `[H, W]` masks as a table with a row for each frequency in each mask.

    `keys` names the columns that hold the parts of a mask's key. The columns `u` and `v` follow.
    """
    rows = []
    for key, mask in masks.items():
        grid = grid_of(mask)
        inside = grid.from_map(mask)
        frequencies = zip(grid.u[inside].tolist(), grid.v[inside].tolist(), strict=True)
        rows += [(*key, u, v) for u, v in frequencies]
    return pd.DataFrame(rows, columns=[*keys, "u", "v"])
