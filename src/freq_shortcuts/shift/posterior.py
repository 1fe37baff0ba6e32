"""What to believe once some labels are known, and labels for the rest that are drawn from that."""

import numpy as np
from scipy.special import softmax

from freq_shortcuts.shift.answers import Answers
from freq_shortcuts.shift.gaussian_process import conditioned
from freq_shortcuts.shift.prior import Hypothesis

DRAWS = 500
_MOST_OBSERVED = 1000  # labels that the beliefs are updated with, whose cost is cubic


def updated(hypotheses: list[Hypothesis], shifted: Answers) -> list[Hypothesis]:
    """Return the `hypotheses`, given the labels that the `shifted` images have."""
    labelled = np.flatnonzero(shifted.is_labelled)
    rows = np.random.default_rng(0).permutation(labelled)[:_MOST_OBSERVED]
    beliefs = []
    log_chances = []
    for hypothesis in hypotheses:
        belief, log_likelihood = conditioned(hypothesis.belief, rows, shifted.is_right[rows])
        beliefs.append(belief)
        log_chances.append(np.log(hypothesis.chance + np.finfo(float).tiny) + log_likelihood)
    return list(map(Hypothesis, softmax(log_chances), beliefs))


def drawn_labels(
    hypotheses: list[Hypothesis],
    shifted: Answers,
    alternatives: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return `[DRAWS, images]`: plausible labels, in which those that are known stay as they are.

    Args:
        hypotheses: about whether each prediction is right.
        shifted: the predictions, and any true labels.
        alternatives: `[images, classes]`, the chance of each label where the prediction is wrong.
        rng: makes the draws.
    """
    counts = rng.multinomial(DRAWS, [hypothesis.chance for hypothesis in hypotheses])
    is_right = np.concatenate(
        [each.belief.events(count, rng) for each, count in zip(hypotheses, counts, strict=True)]
    )
    is_right &= shifted.predictions < shifted.n_classes
    others = np.stack([rng.choice(shifted.n_classes, DRAWS, p=row) for row in alternatives], axis=1)
    return np.where(
        shifted.is_labelled, shifted.labels, np.where(is_right, shifted.predictions, others)
    )
