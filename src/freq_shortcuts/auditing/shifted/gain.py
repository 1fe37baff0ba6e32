"""How much accuracy a new model gains on the shifted images, by their true labels alone."""

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.shifted.result import Shift
from freq_shortcuts.utils.statistics import Estimate, paired_change, wilson_interval

_ALPHA = 0.05


def true_gain(before: Shift, after: Shift) -> Estimate | None:
    """Return the gain, or None unless both models were rated on some of the same images.

    Where the two agree, neither gains. So the gain is the share of the images on which they
    disagree, times the mean gain on those of them that have a true label.
    """
    if before.images.empty or after.images.empty:
        return None
    earlier = before.images.drop_duplicates("key").set_index("key")["predicted"]
    images = after.images.assign(earlier=after.images["key"].map(earlier)).dropna(subset="earlier")
    if images.empty:
        return None
    disagree = images["earlier"] != images["predicted"]
    labelled = images[disagree & ~images["model_labelled"]]
    if disagree.any() and labelled.empty:
        return Estimate(0.0, -float(disagree.mean()), float(disagree.mean()))
    gains = _is_right(labelled, "predicted") - _is_right(labelled, "earlier")
    on_those = paired_change(gains.groupby(labelled["unit"]).mean().to_numpy(), _ALPHA)
    share = float(disagree.mean())
    units = images["unit"].nunique()
    return _product(Estimate(share, *wilson_interval(share * units, units)), on_those)


def _product(share: Estimate, gain: Estimate) -> Estimate:
    """Return `share` times `gain`. The errors of the two add in squares, on each side."""
    value = share.value * gain.value
    lowest, highest = sorted([share.low * gain.value, share.high * gain.value])
    below = np.hypot(value - lowest, share.value * (gain.value - gain.low))
    above = np.hypot(highest - value, share.value * (gain.high - gain.value))
    return Estimate(value, float(value - below), float(value + above))


def _is_right(images: pd.DataFrame, column: str) -> pd.Series:
    return (images[column] == images["class"]).astype(float)
