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

GOES_WITH = 0.25  # the share of a class's or a cue's variance that a column must explain
_SIGNIFICANCE = 0.01  # of the test of one column, which its targets share
_EMPTY = "(empty)"  # the level of a cell that has no value

# Which columns are categories as they stand. The limits are round figures.
_MOST_CATEGORIES = 30  # or twice the number of classes, if that is more
_UNITS_PER_CATEGORY = 5  # at least, on average

# Which of the other columns are numbers or dates, and which are ids. These limits are round too.
_NEARLY_ALL = 0.9  # of the cells
_SHORTEST_DATE = 8  # characters, as in 20240131
_SMALLEST_LONG_ID = 10_000  # whole numbers that are all this large are taken for ids
_BINS = 4  # numbers and dates are put in quarters

_NAME_OF_A_LABEL = re.compile(r"\b(label|class|category|target|synset|wnid)")
_NAME_OF_AN_ID = re.compile(r"\b(\w{0,2}id|uuid|no|nr|num|number|index|idx|key|unnamed)\b|#")
_OF_ONE_PERSON = re.compile(
    r"(patient|pat|subject|subj|participant|person|case|study|series|lesion|image|img)"
    r" ?(instance ?)?(u?id|no|nr|num|number|name)?|[ps]id|mrn|accession.*"
)


def associations(
    columns: pd.DataFrame,
    labels: np.ndarray,
    class_names: Sequence[str],
    strengths: Mapping[int, pd.Series],
    groups: np.ndarray | None = None,
) -> pd.DataFrame:
    """Return a row for each class and column, with how well the column predicts the class.

    `with_label` is the share of the variance of being in the class that the column explains, and
    `with_cue` the same for the strength of the class's cue. `value` is the level that is most
    typical of the class, and `in_class` and `in_others` are the shares of the images that have it.
    Ids, free text, constant columns and copies of the label get no rows.

    Args:
        columns: the other columns of the user's list as text, with a row for each image.
        labels: each image's class.
        class_names: by label.
        strengths: by label, the strength of a class's cue, by the images' row numbers.
        groups: each image's group. A group is one unit of evidence, and by default so is an image.
    """
    units = np.arange(len(labels)) if groups is None else groups
    n_units = len(set(units))
    weights = pd.Series(1 / np.bincount(units)[units])  # those of each unit add up to 1
    classes = pd.Series(np.array(list(class_names))[labels])
    tables = [COLUMNS.of()]
    for column, cells in columns.reset_index(drop=True).items():
        levels = _levels(str(column), cells, len(class_names), n_units)
        if levels is None or levels.nunique() < 2 or _is_the_label(str(column), levels, classes):
            continue
        table = _typical_levels(levels, labels)
        with_cue = {
            label: _explained_of_cue(levels, values, weights) for label, values in strengths.items()
        }
        table["class"] = list(class_names)
        table["column"] = str(column)
        table["with_label"] = _explained_of_classes(levels, labels, weights)
        table["with_cue"] = table["label"].map(with_cue)
        tables.append(COLUMNS.of(table))
    return COLUMNS.of(pd.concat(tables))


def _levels(name: str, cells: pd.Series, n_classes: int, n_units: int) -> pd.Series | None:
    """Return each image's level in one column, or None if the column can't be put in a few levels.

    In a column with few values, each value is a level. Dates and numbers with many values are put
    in quarters. An id tells nothing, and neither does other text with many values.

    Args:
        name: the column's.
        cells: its text for each image, which is "" if there is none.
        n_classes: how many classes the images have.
        n_units: how many independent groups they form.
    """
    if _OF_ONE_PERSON.fullmatch(normalise_name(name)):
        return None
    if cells.nunique() <= _most_categories(n_classes, n_units):
        return cells.replace("", _EMPTY)

    dates = pd.to_datetime(cells, errors="coerce", format="mixed", utc=True)
    if _nearly_all_parsed(dates, cells) and cells.str.len().max() >= _SHORTEST_DATE:
        return _quarters(cells, dates)
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    if _nearly_all_parsed(numbers, cells) and not _is_an_id(name, cells, numbers, n_units):
        return _quarters(cells, numbers)
    return None


def _most_categories(n_classes: int, n_units: int) -> int:
    """Return the most values that a column can have, for each of them to be a level of its own."""
    by_classes = max(_MOST_CATEGORIES, 2 * n_classes)
    by_units = max(n_units // _UNITS_PER_CATEGORY, 2)
    return min(by_classes, by_units)


def _nearly_all_parsed(parsed: pd.Series, cells: pd.Series) -> bool:
    """Return whether nearly all the `cells` that aren't empty have a value in `parsed`."""
    n_filled = (cells != "").sum()
    return bool(parsed.notna().sum() >= _NEARLY_ALL * n_filled)


def _is_an_id(name: str, cells: pd.Series, numbers: pd.Series, n_units: int) -> bool:
    """Return whether a column of numbers identifies things, and doesn't measure them.

    Either its `name` says so, or its `numbers` are whole, and are all large or nearly all
    different: about one for each of the `n_units` groups, or for each of the filled `cells`.
    """
    if _NAME_OF_AN_ID.search(normalise_name(name)):
        return True
    n_filled = (cells != "").sum()
    are_whole = (numbers.dropna() % 1 == 0).all()
    are_different = cells.nunique() >= _NEARLY_ALL * min(n_units, n_filled)
    are_large = numbers.min() >= _SMALLEST_LONG_ID
    return bool(are_whole and (are_different or are_large))


def _quarters(cells: pd.Series, parsed: pd.Series) -> pd.Series:
    """Return each cell's quarter by its `parsed` value, named by its ends, such as "18 to 35"."""
    quarter = (parsed.rank(pct=True) * _BINS).map(np.ceil)
    ascending_cells = cells[parsed.dropna().sort_values().index]
    by_quarter = ascending_cells.groupby(quarter)
    names = by_quarter.first() + " to " + by_quarter.last()
    return quarter.map(names).fillna(_EMPTY)


def _is_the_label(name: str, levels: pd.Series, classes: pd.Series) -> bool:
    """Return whether a column only repeats each image's class, as `label_id` would.

    Its `levels` must match the `classes` one to one. So would a site that is wholly confounded, so
    it must also be called like a label or after a class, or hold the classes' names.
    """
    n_pairs = len(set(zip(levels, classes, strict=True)))
    is_one_to_one = levels.nunique() == classes.nunique() == n_pairs
    if not is_one_to_one:
        return False
    column_name = normalise_name(name)
    class_names = classes.map(normalise_name)
    is_called_label = bool(_NAME_OF_A_LABEL.search(column_name))
    is_called_after_a_class = column_name in set(class_names)
    holds_class_names = levels.map(normalise_name).equals(class_names)
    return is_called_label or is_called_after_a_class or holds_class_names


def _typical_levels(levels: pd.Series, labels: np.ndarray) -> pd.DataFrame:
    """Return a row for each `label`, with the level that it has most in excess of the others.

    That level is its `value`. `in_class` and `in_others` are the shares of the images that have it.
    """
    crosstab = pd.crosstab(levels, labels)
    counts = crosstab.to_numpy()  # [levels, classes]
    class_sizes = counts.sum(axis=0)
    level_sizes = counts.sum(axis=1, keepdims=True)
    in_class = counts / class_sizes
    in_others = (level_sizes - counts) / (len(labels) - class_sizes)
    typical = (in_class - in_others).argmax(axis=0)
    every_class = np.arange(len(class_sizes))
    table: dict[str, Any] = {
        "label": crosstab.columns,
        "value": crosstab.index[typical],
        "in_class": in_class[typical, every_class],
        "in_others": in_others[typical, every_class],
    }
    return pd.DataFrame(table)


def _explained_of_classes(levels: pd.Series, labels: np.ndarray, weights: pd.Series) -> np.ndarray:
    """Return, for each class, the share of the variance of being in it that the `levels` explain.

    Each image counts by its entry in `weights`.
    """
    sums = pd.crosstab(levels, labels, weights, aggfunc="sum").fillna(0).to_numpy()
    # Being in a class is 0 or 1, so its squares have the same sum as itself.
    return _explained_variance(sums, counts=sums.sum(1), squares=sums.sum(0))


def _explained_of_cue(levels: pd.Series, strengths: pd.Series, weights: pd.Series) -> float:
    """Return the share of the variance of one cue's `strengths` that the `levels` explain.

    All three are by the images' row numbers. Only the images that have a strength count.
    """
    weights = weights[strengths.index]
    weighted = pd.DataFrame({"sum": strengths * weights, "count": weights})
    by_level = weighted.groupby(levels[strengths.index]).sum()
    sums = by_level[["sum"]].to_numpy()
    squares = np.array([(strengths**2 * weights).sum()])
    return float(_explained_variance(sums, by_level["count"].to_numpy(), squares)[0])


def _explained_variance(sums: np.ndarray, counts: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Return the share of each target's variance that the levels explain, or 0 if chance could.

    It is the adjusted R² of a one-way analysis of variance, whose F test is corrected for the
    number of targets. A unit of evidence counts as 1 in each argument, however many images it has.

    Args:
        sums: `[levels, targets]`, of the targets.
        counts: `[levels]`, of the units.
        squares: `[targets]`, the sums of the targets' squares.
    """
    n_units = counts.sum()
    n_levels = len(counts)
    n_targets = sums.shape[1]
    if not 1 < n_levels < n_units - 0.5:  # the half allows for rounding in a sum of weights
        return np.zeros(n_targets)
    squares_of_mean = sums.sum(0) ** 2 / n_units
    between_levels = (sums**2 / counts[:, None]).sum(0) - squares_of_mean
    total = np.maximum(squares - squares_of_mean, 1e-12)  # a constant target has no variance
    share = between_levels / total
    p_value = special.betainc((n_units - n_levels) / 2, (n_levels - 1) / 2, 1 - share.clip(0, 1))
    adjusted = 1 - (1 - share) * (n_units - 1) / (n_units - n_levels)
    return np.where(p_value <= _SIGNIFICANCE / n_targets, adjusted.clip(0, 1), 0.0)


def telling(columns: pd.DataFrame) -> pd.DataFrame:
    """Return, by label, the row of `associations` for the column that goes most with the class.

    A column that predicts the class's cue too is preferred, and is marked `both`. A class that no
    column predicts has no row.
    """
    rows = columns[columns["with_label"] >= GOES_WITH]
    rows = rows.assign(both=rows["with_cue"] >= GOES_WITH)
    best_first = rows.sort_values(["both", "with_label"], ascending=False, kind="stable")
    return best_first.drop_duplicates("label").set_index("label")


def column_sentences(columns: pd.DataFrame) -> dict[int, str]:
    """Return, by label, a sentence about the column that is most associated with the class."""
    sentences = {}
    for row in telling(columns).reset_index().to_dict("records"):
        predicted = "the class and this difference" if row["both"] else "the class"
        sentences[row["label"]] = (
            f"The column {quoted(row['column'])} predicts {predicted}: {_has(row['value'])} for "
            f"{row['in_class']:.0%} of the {quoted(row['class'])} images, and for "
            f"{row['in_others']:.0%} of the others."
        )
    return sentences


def _has(value: str) -> str:
    """Every release has used these words, so they can be found in a stored result's sentences."""
    return f"it is {quoted(value)}" if value else "it has one value"


def without_values(columns: pd.DataFrame, sentences: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    """Return the table `columns` and the verdicts' `sentences`, with none of the user's values."""
    for value in columns["value"].unique():
        sentences = sentences.str.replace(_has(value), _has(""), regex=False)
    return columns.assign(value=""), sentences
