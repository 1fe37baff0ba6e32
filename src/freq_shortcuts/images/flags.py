"""Labels that are a row of flags: one-hot, with one flag set, or multi-label."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from freq_shortcuts.images.labelling import Classes
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.tables import normalise_name, to_nfc

_SLIPS = 0.05  # up to this share of odd rows is taken for mistakes in one-hot labels
_NO_LABEL = ("no finding", "no findings", "no label", "no labels", "none")


class SeveralLabels(InputError):
    """The images are multi-label. Whoever can audit each of the `names` in turn catches this.

    `opened` gives the images in the two classes of one label.
    """

    def __init__(self, source: object, names: Sequence[str] = ()) -> None:
        self.names = real_labels(names)
        self.opened: Callable[[str], Any] | None = None
        super().__init__(
            f"In {source}, an image can have several labels, or none. To take each in turn, use "
            "`freq-shortcuts audit` or fs.audit. Or set label (--label) to one of "
            f"{listing(names)}. If one column holds the classes, name it in label_column."
        )


def real_labels(names: Iterable[str]) -> tuple[str, ...]:
    """Without one such as `No Finding`, which only says that none of the others applies."""
    return tuple(name for name in names if normalise_name(name) not in _NO_LABEL)


def is_flags(values: Any) -> bool:
    """Whether `[N, K]` holds only 0, 1, -1 and NaN, in several columns."""
    values = np.asarray(values)
    if values.ndim != 2 or values.shape[1] < 2 or values.dtype.kind not in "biuf":
        return False
    return bool((np.isin(values, (-1, 0, 1)) | np.isnan(values)).all())


def flags_of(values: Any, names: Sequence[str] | None = None) -> pd.DataFrame:
    """1 for present, 0 for absent and NaN for unknown. -1 is absent if there is no 0 anywhere."""
    table = pd.DataFrame(values).astype(float)
    if names is not None and len(set(names)) != table.shape[1]:
        raise InputError(
            f"The labels have {table.shape[1]} columns. Give as many different class_names."
        )
    table.columns = pd.Index(map(to_nfc, table.columns if names is None else names))
    return table.replace(-1, np.nan if (table == 0).any(axis=None) else 0)


def flags_of_lists(lists: pd.Series, known: Sequence[str] | None = None) -> pd.DataFrame:
    """From each image's list of labels, which is None where they are unknown."""
    present = {name for each in lists.dropna() for name in each}
    numbered = all(map(str.isdecimal, present))
    names = list(known or sorted(present, key=int if numbered else None))
    places, values = {name: n for n, name in enumerate(names)}, np.zeros((len(lists), len(names)))
    for row, each in enumerate(lists):
        values[row, slice(None) if each is None else [places[name] for name in each]] = (
            np.nan if each is None else 1
        )
    return pd.DataFrame(values, lists.index, names)


def flagged_classes(
    flags: pd.DataFrame, source: object, label: str | None = None, row: str | None = "image"
) -> Classes:
    """The two classes of one `label`, or else each image's one flag.

    A few odd rows are mistakes, and `row` is the word for one. With None, they make multi-label.
    """
    names = list(flags.columns)
    if label is not None:
        chosen = _matching(label, names, source)
        pair = (f"no {chosen}", chosen)
        return Classes([None if v != v else pair[int(v)] for v in flags[chosen]], pair, (*names,))
    counts = flags.sum(axis=1)
    unknown = (counts == 0) & flags.isna().any(axis=1)
    if (odd := (counts != 1) & ~unknown).sum() > (max(1, _SLIPS * len(odd)) if row else 0):
        raise SeveralLabels(source, names)
    if odd.any():
        raise InputError(
            f"In {source}, {row} {odd.idxmax()} has {counts[odd].iloc[0]:g} labels. Give each "
            "image one class, or for multi-label images, set label (--label)."
        )
    set_flags = zip(flags.fillna(0).to_numpy().argmax(1), unknown, strict=True)
    return Classes([None if missing else names[n] for n, missing in set_flags], names)


def _matching(label: str, names: list[str], source: object) -> str:
    alike = [name for name in names if name == to_nfc(label)] or [
        name for name in names if normalise_name(name) == normalise_name(label)
    ]
    if len(alike) != 1:
        raise InputError(f"{source} has no label '{label}'. Set label to one of {listing(names)}.")
    return alike[0]


def classes_of_values(
    values: Sequence[Any], source: object, known: Sequence[str] | None, label: str | None
) -> Classes:
    """From what an array or a dataset gives each image: a name, a number, or a row of flags."""
    if all(np.size(value) == 1 for value in values):
        if label is not None:
            raise InputError(f"In {source}, each image has one class. Leave out label.")
        return _single([np.asarray(value).item() for value in values], source, known)
    if len({np.shape(value) for value in values}) > 1 or not is_flags(values):
        raise InputError(
            f"In {source}, a label is neither a class nor a row of 0 and 1. Give each image one "
            "integer, or a row with a flag for each label."
        )
    flags = flags_of(np.asarray(values), known)
    found = flagged_classes(flags, source, label)
    return found if known or label else Classes(found.names)


def _single(values: list[Any], source: object, known: Sequence[str] | None) -> Classes:
    def text(value: Any) -> str:
        if isinstance(value, str | bytes):
            return to_nfc(value.decode() if isinstance(value, bytes) else value)
        if value is None or value != value or (value < 0 and (known or value != -1)):
            return ""
        if value % 1 or (known and value >= len(known)):
            counted = f" to {len(known) - 1}, as its class names are" if known else ""
            raise InputError(f"{source} has a label {value}. Number the classes from 0{counted}.")
        return known[int(value)] if known else str(int(value))

    names = Classes.written(list(map(text, values)), known).names
    if known and (unknown := set(names) - {*known, None}):
        raise InputError(f"{source} has labels that its class names lack: {listing(unknown)}.")
    return Classes(names, known)
