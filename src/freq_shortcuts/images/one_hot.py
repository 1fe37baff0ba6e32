"""Labels that are a row of flags: one-hot, with one flag set, or multi-label."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from freq_shortcuts.base.errors import InputError, listing

_SLIPS = 0.05  # up to this share of odd rows is taken for mistakes in one-hot labels


class SeveralLabels(InputError):
    """The images are multi-label. Whoever can audit each of the `names` in turn catches this."""

    def __init__(self, source: object, names: Sequence[str] = ()) -> None:
        self.names = tuple(names)
        which = f"set label (--label) to one of {listing(names)}" if names else "give a list"
        super().__init__(
            f"In {source}, an image can have several labels, or none. To take each in turn, use "
            f"`freq-shortcuts audit` or fs.audit, on a list or on tensors. Or {which}."
        )


def absent_and_present(label: str) -> tuple[str, str]:
    return f"no {label}", label


def is_flags(values: Any) -> bool:
    """Whether `[N, K]` holds only 0 and 1, in several columns."""
    values = np.asarray(values)
    return values.ndim == 2 and values.shape[1] > 1 and bool(np.isin(values, (0, 1)).all())


def is_multi_label(flags: Any) -> bool:
    odd = np.asarray(flags).sum(1) != 1
    return bool(odd.sum() > max(1, _SLIPS * len(odd)))


def flagged_classes(
    flags: Any, source: object, rows: Sequence[str] = (), names: Sequence[str] = ()
) -> list[int]:
    """The column that is set in each row. `rows` and the columns' `names` are for an error."""
    if is_multi_label(flags):
        raise SeveralLabels(source, names)
    counts = np.asarray(flags).sum(1)
    if len(odd := np.flatnonzero(counts != 1)):
        raise InputError(
            f"In {source}, {rows[odd[0]] if rows else 'an image'} has {counts[odd[0]]:g} labels. "
            "Give each image one class, or for a multi-label list, set label (--label)."
        )
    return np.asarray(flags).argmax(1).tolist()
