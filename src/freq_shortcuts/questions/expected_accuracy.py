"""The balanced accuracy where an image is made like those of any class with equal chance."""

import numpy as np
import pandas as pd

from freq_shortcuts.verdicts.expectation import Estimate
from freq_shortcuts.verdicts.statistics import mean_of_rates

_DOUBT = 0.3  # how far an edit may be from the real change, as a share of the loss


def expected_accuracy(classes: pd.DataFrame) -> Estimate:
    """`classes` has each one's measures, `verdict`, `recall` and `n_units`.

    Only the leading `shortcut` counts, since the classes that it is set against show its mirror
    image. The interval's lower end allows for an `inconclusive` class too.
    """
    plain, low, high = mean_of_rates(classes["recall"].to_numpy(), classes["n_units"].to_numpy())
    loss, worst = (
        min(
            _loss(classes[classes["verdict"].isin(counted)], len(classes)), plain - 1 / len(classes)
        )
        for counted in (["shortcut"], ["shortcut", "inconclusive"])
    )
    loss, worst = max(loss, 0), max(worst, 0)
    below, above = np.hypot([plain - low, high - plain], [_DOUBT * worst, _DOUBT * loss])
    return Estimate(plain - loss, max(plain - worst - below, 0), min(plain - loss + above, high))


def _loss(flagged: pd.DataFrame, count: int) -> float:
    """The class's images change their look in all but 1 of `count` cases, and the others' in 1."""
    moved = flagged["lost"].clip(lower=0) + flagged["drawn_in"].clip(lower=0)
    return float(moved.max() * (count - 1) / count**2) if len(flagged) else 0.0
