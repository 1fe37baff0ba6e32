"""The second stage of the verdict: what does a second source measure?"""

import pandas as pd

from freq_shortcuts.auditing.verdicts.limits import (
    A_REAL_FALL,
    FEWEST_CROSSED,
    PROCESSING,
    STANDS_OUT,
    UNNAMED,
)
from freq_shortcuts.auditing.verdicts.rulings import Ruling, first_that_applies
from freq_shortcuts.utils.limits import A_COLLAPSE


def is_measured(measures: pd.DataFrame) -> pd.Series:
    """Return whether each class has enough images from a second source."""
    return measures["source_n_units"] >= FEWEST_CROSSED


def falls(measures: pd.DataFrame) -> pd.Series:
    """Return whether each class's recall is surely lower on a second source."""
    is_sure = measures["source_lost_low"] > 0
    return is_measured(measures) & is_sure & (measures["source_lost"] >= A_REAL_FALL)


def attracts(measures: pd.DataFrame) -> pd.Series:
    """Return whether each class's FPR is surely higher on a second source."""
    is_sure = measures["source_drawn_in_low"] > 0
    return is_sure & (measures["source_drawn_in"] >= A_REAL_FALL)


def absorbs_classes(measures: pd.DataFrame) -> pd.Series:
    """Return whether two or more other classes collapse into each class on a second source."""
    takers = measures["source_taken_by"][measures["source_lost"] >= A_COLLAPSE]
    return attracts(measures) & (measures["label"].map(takers.value_counts()) >= 2)


def goes_by_the_source(measures: pd.DataFrame) -> pd.Series:
    """Return the classes that a failure on a second source is blamed on.

    One confounded class makes the others fail too. So the blame goes to the first of these that
    there is: a failing class with a source of its own, a class that others collapse into, a class
    on whose own source others fail, or any class that fails. Where no class went with a source, a
    fall alone is a shift and no shortcut.
    """
    fallen = falls(measures)
    attracting = attracts(measures)
    both_ways = measures[["source_lost", "source_drawn_in"]].min(axis=1) >= A_COLLAPSE
    is_no_shift = measures["tied"] | both_ways
    # An ordinary class only gets the images that a fallen one loses.
    takes_by_itself = attracting & ((measures["gap"] >= STANDS_OUT) | (not fallen.any()))
    suspects = [
        measures["own_source"] & (fallen | attracting),
        absorbs_classes(measures) & is_no_shift,
        measures["own_source"] & bool(fallen.any()),
        (fallen | takes_by_itself) & is_no_shift,
    ]
    return next((each for each in suspects if each.any()), suspects[-1])


def by_second_source(measures: pd.DataFrame) -> pd.DataFrame:
    """Return the verdict and the reason of each class that a second source says something of."""
    blamed = goes_by_the_source(measures)
    fallen = falls(measures)
    measured = is_measured(measures)
    may_collapse = measured & ~fallen & (measures["source_lost"] >= A_COLLAPSE)
    rulings = [
        Ruling(blamed, "shortcut", "sources"),
        Ruling(absorbs_classes(measures), "inconclusive", "absorbs"),
        Ruling(fallen & bool(blamed.any()), "inconclusive", "victim"),
        Ruling(may_collapse, "inconclusive", "undecided"),
        Ruling(measured & measures["second_source_valid"], "none", "sources"),
    ]
    return first_that_applies(rulings, measures.index)


def fails_on_guessed_labels(measures: pd.DataFrame) -> pd.Series:
    """Return the classes that lose their gap on model-labelled shifted images, and fail there."""
    return measures["shift_lost"] >= A_COLLAPSE


def repeats_the_cause(measures: pd.DataFrame, has_shortcut: pd.Series) -> pd.Series:
    """Return the classes whose second source has the same files or named trace as their first.

    Such a source can't show that the model ignores them. A subject can have a pattern or a fixed
    place of its own, so those causes count only where the edits have found a shortcut.
    """
    is_processing = measures["trace"].isin(PROCESSING) | measures["cause"].isin(PROCESSING)
    is_named = is_processing | (has_shortcut & ~measures["cause"].isin(UNNAMED))
    keeps_its_gap = measures["crossed_gap"] >= measures["gap"] / 2
    fails_without_it = measures["source_lost"] >= A_COLLAPSE
    return measures["files_persist"] | (is_named & (keeps_its_gap | fails_without_it))
