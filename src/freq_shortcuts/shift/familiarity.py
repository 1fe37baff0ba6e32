"""Whether the shifted images are like the test images, as the reference model sees them."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from freq_shortcuts.shift.answers import Answers
from freq_shortcuts.shift.second_opinion import Neighbours, SecondOpinion

_MOST_COMPARED = 1000  # test images, which bounds the cost of the kernel's inverse
_RIDGE = 2.0
_CLASS_VARIANCE = 100.0  # so large that each class's share of shifted images is fitted freely
_NEAREST = 3  # test images, whose mean similarity says how strange an image is
_FENCE = 2.0  # interquartile ranges above the upper quartile, beyond which an image is an outlier
_LEAST_SIMILARITY = 0.01


@dataclass(frozen=True, eq=False)
class SourceTest:
    """How well a classifier tells shifted images from test images of the same class.

    Attributes:
        auc: its leave-one-out area under the ROC curve, which is 0.5 for the same source.
        error: the standard error of that area for the same source.
        strangeness: for each shifted image and its neighbours, that classifier's score in standard
            deviations of the test images' scores.
    """

    auc: float
    error: float
    strangeness: np.ndarray


def source_test(
    test: Answers, shifted: Answers, opinion: SecondOpinion, neighbours: Neighbours
) -> SourceTest:
    """Return the result of a two-sample test that a change in the classes' shares doesn't fool.

    Each image is measured from the mean of its class, which the reference classifier gives.
    """
    assert test.features is not None and shifted.features is not None
    rows = np.random.default_rng(0).permutation(len(test))[:_MOST_COMPARED]
    features = np.r_[test.features[rows], shifted.features]
    classes = np.r_[opinion.on_test[rows], opinion.plain].argmax(axis=1)
    is_shifted = np.arange(len(features)) >= len(rows)

    same_class = classes[:, None] == classes
    class_sizes = same_class.sum(axis=1)
    residuals = normalize(features - same_class @ features / class_sizes[:, None])
    kernel = residuals @ residuals.T * (1 + same_class) / 2 + _CLASS_VARIANCE * same_class
    inverse = linalg.inv(kernel + _RIDGE * np.eye(len(kernel)))
    left_out = is_shifted - inverse @ is_shifted / np.diag(inverse)
    by_class_alone = ((same_class & is_shifted).sum(axis=1) - is_shifted) / (class_sizes - 1).clip(
        1
    )
    scores = left_out - by_class_alone

    at_home = scores[~is_shifted]
    standardised = (scores[is_shifted] - at_home.mean()) / (at_home.std() + np.finfo(float).eps)
    return SourceTest(
        auc=float(roc_auc_score(is_shifted, scores)),
        error=float(np.sqrt(len(features) / (12 * len(rows) * len(shifted)))),
        strangeness=neighbours.spread(standardised),
    )


def resembles_no_class(test: Answers, shifted: Answers) -> np.ndarray:
    """Return whether each shifted image is far further from every test image than is usual.

    A new source makes its images somewhat strange, some more than others. So the limit allows for
    the median's rise, and for the spread of the nearer half, which images of no class don't reach.
    """
    assert test.features is not None and shifted.features is not None
    rows = np.random.default_rng(0).permutation(len(test))[:_MOST_COMPARED]
    among_test = test.features[rows] @ test.features.T
    among_test[test.units[rows, None] == test.units] = -1
    usual = _distances(among_test)
    distances = _distances(shifted.features @ test.features.T)
    lower, median, upper = np.quantile(usual, [0.25, 0.5, 0.75])
    shifted_lower, shifted_median = np.quantile(distances, [0.25, 0.5])
    rise = max(shifted_median - median, 0.0)
    by_test_images = upper + rise + _FENCE * (upper - lower)
    half_range = shifted_median - shifted_lower
    by_shifted_images = shifted_median + half_range + _FENCE * 2 * half_range
    return distances > max(by_test_images, by_shifted_images)


def _distances(similarity: np.ndarray) -> np.ndarray:
    """Return the negative log of each row's mean similarity to its nearest columns.

    A Euclidean distance would level off, since unrelated images are all about at right angles.
    """
    nearest = np.sort(similarity, axis=1)[:, -_NEAREST:]
    return -np.log(nearest.mean(axis=1).clip(_LEAST_SIMILARITY))
