"""Previews for kedro-viz, which knows their kinds by the names of these types.

kedro-viz shows nothing if a preview fails. So a dataset with nothing to show previews the reason.
"""

import base64
from collections.abc import Callable
from typing import Any, NewType

import pandas as pd
from kedro.io import DatasetError

from freq_shortcuts.datasets.sheets import sentence_sheet
from freq_shortcuts.utils.errors import InputError

TablePreview = NewType("TablePreview", dict[Any, Any])
ImagePreview = NewType("ImagePreview", str)
Metadata = dict[str, Any] | None

NO_PREVIEW = "Why there is no preview"  # the title above a reason
NOT_STORED = "No run of this study has made this dataset. Run a pipeline that has it."
_EMPTY = "The run had nothing to put into this dataset."
_ROWS = 20
_DECIMALS = 3


class NoPreview(Exception):
    """A dataset has nothing to show. The message says why, in whole sentences."""


def if_empty(metadata: Metadata, default: str = _EMPTY) -> NoPreview:
    """Return the reason that a catalog's entry gives, under `if_empty`, for having no content."""
    return NoPreview((metadata or {}).get("if_empty", default))


def table_preview(
    make: Callable[[], pd.DataFrame], metadata: Metadata, default: str = _EMPTY
) -> TablePreview:
    """Return the first rows of the table that `make` returns as text, or why there are none.

    For an empty table, the reason is in the dataset's `metadata`, or else is the `default`.
    """
    try:
        table = make()
        if table.empty:
            raise if_empty(metadata, default)
    except (NoPreview, InputError, DatasetError, OSError) as error:
        return TablePreview({"index": [0], "columns": [NO_PREVIEW], "data": [[_reason(error)]]})
    rows = [[_cell(value) for value in row] for row in table.head(_ROWS).itertuples(index=False)]
    if len(table) > _ROWS:
        rows.append([f"({len(table):,} rows in all)", *[""] * (table.shape[1] - 1)])
    columns = [str(name) for name in table.columns]
    return TablePreview({"index": list(range(len(rows))), "columns": columns, "data": rows})


def image_preview(make: Callable[[], bytes]) -> ImagePreview:
    """Return the PNG file that `make` returns, or a picture of the reason why there is none."""
    try:
        content = make()
    except (NoPreview, InputError, DatasetError, OSError) as error:
        content = sentence_sheet(NO_PREVIEW, _reason(error))
    return ImagePreview(base64.b64encode(content).decode())


def _reason(error: Exception) -> str:
    """Return the sentences that explain an `error`, without Kedro's wrapping of it."""
    if isinstance(error, NoPreview):
        return str(error)
    cause = error.__cause__ if isinstance(error, DatasetError) and error.__cause__ else error
    return f"This dataset can't be read. {cause}"


def _cell(value: Any) -> str:
    """Return a table's value as text, which is empty for a missing one."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return str(round(value, _DECIMALS) if isinstance(value, float) else value)
