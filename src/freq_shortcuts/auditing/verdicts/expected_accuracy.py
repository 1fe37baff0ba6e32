"""The balanced accuracy where an image is made like those of any class with equal chance."""

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.verdicts.rule import FEWEST_CROSSED
from freq_shortcuts.utils.statistics import Estimate, mean_of_rates

_DOUBT = 0.3  # how far an edit may be from the real change, as a share of the loss


def expected_accuracy(judgements: pd.DataFrame, units: np.ndarray) -> Estimate:
    """From the table that `judge` gives. Each class's `recall` is from so many `units`.

    Only the leading `shortcut` counts, since the classes that it is set against show its mirror
    image. The interval's lower end allows for an `inconclusive` class too.
    """
    table, count = judgements, len(judgements)
    if (table["tied"] & (table["source_n_units"] >= FEWEST_CROSSED)).all():
        return _measured(table, units)
    plain, low, high = mean_of_rates(table["recall"].to_numpy(), units)
    most = max(plain - 1 / count, 0)
    loss, worst = (
        min(_loss(table[table["verdict"].isin(counted)], count), most)
        for counted in (["shortcut"], ["shortcut", "inconclusive"])
    )
    below, above = np.hypot([plain - low, high - plain], [_DOUBT * worst, _DOUBT * loss])
    ends = max(plain - worst - below, 0), min(plain - loss + above, high)
    return Estimate(plain - loss, *map(float, ends))


def _loss(flagged: pd.DataFrame, count: int) -> float:
    """The class's images change their look in all but 1 of `count` cases, and the others' in 1."""
    moved = flagged["lost"].clip(lower=0) + flagged["drawn_in"].clip(lower=0)
    return float(moved.max() * (count - 1) / count**2) if len(flagged) else 0.0


def _measured(table: pd.DataFrame, units: np.ndarray) -> Estimate:
    """`at_home` is the chance that an image of the class comes from its usual source."""
    home = table["at_home"]
    rates = home * table["source_recall_with"] + (1 - home) * table["source_recall_without"]
    counts = 1 / (home**2 / units + (1 - home) ** 2 / table["source_n_units"])
    return Estimate(*mean_of_rates(rates.to_numpy(), counts.to_numpy()))
