"""The balanced accuracy where an image has the appearance of any class with equal chance."""

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.verdicts.second_source import is_measured
from freq_shortcuts.utils.statistics import Estimate, mean_of_rates

_DOUBT = 0.3  # how far an edit may be from the real change, as a share of the loss


def expected_accuracy(
    judgements: pd.DataFrame, units: np.ndarray, shifted: pd.DataFrame | None = None
) -> Estimate:
    """Return the accuracy to expect, which is measured where the images allow it.

    Args:
        judgements: the table that `judge` gives.
        units: for each class, the number of groups that its `recall` is from.
        shifted: the `label`, `recall` and `n_units` of each class of any shifted images.
    """
    is_crossed = is_measured(judgements) & judgements["second_source_valid"]
    if (judgements["tied"] & is_crossed).all():
        return _over_both_sources(judgements, units)
    estimates = [_from_the_edits(judgements, units)]
    if shifted is not None and len(shifted):
        estimates.append(_on_shifted_images(judgements, units, shifted))
    return min(estimates, key=lambda estimate: estimate.value)


def accuracy_with_shortcuts(test: Estimate, recall: pd.Series, doubted: pd.Series) -> Estimate:
    """Return the accuracy if the model knows a `doubted` class by its source and by nothing else.

    An edit carries only part of a real source, so its effects can't bound the loss.
    """
    classes = len(recall)
    loss = _loss(float(recall[doubted].max()) + 1, classes)
    loss = min(loss, max(test.value - 1 / classes, 0))
    return Estimate(test.value - loss, max(test.low - loss, 0), test.high - loss)


def _loss(moved: float, classes: int) -> float:
    """Return the accuracy that is lost where a class's TPR and FPR together move by `moved`.

    Its images change their appearance in all but one of `classes` cases, and the others' in one.
    """
    return moved * (classes - 1) / classes**2


def _from_the_edits(judgements: pd.DataFrame, units: np.ndarray) -> Estimate:
    """Only the leading shortcut counts, since the other classes show its mirror image.

    The interval's lower end allows for an `inconclusive` class too.
    """
    classes = len(judgements)
    test, low, high = mean_of_rates(judgements["recall"].to_numpy(), units)
    moved = judgements["lost"].clip(lower=0) + judgements["drawn_in"].clip(lower=0)

    def loss_of(*verdicts: str) -> float:
        leading = moved.where(judgements["verdict"].isin(verdicts), 0.0).max()
        return min(_loss(float(leading), classes), max(test - 1 / classes, 0))

    loss = loss_of("shortcut")
    worst = loss_of("shortcut", "inconclusive")
    below = float(np.hypot(test - low, _DOUBT * worst))
    above = float(np.hypot(high - test, _DOUBT * loss))
    return Estimate(test - loss, max(test - worst - below, 0), min(test - loss + above, high))


def _over_both_sources(judgements: pd.DataFrame, units: np.ndarray) -> Estimate:
    """`at_home` is the chance that an image of the class comes from its usual source."""
    home = judgements["at_home"]
    away = 1 - home
    rates = home * judgements["source_recall_with"] + away * judgements["source_recall_without"]
    counts = 1 / (home**2 / units + away**2 / judgements["source_n_units"])
    return Estimate(*mean_of_rates(rates.to_numpy(), counts.to_numpy()))


def _on_shifted_images(
    judgements: pd.DataFrame, units: np.ndarray, shifted: pd.DataFrame
) -> Estimate:
    """A class that the shifted images lack keeps its recall on the test images."""
    rates = judgements["recall"].to_numpy(float, copy=True)
    counts = units.astype(float)
    rates[shifted["label"]] = shifted["recall"]
    counts[shifted["label"]] = shifted["n_units"]
    return Estimate(*mean_of_rates(rates, counts))
