"""Published estimates of the accuracy, from the audited model's own outputs."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax


def atc(test_logits: np.ndarray, test_labels: np.ndarray, shifted_logits: np.ndarray) -> float:
    """Average thresholded confidence (Garg et al. 2022), with the largest probability."""
    error = (test_logits.argmax(1) != test_labels).mean()
    threshold = np.quantile(_confidence(test_logits), error)
    return float((_confidence(shifted_logits) >= threshold).mean())


def cot(test_labels: np.ndarray, shifted_logits: np.ndarray) -> float:
    """Confidence optimal transport (Lu et al. 2023), to labels in the test images' shares."""
    places = np.linspace(0, len(test_labels) - 1, len(shifted_logits)).round().astype(int)
    cost = 1 - softmax(shifted_logits.astype(float), axis=1)[:, np.sort(test_labels)[places]]
    return float(1 - cost[linear_sum_assignment(cost)].mean())


def _confidence(logits: np.ndarray) -> np.ndarray:
    return softmax(logits.astype(float), axis=1).max(axis=1)
