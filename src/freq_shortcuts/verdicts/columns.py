"""Which of a list's other columns, such as a site or a date, go with a class and with its cue."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from freq_shortcuts.base.schemas import COLUMNS
from freq_shortcuts.base.tables import plain

GOES_WITH, TOTAL = 0.25, 0.95  # shares of the variance
_CHANCE = 0.01
_BINS, _MOST_VALUES = 4, 30
_NAME_OF_A_LABEL = re.compile(r"\b(label|class|category|target|synset|wnid)")


def _levels(cells: pd.Series, classes: int) -> pd.Series | None:
    """Numbers and dates with many values are put in quarters. An id tells nothing."""
    most, filled = max(_MOST_VALUES, 2 * classes), cells.replace("", "(empty)")
    if cells.nunique() <= min(most, len(cells) // 5):
        return filled
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    dates = pd.to_datetime(cells, errors="coerce", format="mixed", utc=True)
    for values in (numbers, dates):
        if values.notna().sum() >= 0.9 * (cells != "").sum() > 0:
            part = (values.rank(pct=True) * _BINS).map(np.ceil)
            ordered = cells[values.dropna().sort_values().index].groupby(part)
            return part.map(ordered.first() + " to " + ordered.last()).fillna("(empty)")
    return None


def _is_the_label(name: str, levels: pd.Series, names: pd.Series) -> bool:
    """Such as `label_id`, or the class's name in other words."""
    same = levels.nunique() == names.nunique() == len(set(zip(levels, names, strict=True)))
    called = _NAME_OF_A_LABEL.search(plain(name))
    spelled = plain(name) in set(names.map(plain)) or levels.map(plain).equals(names.map(plain))
    return same and bool(called or spelled)


def _explained(sums: np.ndarray, counts: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The share of each target's variance that the levels explain, or 0 if chance could.

    `sums [levels, targets]` are of the targets, and `squares [targets]` of their squares.
    """
    count, levels = counts.sum(), len(counts)
    mean = sums.sum(0) ** 2 / count
    share = ((sums**2 / counts[:, None]).sum(0) - mean) / np.maximum(squares - mean, 1e-12)
    chance = special.betainc((count - levels) / 2, (levels - 1) / 2, 1 - share.clip(0, 1))
    adjusted = 1 - (1 - share) * (count - 1) / (count - levels)
    return np.where(chance <= _CHANCE / sums.shape[1], adjusted.clip(0, 1), 0.0)


def associations(
    columns: pd.DataFrame,
    labels: np.ndarray,
    class_names: Sequence[str],
    strengths: Mapping[int, pd.Series],
) -> pd.DataFrame:
    """A row for each class and column. `strengths` has a class's cue by the images' row numbers."""
    names, tables = pd.Series(np.array(list(class_names))[labels]), [COLUMNS.of()]
    for column, cells in columns.reset_index(drop=True).items():
        levels = _levels(cells, len(class_names))
        if levels is None or levels.nunique() < 2 or _is_the_label(str(column), levels, names):
            continue
        counts = pd.crosstab(levels, labels)
        each, sizes = counts.sum(axis=1).to_numpy(), counts.sum().to_numpy()
        own, rest = (
            counts.to_numpy() / sizes,
            (each[:, None] - counts.to_numpy()) / (len(labels) - sizes),
        )
        typical = (own - rest).argmax(0), np.arange(len(sizes))
        with_cue = {}
        for label, values in strengths.items():
            parts = values.groupby(levels[values.index]).agg(["sum", "size"]).to_numpy()
            squares = np.array([(values**2).sum()])
            with_cue[label] = _explained(parts[:, :1], parts[:, 1], squares)[0]
        table: dict[str, Any] = {
            "class": list(class_names),
            "label": counts.columns,
            "column": column,
        }
        table |= {"with_label": _explained(counts.to_numpy(float), each, sizes)}
        table |= {"with_cue": counts.columns.map(with_cue), "value": counts.index[typical[0]]}
        table |= {"in_class": own[typical], "in_others": rest[typical]}
        tables.append(COLUMNS.of(pd.DataFrame(table)))
    return COLUMNS.of(pd.concat(tables))


def telling(columns: pd.DataFrame) -> pd.DataFrame:
    """By label, the column that goes most with the class, and above all with its cue too."""
    rows = columns[columns["with_label"] >= GOES_WITH]
    rows = rows.assign(both=rows["with_cue"] >= GOES_WITH)
    ordered = rows.sort_values(["both", "with_label"], ascending=False, kind="stable")
    return ordered.drop_duplicates("label").set_index("label")


def column_sentences(columns: pd.DataFrame) -> dict[int, str]:
    """By label."""
    return {
        label: f"The column `{row['column']}` goes with the class"
        + " and with this cue" * bool(row["both"])
        + f": it is `{row['value']}` for {row['in_class']:.0%} of `{row['class']}`, and for "
        f"{row['in_others']:.0%} of the other images."
        for label, row in telling(columns).to_dict("index").items()
        if isinstance(label, int)
    }
