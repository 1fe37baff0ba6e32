"""Labels that are a row of flags: one-hot, with one flag set, or multi-label."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from freq_shortcuts.images.labelling import Classes
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.tables import normalise_name, to_nfc

# Up to this share of rows with no flag or several is taken for mistakes in one-hot labels.
_MAX_SHARE_OF_MISTAKES = 0.05
_NO_LABEL = ("no finding", "no findings", "no label", "no labels", "none")


class SeveralLabels(InputError):
    """The images have several labels, which are its `names`, where one class each was needed."""

    def __init__(self, source: object, names: Sequence[str] = ()) -> None:
        self.names = real_labels(names)
        super().__init__(
            f"In {source}, an image can have several labels, or none. To take each in turn, use "
            "`freq-shortcuts audit` or fs.audit. Or set label (--label) to one of "
            f"{listing(names)}. If one column holds the classes, name it in label_column."
        )


def real_labels(names: Iterable[str]) -> tuple[str, ...]:
    """Return the names without one such as `No Finding`, which only says that no other applies."""
    return tuple(name for name in names if normalise_name(name) not in _NO_LABEL)


def is_flags(values: Any) -> bool:
    """Return whether `values` are `[N, K]` with several columns, of only 0, 1, -1 and NaN."""
    values = np.asarray(values)
    if values.ndim != 2 or values.shape[1] < 2 or values.dtype.kind not in "biuf":
        return False
    return bool((np.isin(values, (-1, 0, 1)) | np.isnan(values)).all())


def flags_of(values: Any, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Return a column for each label: 1 for present, 0 for absent and NaN for unknown.

    In `values [N, K]`, -1 is unknown, or absent if there is no 0 anywhere.
    """
    table = pd.DataFrame(values).astype(float)
    if names is not None and len(set(names)) != table.shape[1]:
        raise InputError(
            f"The labels have {table.shape[1]} columns. Give as many different class_names."
        )
    table.columns = pd.Index(map(to_nfc, table.columns if names is None else names))
    has_zeros = (table == 0).any(axis=None)
    return table.replace(-1, np.nan if has_zeros else 0)


def flags_of_lists(lists: pd.Series, known: Sequence[str] | None = None) -> pd.DataFrame:
    """Return a table of flags from each image's list of labels, which is None if unknown.

    The columns are the `known` labels, or else those that occur, sorted.
    """
    present = {name for labels in lists.dropna() for name in labels}
    are_numbers = all(map(str.isdecimal, present))
    names = list(known or sorted(present, key=int if are_numbers else None))
    column_of = {name: column for column, name in enumerate(names)}
    values = np.zeros((len(lists), len(names)))
    for row, labels in enumerate(lists):
        if labels is None:
            values[row] = np.nan
        else:
            values[row, [column_of[name] for name in labels]] = 1
    return pd.DataFrame(values, lists.index, names)


def flagged_classes(
    flags: pd.DataFrame, source: object, label: str | None = None, row: str | None = "image"
) -> Classes:
    """Return each image's class: whether it has the `label`, or without one, its only flag.

    Rows with no flag or several make the images multi-label, which raises `SeveralLabels`. If they
    are only a few, they are reported as mistakes, and `row` is the message's word for one. With
    `row=None`, even one makes the images multi-label.
    """
    if label is not None:
        return _absent_or_present(flags, label, source)
    names = list(flags.columns)
    counts = flags.sum(axis=1)
    is_unknown = (counts == 0) & flags.isna().any(axis=1)
    is_odd = (counts != 1) & ~is_unknown
    max_mistakes = max(1, _MAX_SHARE_OF_MISTAKES * len(flags)) if row else 0
    if is_odd.sum() > max_mistakes:
        raise SeveralLabels(source, names)
    if is_odd.any():
        raise InputError(
            f"In {source}, {row} {is_odd.idxmax()} has {counts[is_odd].iloc[0]:g} labels. Give "
            "each image one class, or for multi-label images, set label (--label)."
        )
    flagged_columns = flags.fillna(0).to_numpy().argmax(1)
    classes = [
        None if unknown else names[column]
        for column, unknown in zip(flagged_columns, is_unknown, strict=True)
    ]
    return Classes(classes, names)


def _absent_or_present(flags: pd.DataFrame, label: str, source: object) -> Classes:
    """Return each image's class, `no X` or `X`, for the one `label` X of a table of flags."""
    names = list(flags.columns)
    name = _matching_name(label, names, source)
    two_classes = (f"no {name}", name)
    classes = [None if pd.isna(flag) else two_classes[int(flag)] for flag in flags[name]]
    return Classes(classes, two_classes, all_labels=tuple(names))


def _matching_name(label: str, names: list[str], source: object) -> str:
    """Return the one of the `names` that equals `label`, exactly or else once normalised."""
    matches = [name for name in names if name == to_nfc(label)]
    if not matches:
        matches = [name for name in names if normalise_name(name) == normalise_name(label)]
    if len(matches) != 1:
        raise InputError(f"{source} has no label '{label}'. Set label to one of {listing(names)}.")
    return matches[0]


def classes_of_values(
    values: Sequence[Any], source: object, known: Sequence[str] | None, label: str | None
) -> Classes:
    """Return each image's class, from an array's or a dataset's name, number or row of flags.

    `known` are the names of the classes by number. `label` picks one label of multi-label images.
    """
    if all(np.size(value) == 1 for value in values):
        if label is not None:
            raise InputError(f"In {source}, each image has one class. Leave out label.")
        return _classes_of_scalars([np.asarray(value).item() for value in values], source, known)
    if len({np.shape(value) for value in values}) > 1 or not is_flags(values):
        raise InputError(
            f"In {source}, a label is neither a class nor a row of 0 and 1. Give each image one "
            "integer, or a row with a flag for each label."
        )
    flags = flags_of(np.asarray(values), known)
    classes = flagged_classes(flags, source, label)
    if known or label:
        return classes
    return Classes(classes.names)  # unnamed columns are class numbers, and not a list of names


def _classes_of_scalars(values: list[Any], source: object, known: Sequence[str] | None) -> Classes:
    """Return each image's class from its one name or number, which must be among any `known`."""
    texts = [_label_text(value, source, known) for value in values]
    names = Classes.written(texts, known).names
    if known:
        unlisted = set(names) - {*known, None}
        if unlisted:
            raise InputError(f"{source} has labels that its class names lack: {listing(unlisted)}.")
    return Classes(names, known)


def _label_text(value: Any, source: object, known: Sequence[str] | None) -> str:
    """Return one label as text, which is empty if the label is missing.

    A number stands for the `known` name in its place, if there are any.
    """
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, str):
        return to_nfc(value)
    if value is None or value != value:  # only NaN differs from itself
        return ""
    # Without names, -1 is kept: `Classes.written` decides whether it is a class or unknown.
    if value < 0 and (known or value != -1):
        return ""
    is_fraction = value % 1 != 0
    if is_fraction or (known and value >= len(known)):
        upper_limit = f" to {len(known) - 1}, as its class names are" if known else ""
        raise InputError(f"{source} has a label {value}. Number the classes from 0{upper_limit}.")
    return known[int(value)] if known else str(int(value))
