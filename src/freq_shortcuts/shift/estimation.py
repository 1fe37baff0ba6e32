"""The estimate from start to end: signals, hypotheses, draws of the labels, and their rates."""

from dataclasses import dataclass

import numpy as np

from freq_shortcuts.shift.answers import Answers
from freq_shortcuts.shift.calibration import Calibration
from freq_shortcuts.shift.outcome import FEWEST_LABELS, Chances
from freq_shortcuts.shift.posterior import drawn_labels, updated
from freq_shortcuts.shift.prior import Hypothesis, hypotheses, is_skilled
from freq_shortcuts.shift.rates import Rates
from freq_shortcuts.shift.signals import Signals


@dataclass(frozen=True, eq=False)
class Estimation:
    """What the shifted images show.

    Attributes:
        labels: `[draws, images]`, plausible labels. There is one row if all are known.
        rates: the model's, over those draws.
        chances: which give the outcome.
        hypotheses: after any labels. There are none if all the labels are known.
        reference_accuracy: the reference classifier's on the test images, if one was needed.
    """

    labels: np.ndarray
    rates: Rates
    chances: Chances
    hypotheses: list[Hypothesis]
    reference_accuracy: float | None = None


def measured(shifted: Answers, test_recalls: np.ndarray, seed: int) -> Estimation:
    """Return what fully labelled images show. No reference model is needed."""
    labels = shifted.labels[None]
    rates = Rates.of(shifted, labels, test_recalls, np.random.default_rng(seed))
    return Estimation(labels, rates, Chances.of(rates, has_labels=True, is_trusted=False), [])


def estimated(
    shifted: Answers,
    signals: Signals,
    test_recalls: np.ndarray,
    seed: int,
    is_model_labelled: bool = False,
    calibration: Calibration | None = None,
) -> Estimation:
    """Return what images with few labels or none show.

    Args:
        shifted: the predictions, and any true labels.
        signals: what the reference model says of them.
        test_recalls: each class's recall on the test images.
        seed: of the draws.
        is_model_labelled: whether the audited model was trained on a reference model's labels. It
            then repeats that model's mistakes, so their agreement proves nothing.
        calibration: by default, the one that is shipped.
    """
    rng = np.random.default_rng(seed)
    is_trusted = is_skilled(signals) and not is_model_labelled
    before = hypotheses(signals, shifted.predictions, is_trusted, calibration or Calibration())
    after = updated(before, shifted)
    labels = drawn_labels(after, shifted, signals.alternatives, rng)
    rates = Rates.of(shifted, labels, test_recalls, rng)
    labelled_units = len(np.unique(shifted.units[shifted.is_labelled]))
    chances = Chances.of(rates, labelled_units >= FEWEST_LABELS, is_trusted)
    return Estimation(labels, rates, chances, after, signals.reference_accuracy)
