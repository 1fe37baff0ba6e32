"""The one rule, from a class's measures to its verdict. docs/verdicts.md has it as a table."""

from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from freq_shortcuts.utils.config import Settings
from freq_shortcuts.utils.schemas import PATTERN

VERDICTS = ("shortcut", "inconclusive", "none")  # by urgency
FEWEST_UNITS, FEWEST_CROSSED = 10, 5  # groups of a class: those rated, and from other sources
STANDS_OUT = 3.0  # a class with a smaller gap gets only one edit
A_REAL_FALL = 0.15  # of a rate that is measured, and not estimated
UNNAMED = ("spectrum", "tone")  # the causes that a subject may have too
UNJUDGED = ("few_images", "unknown_class", "model_fails")  # the reasons that no look is behind
_MOST_FAILED, _LEAST_LEAD = 0.2, 0.1


class Thresholds(Settings):
    """The defaults are tuned on the package's own cases. conf/base explains each."""

    far: float = Field(default=8.07, ge=0)
    tone: float = Field(default=2.81, ge=0)
    subject: float = Field(default=6.84, ge=0)
    moved: float = Field(default=0.22, ge=0)
    near: float = Field(default=5.51, ge=0)
    beyond_shapes: float = Field(default=2.51, ge=0)
    followed: float = Field(default=0.44, ge=0)
    doubtful: float = Field(default=6.82, ge=0)


def rests_on_its_look(measures: Any, least: Thresholds) -> np.ndarray:
    """The class stands far out, in its tone too, and the model follows its look as a whole."""
    far = (measures["gap"] >= least.far) & (measures["tone_gap"] >= least.tone)
    return np.asarray(far & (measures["lost"] + measures["drawn_in"] >= 2 * least.moved))


def has_shortcut(measures: Any, least: Thresholds) -> np.ndarray:
    """By the edits alone. `measures` are columns of `class_measures`."""
    gap, shapes = measures["gap"], measures["shape_gap"]
    by_look = rests_on_its_look(measures, least) & (shapes < least.subject)
    stands_out = (gap >= least.near) & (gap >= least.beyond_shapes * shapes)
    return np.asarray(by_look | stands_out & (measures["by_detail"] >= least.followed))


def is_unsettled(measures: Any, least: Thresholds) -> np.ndarray:
    """The model may follow a look that stands out far, or does follow one that stands out less."""
    gap = measures["gap"]
    doubtful = (gap >= least.doubtful) & (measures["reach"] >= least.moved)
    by_detail = (gap >= STANDS_OUT) & (measures["by_detail"] >= least.followed)
    both_ways = np.minimum(measures["lost"], measures["drawn_in"]) >= least.followed
    no_shape = gap >= least.beyond_shapes * np.maximum(measures["shape_gap"], 1)
    by_look = both_ways & no_shape & (measures["tone_gap"] < least.tone)
    return np.asarray(doubtful | by_detail | by_look | rests_on_its_look(measures, least))


def near_chance(accuracy: float, classes: int) -> bool:
    """Whether a balanced accuracy is too low for the model to be said to know the task."""
    chance = 1 / classes
    return accuracy < chance + min(0.2 * (1 - chance), 2 * chance)


def fails_elsewhere(m: pd.DataFrame) -> pd.Series:
    """Measured on other sources. Where no class went with one, a fall alone is only a shift."""
    effects = m[["source_lost", "source_drawn_in"]]
    sure = effects.where(m[["source_lost_low", "source_drawn_in_low"]].to_numpy() > 0)
    if (sure["source_lost"] >= A_REAL_FALL).any():  # an ordinary class only gets what those lose
        sure["source_drawn_in"] = sure["source_drawn_in"].where(m["gap"] >= STANDS_OUT)
    crossing = effects.min(axis=1) >= 2 * A_REAL_FALL
    return (sure.max(axis=1) >= A_REAL_FALL) & (m["tied"] | crossing)


def decide(m: pd.DataFrame, least: Thresholds) -> pd.DataFrame:
    """Each class's `verdict` and its `reason`, by the first row that applies."""
    two, shapes = len(m) == 2, m["shape_gap"]
    # A strong, coarse pattern shows in the shapes too, and is no subject for that.
    m = m.assign(shape_gap=shapes.mask(m["edit"] == PATTERN, shapes.clip(upper=least.subject)))
    # Of more classes, the plainest is the others' yardstick, and only mirrors what they have.
    apart = m["gap"] + m["tone_gap"]
    shortcut = has_shortcut(m, least) & (two | (apart > apart.min()))
    crossed = m["source_n_units"] >= FEWEST_CROSSED
    # A second source doesn't clear a named trace that is there too, or without which it fails.
    unproven = (m["crossed_gap"] >= m["gap"] / 2) | (m["source_lost"] >= 2 * A_REAL_FALL)
    settled = crossed & ~(shortcut & ~m["cause"].isin(UNNAMED) & unproven)
    measured, estimated = crossed & fails_elsewhere(m), shortcut & ~settled
    unknown = m["tpr_clean"] - m["fpr_clean"] < _LEAST_LEAD
    rows = [
        (m["fell"], "shortcut", "only_shortcut"),
        (np.full(len(m), near_chance(m["recall"].mean(), len(m))), "inconclusive", "unknown_class"),
        (measured, "shortcut", "sources"),
        ((m["n_units"] < FEWEST_UNITS) | m["gap"].isna(), "inconclusive", "few_images"),
        (m["failed"] > _MOST_FAILED, "inconclusive", "model_fails"),
        (estimated & (m[["lost", "drawn_in"]].min(axis=1) >= least.moved), "shortcut", "both"),
        (estimated & (m["lost"] >= m["drawn_in"]), "shortcut", "depends"),
        (estimated, "shortcut", "draws_in"),
        (np.full(len(m), two and (measured | estimated).any()), "shortcut", "other_class"),
        (unknown, "inconclusive", "unknown_class"),
        (settled & m["tied"] & (m["source_lost"] >= 2 * A_REAL_FALL), "inconclusive", "undecided"),
        (settled, "none", "sources"),
        (is_unsettled(m, least), "inconclusive", "trace_or_content"),
        (
            ~m["complete"] & (m["gap"] >= min(least.near, least.far)),
            "inconclusive",
            "stopped_early",
        ),
    ]
    conditions, verdicts, reasons = zip(*rows, strict=True)
    found = {"verdict": np.select(conditions, verdicts, "none")}
    return pd.DataFrame(found | {"reason": np.select(conditions, reasons, "")}, m.index)
