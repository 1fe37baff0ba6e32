"""A figure or a table, with its caption and its numbers."""

import base64
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from freq_shortcuts.report.drawing import styled
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.utils.tables import write_csv

_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
}


@dataclass(frozen=True, eq=False)
class Exhibit:
    """With no `figure`, the `numbers` are the exhibit. `label` ties it to one class."""

    name: str
    title: str
    caption: str
    numbers: pd.DataFrame
    figure: Figure | None = None
    label: int | None = None

    def write(self, folder: Path, compact: bool = False) -> str | None:
        """Write PNG, PDF and CSV, or CSV and LaTeX. Returns the figure as a data URI.

        A `compact` one is lossy, and about a fifth of the PNG's size.
        """
        stem = folder / ("figures" if self.figure else "tables") / self.name
        stem.parent.mkdir(exist_ok=True)
        write_csv(self.numbers, Path(f"{stem}.csv"))
        if self.figure is None:
            Path(f"{stem}.tex").write_text(latex(self.numbers), encoding="utf-8")
            return None
        with styled():
            self.figure.savefig(f"{stem}.png", dpi=130)
            self.figure.set_layout_engine("none")  # keep the layout that it has just found
            self.figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
        kind, content = "png", Path(f"{stem}.png").read_bytes()
        if compact:
            Image.open(io.BytesIO(content)).convert("RGB").save(file := io.BytesIO(), "WEBP")
            kind, content = "webp", file.getvalue()
        return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def file_stems(names: Iterable[str]) -> dict[str, str]:
    """For each name, a different one that is fit for a file on any system."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:60] or "x"
        stems.setdefault(name, stem if stem not in stems.values() else f"{stem}-{len(stems)}")
    return stems


def cell_text(value: object) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.3g}"
    return str(value)


def latex(table: pd.DataFrame) -> str:
    def line(cells: object) -> str:
        texts = (cell_text(cell).translate(str.maketrans(_LATEX)) for cell in cells)  # type: ignore[attr-defined]
        return " & ".join(texts) + r" \\"

    columns = "".join("r" if pd.api.types.is_numeric_dtype(kind) else "l" for kind in table.dtypes)
    body = [line(row) for row in table.itertuples(index=False)]
    head = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", line(table.columns), r"\hline"]
    return "\n".join([*head, *body, r"\hline", r"\end{tabular}", ""])


def map_numbers(maps: Mapping[str, Tensor]) -> pd.DataFrame:
    """Centred `[H, W]` maps as a table with a row for each frequency."""
    grid = grid_of(next(iter(maps.values())))
    position = pd.DataFrame({"u": grid.u.numpy(), "v": grid.v.numpy()})
    values = pd.DataFrame({name: grid.from_map(m).float().numpy() for name, m in maps.items()})
    return position.join(values.rename(columns={"u": "u (class)", "v": "v (class)"}))


def mask_numbers(masks: Mapping[tuple[object, ...], Tensor], keys: list[str]) -> pd.DataFrame:
    """Centred masks as a table with a row for each frequency in each."""
    rows = []
    for key, mask in masks.items():
        grid = grid_of(mask)
        inside = grid.from_map(mask)
        rows += [
            (*key, u, v)
            for u, v in zip(grid.u[inside].tolist(), grid.v[inside].tolist(), strict=True)
        ]
    return pd.DataFrame(rows, columns=[*keys, "u", "v"])
