"""The one rule, from a class's measures to its verdict."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field

from freq_shortcuts.base.config import Settings

FEWEST_UNITS = 10  # groups of a class that are rated


class Thresholds(Settings):
    """docs/development.md explains each. The bounds are those within which they are tuned."""

    far: float = Field(ge=3, le=8)
    moved: float = Field(ge=0.1, le=0.7)
    beyond_shapes: float = Field(ge=1, le=3)
    followed: float = Field(ge=0.2, le=0.7)
    subject: float = Field(ge=4, le=12)
    doubtful: float = Field(ge=2, le=6)
    ignored: float = Field(ge=0.1, le=0.4)


def verdicts_of(measures: Mapping[str, Any], least: Thresholds) -> np.ndarray:
    """`measures` has the columns of `class_measures`, and whether the model is `near_chance`."""
    gap, shapes, enough = measures["gap"], measures["shape_gap"], measures["units"] >= FEWEST_UNITS
    stands_out = (gap >= least.far) & (measures["lost"] + measures["drawn_in"] >= 2 * least.moved)
    rests_on_detail = (gap >= least.beyond_shapes * np.maximum(shapes, 1)) & (
        measures["by_detail"] >= least.followed
    )
    follows = (stands_out & (shapes < least.subject)) | rests_on_detail
    unsettled = stands_out | (gap >= least.doubtful) & (measures["reach"] >= least.ignored)
    return np.select(
        [follows & enough, unsettled | ~enough | measures["near_chance"]],
        ["shortcut", "inconclusive"],
        "none",
    )
