"""The first stage of the verdict: can this class be judged?"""

import pandas as pd

from freq_shortcuts.auditing.verdicts.limits import FEWEST_UNITS, near_chance
from freq_shortcuts.auditing.verdicts.rulings import Ruling, first_that_applies

UNJUDGED = ("few_images", "unknown_class", "model_fails")  # the reasons that this stage gives
_MOST_FAILED = 0.2  # of an edit's images, for which the model may return NaN
_LEAST_LEAD = 0.1  # of a class's TPR over its FPR


def model_is_near_chance(measures: pd.DataFrame) -> bool:
    """Return whether the model is too poor for anything to be said of any class."""
    return near_chance(measures["recall"].mean(), len(measures))


def obstacles(measures: pd.DataFrame) -> pd.DataFrame:
    """Return the verdict and the reason of each class that can't be judged in the usual way."""
    has_few_images = (measures["n_units"] < FEWEST_UNITS) | measures["gap"].isna()
    is_unknown = measures["tpr_clean"] - measures["fpr_clean"] < _LEAST_LEAD
    rulings = [
        Ruling(measures["fell"], "shortcut", "only_shortcut"),
        Ruling(model_is_near_chance(measures), "inconclusive", "unknown_class"),
        Ruling(has_few_images, "inconclusive", "few_images"),
        Ruling(measures["failed"] > _MOST_FAILED, "inconclusive", "model_fails"),
        Ruling(is_unknown, "inconclusive", "unknown_class"),
    ]
    return first_that_applies(rulings, measures.index)
