"""Which images to label: those whose labels say most about the accuracy on all."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from freq_shortcuts.shift.gaussian_process import Gaussian
from freq_shortcuts.shift.prior import Hypothesis

_LEAST_CHANCE = 0.15  # added to each hypothesis's, so that the labels would expose a wrong one
_ONE_IN = 4  # of the images are chosen freely, where some are preferred
_WANTED_OF_A_CLASS = 6  # labels: one more than can clear a class, since a guess may be wrong


@dataclass(frozen=True, eq=False)
class Wishes:
    """What the test of a fix needs of the labels.

    Attributes:
        preferred: bool, the images from which most are chosen while there are any.
        classes: each image's true or guessed label. Each class is to get a few labels.
    """

    preferred: np.ndarray
    classes: np.ndarray

    def allowed(self, remaining: np.ndarray, place: int, left: int) -> np.ndarray:
        """Return the `remaining` images that may be chosen at a `place`, with so many `left`."""
        taken = np.bincount(self.classes[~remaining], minlength=self.classes.max() + 1)
        offered = np.bincount(self.classes[remaining], minlength=len(taken))
        lacking = (_WANTED_OF_A_CLASS - taken).clip(0, offered)
        allowed = remaining
        if lacking.sum() == left:  # from here on, every choice is needed for that
            allowed = remaining & (lacking[self.classes] > 0)
        is_free = place % _ONE_IN == _ONE_IN - 1
        if not is_free and (allowed & self.preferred).any():
            return allowed & self.preferred
        return allowed


def images_to_label(
    hypotheses: list[Hypothesis],
    candidates: np.ndarray,
    count: int,
    wishes: Wishes | None = None,
) -> np.ndarray:
    """Return the numbers of up to `count` images, the most useful first.

    Each is the one that takes most from the variance of the accuracy, given those before it.

    Args:
        hypotheses: about whether each prediction is right.
        candidates: bool, the images that have no label yet.
        count: the most that are chosen.
        wishes: which narrow the choice.
    """
    covariance = _covariance_of_being_right(hypotheses) * np.outer(candidates, candidates)
    remaining = candidates.copy()
    chosen = []
    for place in range(min(count, int(candidates.sum()))):
        allowed = wishes.allowed(remaining, place, count - place) if wishes else remaining
        variances = np.diag(covariance) + np.finfo(float).eps
        gains = covariance.sum(axis=1) ** 2 / variances
        best = int(np.where(allowed, gains, -np.inf).argmax())
        chosen.append(best)
        remaining[best] = False
        covariance -= np.outer(covariance[best], covariance[best] / variances[best])
    return np.array(chosen, dtype=int)


def _covariance_of_being_right(hypotheses: list[Hypothesis]) -> np.ndarray:
    """Return `[images, images]`, from the doubt within each hypothesis and between them."""
    weights = np.array([hypothesis.chance + _LEAST_CHANCE for hypothesis in hypotheses])
    weights /= weights.sum()
    chances, covariances = zip(*(_moments(each.belief) for each in hypotheses), strict=True)
    between = np.cov(np.stack(chances), rowvar=False, aweights=weights, ddof=0)
    return between + sum(weight * each for weight, each in zip(weights, covariances, strict=True))


def _moments(belief: Gaussian) -> tuple[np.ndarray, np.ndarray]:
    """Return the chance of each event, and to first order the covariance of the events."""
    scale = np.sqrt(1 + np.diag(belief.covariance))
    z = belief.mean / scale
    slopes = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) / scale
    chances = ndtr(z)
    covariance = slopes[:, None] * belief.covariance * slopes
    np.fill_diagonal(covariance, chances * (1 - chances))
    return chances, covariance
