"""The third stage of the verdict: what do the files and the edits show?

Each criterion takes the columns of `edit_measures`, as a table or as arrays, so that the tuner
scores the very rule that is applied.
"""

from typing import Any

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.verdicts.limits import (
    EXPLAINS_THE_GAP,
    MOST_ANSWERS,
    MOST_OF_THE_GAP,
    PROCESSING,
    STANDS_OUT,
    SUGGESTS_A_TRACE,
)
from freq_shortcuts.auditing.verdicts.rulings import Ruling, first_that_applies
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.utils.limits import ROUNDING
from freq_shortcuts.utils.schemas import PATTERN

Columns = Any  # a DataFrame, or a mapping from its columns' names to arrays
_NEARLY_ALL = 0.8  # of a class's images
# On the real benchmark, few clean classes are within both limits, and none of those is followed.
_SAME_TONE = 2.0
_FAR_BEYOND_SHAPES = 3.5


def edit_measures(measures: pd.DataFrame) -> pd.DataFrame:
    """Return the `measures` of one model's classes, with the columns that the criteria add."""
    apart = measures["gap"] + measures["tone_gap"]
    return measures.assign(
        # Of three classes or more, the plainest only mirrors what the others have.
        is_plainest=(apart <= apart.min()) & (len(measures) > 2),
        is_pattern=measures["edit"] == PATTERN,
        processing=measures["explained"].where(measures["trace"].isin(PROCESSING), 0.0),
    )


def _moved(measures: Columns) -> Any:
    return (measures["lost"] + measures["drawn_in"]) / 2


def _shape_gap(measures: Columns, thresholds: Thresholds) -> np.ndarray:
    """A strong, coarse pattern shows in the shapes too, and is no subject for that."""
    capped = np.minimum(measures["shape_gap"], thresholds.subject)
    return np.where(measures["is_pattern"], capped, measures["shape_gap"])


def follows_its_look(measures: Columns, thresholds: Thresholds) -> Any:
    """The class stands far out, in its tone too, and the model follows its appearance."""
    stands_far_out = (measures["gap"] >= thresholds.far) & (measures["tone_gap"] >= thresholds.tone)
    return stands_far_out & (_moved(measures) >= thresholds.moved)


def follows_its_detail(measures: Columns, thresholds: Thresholds) -> Any:
    """The class stands out by more than its shapes explain, and the model follows its detail."""
    least_gap = thresholds.beyond_shapes * _shape_gap(measures, thresholds)
    stands_out = measures["gap"] >= np.maximum(thresholds.near, least_gap)
    return stands_out & (measures["by_detail"] >= thresholds.followed)


def follows_a_faint_trace(measures: Columns, thresholds: Thresholds) -> Any:
    """The class differs in a way that subjects rarely do, so less evidence is needed.

    That is by a named trace of processing, or in fine detail alone, with the same tone and shapes.
    A narrow pattern is left out, since its effect counts double already.
    """
    is_processed = measures["processing"] >= SUGGESTS_A_TRACE
    has_same_tone = measures["tone_gap"] < _SAME_TONE
    has_same_shapes = measures["gap"] >= _FAR_BEYOND_SHAPES * measures["shape_gap"]
    is_unlike_a_subject = is_processed | (has_same_tone & has_same_shapes)
    stands_out = (measures["gap"] >= thresholds.faint) & ~measures["is_pattern"]
    return is_unlike_a_subject & stands_out & (measures["by_detail"] >= thresholds.faint_followed)


def has_shortcut(measures: Columns, thresholds: Thresholds) -> np.ndarray:
    """Return whether the edits show a shortcut for each class."""
    is_no_subject = _shape_gap(measures, thresholds) < thresholds.subject
    by_look = follows_its_look(measures, thresholds) & is_no_subject
    by_detail = follows_its_detail(measures, thresholds)
    found = by_look | by_detail | follows_a_faint_trace(measures, thresholds)
    return np.asarray(found & ~measures["is_plainest"])


def may_be_a_trace(measures: Columns, thresholds: Thresholds) -> np.ndarray:
    """The model may follow a class that stands out far, or does follow one that stands out less."""
    gap = measures["gap"]
    not_shown_ignored = (gap >= thresholds.doubtful) & (measures["reach"] >= thresholds.moved)
    by_detail = (gap >= STANDS_OUT) & (measures["by_detail"] >= thresholds.followed)
    both_ways = np.minimum(measures["lost"], measures["drawn_in"]) >= thresholds.followed
    is_no_shape = gap >= thresholds.beyond_shapes * np.maximum(_shape_gap(measures, thresholds), 1)
    by_texture = both_ways & is_no_shape & (measures["tone_gap"] < thresholds.tone)
    by_look = follows_its_look(measures, thresholds)
    return np.asarray(not_shown_ignored | by_detail | by_texture | by_look)


def appearance_decides(measures: Columns) -> np.ndarray:
    """An edit of colour and texture changes most of the answers, however small the gap is."""
    both_ways = _moved(measures) >= MOST_ANSWERS - ROUNDING
    return np.asarray(both_ways | (measures["lost"] >= _NEARLY_ALL - ROUNDING))


def edits_failed(measures: Columns, thresholds: Thresholds) -> np.ndarray:
    """The class stands out, and no edit removed that, so the model's answers show nothing."""
    stands_out = measures["gap"] >= thresholds.near
    return np.asarray(stands_out & (measures["gap_left"] > MOST_OF_THE_GAP))


def is_not_cleared(measures: Columns, thresholds: Thresholds) -> np.ndarray:
    """Return whether the edits leave each class with any verdict but `none`."""
    doubted = may_be_a_trace(measures, thresholds) | appearance_decides(measures)
    return has_shortcut(measures, thresholds) | doubted | edits_failed(measures, thresholds)


def files_are_unexplained(measures: pd.DataFrame, thresholds: Thresholds) -> pd.Series:
    """Return the classes whose files show a source of their own that the model may follow.

    It is shown to ignore that source if a named trace is all that the class differs by, and edits
    of detail, which include that trace, move few of its answers.
    """
    is_explained = edit_measures(measures)["processing"] >= EXPLAINS_THE_GAP
    is_ignored = measures["by_detail"] < thresholds.moved
    return (measures["files"] != "") & ~(is_explained & is_ignored)


def by_files_and_edits(measures: pd.DataFrame, thresholds: Thresholds) -> pd.DataFrame:
    """Return each class's verdict and reason, as far as its own images show."""
    measures = edit_measures(measures)
    shortcut = has_shortcut(measures, thresholds)
    both_ways = measures[["lost", "drawn_in"]].min(axis=1) >= thresholds.moved
    needs_every_edit = measures["gap"] >= min(thresholds.faint, thresholds.near, thresholds.far)
    rulings = [
        Ruling(shortcut & both_ways, "shortcut", "both"),
        Ruling(shortcut & (measures["lost"] >= measures["drawn_in"]), "shortcut", "depends"),
        Ruling(shortcut, "shortcut", "draws_in"),
        Ruling(may_be_a_trace(measures, thresholds), "inconclusive", "trace_or_content"),
        Ruling(appearance_decides(measures), "inconclusive", "appearance"),
        Ruling(edits_failed(measures, thresholds), "inconclusive", "edits_failed"),
        Ruling(needs_every_edit & ~measures["complete"], "inconclusive", "stopped_early"),
        Ruling(files_are_unexplained(measures, thresholds), "inconclusive", "files"),
        Ruling(True, "none", ""),
    ]
    return first_that_applies(rulings, measures.index)
