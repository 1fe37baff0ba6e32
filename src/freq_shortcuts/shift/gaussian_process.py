"""Gaussian process classification with a probit link, by expectation propagation.

The method is that of Rasmussen and Williams (2006), section 3.6, with parallel updates.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import log_ndtr

_STEPS = 15
_STEP_SIZE = 0.6  # parallel updates may oscillate unless they are damped
_JITTER = 1e-6  # keeps a covariance positive definite


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A belief about a latent score for each image. An event's chance is its normal CDF."""

    mean: np.ndarray
    covariance: np.ndarray

    def events(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return bool `[count, images]`: draws of whether each image's event happens."""
        with_noise = self.covariance + (1 + _JITTER) * np.eye(len(self.mean))
        root = linalg.cholesky(with_noise)
        return self.mean + rng.standard_normal((count, len(self.mean))) @ root > 0


def conditioned(prior: Gaussian, rows: np.ndarray, happened: np.ndarray) -> tuple[Gaussian, float]:
    """Return the belief once the events at `rows` are seen, and the log likelihood of those.

    Args:
        prior: the belief before.
        rows: the numbers of the images whose event is known.
        happened: bool, for each of those.
    """
    if not len(rows):
        return prior, 0.0
    signs = np.where(happened, 1.0, -1.0)
    mean = prior.mean[rows]
    covariance = prior.covariance[np.ix_(rows, rows)]
    # Each observation is stood in for by a normal one about the score's distance from its mean.
    precision = np.full(len(rows), _JITTER)
    shift = np.zeros(len(rows))
    for _ in range(_STEPS):
        cavity_mean, cavity_variance = _leave_one_out(covariance, precision, shift)
        scale = np.sqrt(1 + cavity_variance)
        z = signs * (mean + cavity_mean) / scale
        ratio = np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        slope = signs * ratio / scale
        curvature = ratio * (z + ratio) / scale**2
        shrinkage = 1 - cavity_variance * curvature
        precision += _STEP_SIZE * ((curvature / shrinkage).clip(_JITTER) - precision)
        shift += _STEP_SIZE * ((slope + cavity_mean * curvature) / shrinkage - shift)

    stand_ins = shift / precision
    factor = linalg.cho_factor(covariance + np.diag(1 / precision))
    across = prior.covariance[rows]
    weights = linalg.cho_solve(factor, stand_ins)
    posterior = Gaussian(
        prior.mean + weights @ across,
        prior.covariance - across.T @ linalg.cho_solve(factor, across),
    )
    cavity_mean, cavity_variance = _leave_one_out(covariance, precision, shift)
    spread = cavity_variance + 1 / precision
    of_the_events = log_ndtr(signs * (mean + cavity_mean) / np.sqrt(1 + cavity_variance)).sum()
    of_the_stand_ins = -stand_ins @ weights / 2 - np.log(np.diag(factor[0])).sum()
    of_each_stand_in = -(np.log(spread) + (cavity_mean - stand_ins) ** 2 / spread).sum() / 2
    return posterior, float(of_the_events + of_the_stand_ins - of_each_stand_in)


def _leave_one_out(
    covariance: np.ndarray, precision: np.ndarray, shift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and variance of each score, given the stand-ins of all the other images."""
    inverse = linalg.inv(covariance + np.diag(1 / precision))
    stand_ins = shift / precision
    diagonal = np.diag(inverse)
    return stand_ins - inverse @ stand_ins / diagonal, (1 / diagonal - 1 / precision).clip(0)
