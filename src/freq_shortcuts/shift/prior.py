"""What to believe of each prediction before any shifted image is labelled.

There are two hypotheses: the shifted images are from the test images' source, or from a new one.
Each is a Gaussian process over the images, so that one label says something of similar images.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri

from freq_shortcuts.shift.calibration import Calibration
from freq_shortcuts.shift.gaussian_process import Gaussian
from freq_shortcuts.shift.signals import Signals

_LEAST_SKILL = 0.5  # halfway from chance to no mistake; a poorer reference model is not trusted
_SUREST = 0.998  # no prediction is believed to be right, or wrong, with a higher chance
_SUREST_AT_HOME = 0.98

# From the two-sample test's area under the curve to the chance of a new source.
_AUC_OF_ONE_SOURCE = 0.53  # two samples of one source differ a little, such as in their patients
_STANDARD_ERRORS = 1.5
_AUC_WIDTH = 0.025
_MISSED = 0.03  # the chance of a new source that the test doesn't show
_MISSED_IF_CONFOUNDED = 0.1  # more, since one class's source is then no news in another class

# The variances of the errors that several images have in common.
_OF_ALL_IMAGES = 0.5
_OF_THE_REFERENCE = 0.3
_OF_A_PAIR_OF_CLASSES = 1.0
_OF_SIMILAR_IMAGES = 1.0
_NEARNESS = 6  # the power of the similarity that singles out near neighbours
_GROWTH_WITHOUT_TRUST = 3.0
_SHARE_AT_HOME = 0.06  # of those variances, where the source is the same


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """Its `chance`, and the `belief` about whether each prediction is right if it is true."""

    chance: float
    belief: Gaussian


def is_skilled(signals: Signals) -> bool:
    """Return whether the reference model tells the test images' classes apart well enough."""
    return signals.skill >= _LEAST_SKILL


def chance_of_a_new_source(signals: Signals) -> float:
    """Return the chance, from the two-sample test alone."""
    limit = _AUC_OF_ONE_SOURCE + _STANDARD_ERRORS * signals.source.error
    return float(expit((signals.source.auc - limit) / _AUC_WIDTH))


def predictors(signals: Signals) -> np.ndarray:
    """Return `[images, 6]`, from which a logistic regression tells if a prediction is right."""
    ones = np.ones_like(signals.margin)
    familiarity = expit(2 * (1 - signals.source.strangeness))
    log_odds_at_home = logit(signals.at_home.clip(1 - _SUREST_AT_HOME, _SUREST))
    columns = [
        ones,
        _trust(signals) * np.tanh(signals.margin),
        _trust(signals) * np.tanh(signals.recentred_margin),
        signals.confounding * ones,
        signals.confounding * signals.followed * ones,
        (1 - signals.confounding) * familiarity * log_odds_at_home,
    ]
    return np.stack(columns, axis=1)


def hypotheses(
    signals: Signals, predictions: np.ndarray, is_trusted: bool, calibration: Calibration
) -> list[Hypothesis]:
    """Return the hypothesis of the same source, and that of a new one.

    Unless the reference model `is_trusted`, both leave nearly everything to the labels.
    """
    trust = _trust(signals) if is_trusted else 0.0
    covariance = _covariance(signals, predictions)
    missed = _MISSED + _MISSED_IF_CONFOUNDED * signals.confounding if is_trusted else 0.5
    is_the_same = (1 - chance_of_a_new_source(signals)) * (1 - missed)
    elsewhere = expit(predictors(signals) @ calibration.coefficients)
    growth = 1 + _GROWTH_WITHOUT_TRUST * (1 - trust)
    return [
        Hypothesis(is_the_same, _belief(signals.at_home, _SHARE_AT_HOME * covariance)),
        Hypothesis(1 - is_the_same, _belief(elsewhere, growth * covariance)),
    ]


def _trust(signals: Signals) -> float:
    return signals.skill**2 * (1 - signals.confounding)


def _covariance(signals: Signals, predictions: np.ndarray) -> np.ndarray:
    """Return how far the scores of each pair of images err together.

    If similar images have the same prediction, both are right or both wrong. If each has the
    other's alternative, one is right and the other wrong.
    """
    is_predicted = np.arange(signals.alternatives.shape[1]) == predictions[:, None]
    contrasts = is_predicted - signals.alternatives
    agreements = np.tanh(2 * np.stack([signals.margin, signals.recentred_margin], axis=1))
    nearness = ((1 + signals.similarity) / 2) ** _NEARNESS
    by_class = _OF_A_PAIR_OF_CLASSES + _OF_SIMILAR_IMAGES * (signals.similarity + nearness)
    return (
        _OF_ALL_IMAGES
        + _OF_THE_REFERENCE * agreements @ agreements.T
        + by_class * (contrasts @ contrasts.T) / 2
    )


def _belief(chances: np.ndarray, covariance: np.ndarray) -> Gaussian:
    """Return the process with this `covariance` under which each event has its chance."""
    probits = ndtri(chances.clip(1 - _SUREST, _SUREST))
    return Gaussian(probits * np.sqrt(1 + np.diag(covariance)), covariance)
