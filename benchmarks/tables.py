"""Keeping a benchmark's numbers, and printing them as the docs show them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.real_images import RESULTS
from freq_shortcuts.base.fingerprints import source_fingerprint
from freq_shortcuts.base.storage import atomic_file


def resumed(stem: Path, measure: Callable[..., pd.DataFrame], *arguments: Any) -> pd.DataFrame:
    """What `measure` gives. It is read from disk, if this source code has measured it before."""
    if not (path := Path(f"{stem}-{source_fingerprint()[:8]}.parquet")).exists():
        print(stem.name, flush=True)
        with atomic_file(path) as scratch:
            measure(*arguments).to_parquet(scratch)
    return pd.read_parquet(path)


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
