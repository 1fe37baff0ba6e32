"""How the evidence combines into a verdict. No model is run here."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.schemas import JUDGEMENTS
from freq_shortcuts.verdicts.evidence import evidence_of
from freq_shortcuts.verdicts.statistics import holm
from freq_shortcuts.verdicts.thresholds import Thresholds
from freq_shortcuts.verdicts.wording import sentence

FEWEST_IMAGES = 10
VERDICTS = ("shortcut", "inconclusive", "fallback", "none")  # by urgency
_LEAST_LEAD = 0.2  # of the clean TPR over the clean FPR, for a class that the model knows


def judge(
    observations: pd.DataFrame,
    thresholds: Thresholds | Mapping[str, float] | None = None,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """A row for each class: its verdict, and the figures behind it. No model is run.

    Args:
        observations: those of an audit, `result.observations`.
        thresholds: as in docs/verdicts.md. Those left out have their shipped values.
        alpha: the chance of any false claim among all the classes.
    """
    if observations.empty:
        raise InputError("There are no observations: format 1 kept none. Run the audit again.")
    evidence = evidence_of(observations)
    table = evidence.join(decide(evidence, Thresholds.parse(thresholds), alpha))
    return JUDGEMENTS.of(table.assign(sentence=[sentence(row) for row in table.to_dict("records")]))


def near_chance(accuracy: float, classes: int) -> bool:
    """Whether a balanced accuracy is too low for the model to be said to know the task."""
    chance = 1 / classes
    return accuracy < chance + min(0.2 * (1 - chance), 2 * chance)


def _known(e: pd.DataFrame) -> pd.Series:
    few = e["n_images"] < FEWEST_IMAGES
    known = (e["tpr_clean"] - e["fpr_clean"] >= _LEAST_LEAD) & ((e["known_p"] <= 0.05) | few)
    return known & (not near_chance(e["tpr_clean"].mean(), len(e)))


def _claims(e: pd.DataFrame, thresholds: Thresholds) -> np.ndarray:
    """`[2, K]`: the p-values of `depends` and `draws_in`, or 1 where the effect is too small."""
    enough = np.where(e["marked"], 0.0, e["tpr_effect_p"])
    return np.where(
        [thresholds.depends(e), thresholds.draws_in(e)],
        [e["removal_effect_p"].to_numpy(), np.maximum(enough, e["fpr_effect_p"])],
        1.0,
    )


def confirmed(
    evidence: pd.DataFrame, thresholds: Thresholds, alpha: float
) -> tuple[pd.Series, np.ndarray]:
    """Which classes have a shortcut, and their corrected p-values.

    A class's one test is of either claim: that it depends on the mask, or that the mask draws other
    classes in. The choice between two doubles the p-value.
    """
    p_value = holm(2 * _claims(evidence, thresholds).min(0))
    return _known(evidence) & (evidence["n_images"] >= FEWEST_IMAGES) & (p_value <= alpha), p_value


def decide(evidence: pd.DataFrame, thresholds: Thresholds, alpha: float) -> pd.DataFrame:
    """`verdict`, `reason`, `severity` and `p_value` for `evidence`, with a row for each class."""
    e, classes = evidence, len(evidence)
    depends, draws = thresholds.depends(e), thresholds.draws_in(e)
    shortcut, p_value = confirmed(e, thresholds, alpha)
    claims = _claims(e, thresholds)
    both = claims.max(0) <= alpha / (2 * classes)
    few, known = e["n_images"] < FEWEST_IMAGES, _known(e)
    fallback = e["fallback_rate"] >= (1 + 1 / classes) / 2
    undecided = depends | draws | (e["removal_effect_high"] >= thresholds.removal)

    outcomes = [
        (shortcut & both, "shortcut", "both"),
        (shortcut & (claims[0] <= claims[1]), "shortcut", "depends"),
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
