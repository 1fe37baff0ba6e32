"""Labels that are a row of flags, with one flag set."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from freq_shortcuts.base.errors import InputError


def is_flags(values: Any) -> bool:
    """Whether `[N, K]` holds only 0 and 1, in several columns."""
    values = np.asarray(values)
    return values.ndim == 2 and values.shape[1] > 1 and bool(np.isin(values, (0, 1)).all())


def flagged_classes(flags: Any, source: object, rows: Sequence[str] = ()) -> list[int]:
    """The column that is set in each row. `rows` are their names, for an error."""
    counts = np.asarray(flags).sum(1)
    if len(odd := np.flatnonzero(counts != 1)):
        raise InputError(
            f"In {source}, {rows[odd[0]] if rows else 'an image'} has {counts[odd[0]]:g} labels. "
            "Give each image one class. To audit one label of several, give it as a column of 0 "
            "and 1, with a model that returns that label's output alone."
        )
    return np.asarray(flags).argmax(1).tolist()
