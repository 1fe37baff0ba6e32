"""Running a benchmark's cases on every core. A rerun resumes from those that are done."""

import os
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from benchmarks.real_images import WORK
from freq_shortcuts.utils.fingerprints import source_fingerprint
from freq_shortcuts.utils.memory import keep_freed_memory
from freq_shortcuts.utils.progress import quietly
from freq_shortcuts.utils.storage import atomic_file

Measure = Callable[..., pd.DataFrame]


def each(measure: Measure, named: Iterable[tuple[str, tuple[Any, ...]]]) -> pd.DataFrame:
    """The rows of `measure`, for each case's name and arguments."""
    with ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool:
        folder = WORK / "rows" / f"{measure.__name__}-{source_fingerprint()[:8]}"
        futures = [pool.submit(_one, folder / f"{n}.parquet", measure, given) for n, given in named]
        return pd.concat([future.result() for future in futures], ignore_index=True)


def _one(path: Path, measure: Measure, arguments: tuple[Any, ...]) -> pd.DataFrame:
    if not path.exists():
        torch.set_num_threads(1)
        keep_freed_memory()
        print(path.stem, flush=True)
        with quietly(), warnings.catch_warnings(action="ignore"), atomic_file(path) as scratch:
            measure(*arguments).to_parquet(scratch)
    return pd.read_parquet(path)
