"""Keeping a benchmark's numbers, and printing them as the docs show them."""

import pandas as pd

from benchmarks.real_images import RESULTS


def keep(table: pd.DataFrame, name: str) -> None:
    RESULTS.mkdir(exist_ok=True)
    table.to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.4g")


def show(title: str, table: pd.DataFrame) -> None:
    """Print a Markdown table."""
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    print(f"\n{title}\n")
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|")
