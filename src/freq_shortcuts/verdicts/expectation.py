"""The accuracy to expect where the cues no longer go with the classes. No model is run here.

There, an image is made like those of any class with equal chance. A class with a cue then keeps
only a share of its recall when it is made like another. Other images keep a share of theirs when
they are made like it. Each share is a ratio to the control, so the edit's own damage cancels.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from freq_shortcuts.verdicts.observations import SEARCHED
from freq_shortcuts.verdicts.statistics import mean_of_rates
from freq_shortcuts.verdicts.traces import MIXTURES

_LEAST_CONTROL = 0.2  # of a side's images, which the control must leave recognised
_NATURAL = 0.1  # of the recall, which an exchange between any two classes costs
_UNCONFIRMED = 0.5  # the weight of a trace that the images show, in a class with no shortcut
_DOUBT, _LEAST_DOUBT = 0.22, 0.04  # how far an edit is from the real change: of the loss, and more


@dataclass(frozen=True)
class Estimate:
    """A balanced accuracy, and its interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%})"


def _kept(rows: pd.DataFrame, after: str, before: str, classes: int) -> np.ndarray:
    """For each class, the least share of a recall that any of its cues leaves."""
    share = rows[after] / rows[before].where(rows[before] >= _LEAST_CONTROL)
    loss = (1 - share - _NATURAL * (rows["kind"] != SEARCHED)).clip(0, 1) * rows["weight"]
    return 1 - loss.groupby(rows["label"]).max().reindex(range(classes)).fillna(0).to_numpy(float)


def _accuracy(rates: np.ndarray, rows: pd.DataFrame) -> float:
    own = _kept(rows, "recall_without", "recall_with", classes := len(rates))
    theirs = _kept(rows, "others_with", "others_without", classes)
    # Of two classes, to lose one's own cue is to get the other's.
    elsewhere = np.minimum(own, theirs[::-1]) if classes == 2 else own * (theirs.sum() - theirs)
    return float((rates * (1 + elsewhere)).mean() / classes)


def expected_accuracy(
    recall: pd.DataFrame, findings: pd.DataFrame, traces: pd.DataFrame
) -> Estimate:
    """From each class's clean `recall`, its confirmed mask, and its `rated` traces.

    A trace counts for less where the images show it but it isn't confirmed. The interval's lower
    end counts such traces in full.
    """
    masks = findings[(findings["kind"] == SEARCHED) & findings["confirmed"]]
    single = ~traces["kind"].isin(MIXTURES)
    # A model that is known to use the traces of two sources may have any of several ways.
    counted = single | (len(recall) == 2 and bool(findings["confirmed"].any()))
    shown = traces["passes"] | counted & (traces["stands_out"] | traces["doubtful"])
    rows = pd.concat([masks, traces[shown & (traces["complete"] | (traces["kind"] != "detail"))]])
    sure = rows["label"].isin(findings["label"][findings["confirmed"]])
    rates, counts = (recall[name].to_numpy(float) for name in ("recall", "n_units"))
    plain, low, high = mean_of_rates(rates, counts)
    value = _accuracy(rates, rows.assign(weight=np.where(sure, 1, _UNCONFIRMED)))
    doubt = _DOUBT * (plain - value) + _LEAST_DOUBT * bool(len(rows))
    below, above = np.hypot([plain - low, high - plain], doubt)
    worst = min(value - below, _accuracy(rates, rows.assign(weight=1)))
    return Estimate(value, float(max(0.0, worst)), float(min(high, value + above)))
