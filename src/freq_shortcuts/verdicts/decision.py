"""How the evidence combines into a verdict. No model is run here."""

import numpy as np
import pandas as pd

from freq_shortcuts.verdicts.statistics import holm
from freq_shortcuts.verdicts.thresholds import EFFECTS, Thresholds

FEWEST_IMAGES = 10
VERDICTS = ("shortcut", "inconclusive", "fallback", "none")  # by urgency
_LEAST_LEAD = 0.2  # of the clean TPR over the clean FPR, for a class that the model knows


def near_chance(accuracy: float, classes: int) -> bool:
    """Whether a balanced accuracy is too low for the model to be said to know the task."""
    chance = 1 / classes
    return accuracy < chance + min(0.2 * (1 - chance), 2 * chance)


def decide(evidence: pd.DataFrame, thresholds: Thresholds, alpha: float) -> pd.DataFrame:
    """`verdict`, `reason`, `severity` and `p_value` for `evidence`, which has a row for each class.

    The search images pick the one claim that is tested: that the class depends on the mask, or
    that the mask draws other classes in. The other claim is added only once that one holds.
    """
    e, classes = evidence, len(evidence)
    depends, draws = thresholds.depends(e), thresholds.draws_in(e)
    p_depends, p_draws = e["removal_effect_p"], e[["tpr_effect_p", "fpr_effect_p"]].max(axis=1)
    searched = pd.DataFrame({name: e[f"search_{name}"] for name in EFFECTS})
    test_depends = thresholds.depends(searched) | ~thresholds.draws_in(searched)
    p_value = holm(np.where(test_depends, p_depends, p_draws))

    few = e["n_images"] < FEWEST_IMAGES
    known = (e["tpr_clean"] - e["fpr_clean"] >= _LEAST_LEAD) & ((e["known_p"] <= 0.05) | few)
    known &= not near_chance(e["tpr_clean"].mean(), classes)
    shortcut = np.where(test_depends, depends, draws) & (p_value <= alpha) & known & ~few
    both = depends & draws & (np.where(test_depends, p_draws, p_depends) <= alpha / classes)
    fallback = e["fallback_rate"] >= (1 + 1 / classes) / 2
    undecided = depends | draws | (e["removal_effect_high"] >= thresholds.removal)

    outcomes = [
        (shortcut & both, "shortcut", "both"),
        (shortcut & test_depends, "shortcut", "depends"),
        (shortcut, "shortcut", "draws_in"),
        (few, "inconclusive", "few_images"),
        (fallback & ~(known & (depends | draws)), "fallback", ""),
        (~known, "inconclusive", "unknown_class"),
        (undecided, "inconclusive", "undecided"),
    ]
    conditions, verdicts, reasons = zip(*outcomes, strict=True)
    lost = e["removal_effect"] / e["tpr_clean"].clip(lower=1e-9)
    severity = np.maximum(lost * depends, e["fpr_effect"] * draws).clip(0, 1) * shortcut
    return pd.DataFrame(
        {
            "verdict": np.select(conditions, verdicts, "none"),
            "reason": np.select(conditions, reasons, ""),
            "severity": severity.abs(),
            "p_value": p_value,
            "is_fallback": fallback,
        },
        index=e.index,
    )
