"""Which of a list's other columns, such as a site or a date, go with a class and with its cue."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from freq_shortcuts.auditing.verdicts.wording import quoted
from freq_shortcuts.utils.schemas import COLUMNS
from freq_shortcuts.utils.tables import normalise_name

GOES_WITH, TOTAL = 0.25, 0.95  # shares of the variance
_CHANCE = 0.01
_BINS, _MOST_VALUES = 4, 30
_NAME_OF_A_LABEL = re.compile(r"\b(label|class|category|target|synset|wnid)")
_NAME_OF_AN_ID = re.compile(r"\b(\w{0,2}id|uuid|no|nr|num|number|index|idx|key|unnamed)\b|#")
_OF_ONE_PERSON = re.compile(
    r"(patient|pat|subject|subj|participant|person|case|study|series|lesion|image|img)"
    r" ?(instance ?)?(u?id|no|nr|num|number|name)?|[ps]id|mrn|accession.*"
)


def _levels(name: str, cells: pd.Series, classes: int, units: np.ndarray) -> pd.Series | None:
    """Numbers and dates with many values are put in quarters. An id tells nothing."""
    most, count, values = max(_MOST_VALUES, 2 * classes), len(set(units)), cells.nunique()
    if _OF_ONE_PERSON.fullmatch(normalise_name(name)):
        return None
    if values <= min(most, max(count // 5, 2)):
        return cells.replace("", "(empty)")
    filled = (cells != "").sum()
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    dates = pd.to_datetime(cells, errors="coerce", format="mixed", utc=True)
    is_date = dates.notna().sum() >= 0.9 * filled and cells.str.len().max() >= 8
    if numbers.notna().sum() >= 0.9 * filled:
        whole = bool((numbers.dropna() % 1 == 0).all())
        serial = values >= 0.9 * min(count, filled) or numbers.min() >= 10_000
        if not is_date and (_NAME_OF_AN_ID.search(normalise_name(name)) or (whole and serial)):
            return None
    elif not is_date:
        return None
    order = dates if is_date else numbers
    part = (order.rank(pct=True) * _BINS).map(np.ceil)
    ordered = cells[order.dropna().sort_values().index].groupby(part)
    return part.map(ordered.first() + " to " + ordered.last()).fillna("(empty)")


def _is_the_label(name: str, levels: pd.Series, names: pd.Series) -> bool:
    """Such as `label_id`, or the class's name in other words."""
    same = levels.nunique() == names.nunique() == len(set(zip(levels, names, strict=True)))
    called = _NAME_OF_A_LABEL.search(normalise_name(name))
    spelled = normalise_name(name) in set(names.map(normalise_name)) or levels.map(
        normalise_name
    ).equals(names.map(normalise_name))
    return same and bool(called or spelled)


def _explained(sums: np.ndarray, counts: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The share of each target's variance that the levels explain, or 0 if chance could.

    `sums [levels, targets]` are of the targets, and `squares [targets]` of their squares. A unit of
    evidence counts as 1 in each, however many images it has.
    """
    count, levels = counts.sum(), len(counts)
    if not 1 < levels < count - 0.5:
        return np.zeros(sums.shape[1])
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
    groups: np.ndarray | None = None,
) -> pd.DataFrame:
    """A row for each class and column. `strengths` has a class's cue by the images' row numbers."""
    units = np.arange(len(labels)) if groups is None else groups
    weights = pd.Series(1 / np.bincount(units)[units])
    names, tables = pd.Series(np.array(list(class_names))[labels]), [COLUMNS.of()]
    for column, cells in columns.reset_index(drop=True).items():
        levels = _levels(str(column), cells, len(class_names), units)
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
            shares = weights[values.index]
            both = pd.DataFrame({"sum": values * shares, "count": shares})
            parts = both.groupby(levels[values.index]).sum().to_numpy()
            squares = np.array([(values**2 * shares).sum()])
            with_cue[label] = _explained(parts[:, :1], parts[:, 1], squares)[0]
        table: dict[str, Any] = {
            "class": list(class_names),
            "label": counts.columns,
            "column": column,
        }
        weighted = pd.crosstab(levels, labels, weights, aggfunc="sum").fillna(0).to_numpy()
        table |= {"with_label": _explained(weighted, weighted.sum(1), weighted.sum(0))}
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
    """Return, by label, a sentence about the column that goes most with the class."""
    texts = {}
    for row in telling(columns).reset_index().to_dict("records"):
        goes_with = "the class and with this look" if row["both"] else "the class"
        value = f"it is {quoted(row['value'])}" if row["value"] else "it has one value"
        texts[row["label"]] = (
            f"The column {quoted(row['column'])} goes with {goes_with}: {value} for "
            f"{row['in_class']:.0%} of {quoted(row['class'])}, and for {row['in_others']:.0%} of "
            "the other images."
        )
    return texts


def without_values(columns: pd.DataFrame, sentences: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    """The table of `columns`, and the verdicts' `sentences`, with none of the user's values."""
    blank = columns.assign(value="")
    for told, untold in zip(*(column_sentences(c).values() for c in (columns, blank)), strict=True):
        sentences = sentences.str.replace(told, untold, regex=False)
    return blank, sentences
