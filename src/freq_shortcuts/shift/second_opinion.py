"""A second opinion on the shifted images, from a linear classifier on the reference features."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from sklearn.preprocessing import normalize

from freq_shortcuts.shift.answers import Answers

_RIDGE = 0.3  # the L2 penalty of the classifier, on features of unit length
_FOLDS = 10  # of the cross-validation on the test images
_LABELLED_WEIGHT = 5.0  # of a labelled shifted image in the fit, where a test image has 1
_NEIGHBOURS = 7
_SPREADING = 0.8  # how much of a score is passed on at each step of the label spreading
_SPREADING_STEPS = 20
_OWN_WEIGHT = 0.4  # of an image's own score, so that its neighbours don't outvote it too easily
_RECENTRING_STEPS = 10
# In a guessed label, where the other reading has 1. Guesses matter where a model fails, and that is
# mostly on a new source.
_RECENTRED_WEIGHT = 3.0


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The graph that links each image to those that are most like it."""

    transition: sparse.csr_array

    @classmethod
    def of(cls, features: np.ndarray) -> "Neighbours":
        """Return the graph of the images with these `features`."""
        similarity = similarities(features)
        np.fill_diagonal(similarity, -np.inf)
        count = min(_NEIGHBOURS, len(features) - 1)
        nearest = np.argpartition(-similarity, count - 1, axis=1)[:, :count]
        rows = np.repeat(np.arange(len(features)), count)
        links = sparse.csr_array((np.ones(len(rows)), (rows, nearest.ravel())), similarity.shape)
        links = links + links.T
        return cls(sparse.csr_array(links / links.sum(axis=1)[:, None]))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Return the `values` after label spreading, so that similar images get similar ones."""
        spread = values
        for _ in range(_SPREADING_STEPS):
            spread = _SPREADING * (self.transition @ spread) + (1 - _SPREADING) * values
        return spread


@dataclass(frozen=True, eq=False)
class SecondOpinion:
    """The reference classifier's scores `[images, classes]`, in which a usual margin is 1.

    A new source moves all the scores alike, and so does a change in the classes' shares. Without
    labels the two can't be told apart, so there are scores for either reading.

    Attributes:
        on_test: cross-validated, for the test images.
        plain: for the shifted images, each by itself.
        smoothed: the same after label spreading. It is right if only the shares have changed.
        recentred: those with the common offset removed. It is right if the source has changed.
    """

    on_test: np.ndarray
    plain: np.ndarray
    smoothed: np.ndarray
    recentred: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        """The mean of the two readings."""
        return (self.smoothed + self.recentred) / 2


def similarities(features: np.ndarray) -> np.ndarray:
    """Return the cosine similarity of every pair of images, measured from their common mean."""
    centred = normalize(features - features.mean(axis=0))
    return centred @ centred.T


def margins(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return how far each image's score for its entry in `labels` is above its best other one."""
    is_chosen = np.arange(scores.shape[1]) == labels[:, None]
    return scores[is_chosen] - np.where(is_chosen, -np.inf, scores).max(axis=1)


def second_opinion(test: Answers, shifted: Answers, neighbours: Neighbours) -> SecondOpinion:
    """Return the scores of a classifier that is fitted on the `test` images alone."""
    assert test.features is not None and shifted.features is not None
    weights = _class_weights(test)
    folds = _folds(test)
    on_test = np.zeros((len(test), test.n_classes))
    for fold in np.unique(folds):
        rated = folds == fold
        on_test[rated] = _ridge_scores(test, weights * ~rated, test.features[rated])
    usual_margin = np.abs(margins(on_test, test.labels)).mean() + np.finfo(float).eps
    plain = _ridge_scores(test, weights, shifted.features) / usual_margin
    smoothed = _smoothed(plain, neighbours)
    return SecondOpinion(on_test / usual_margin, plain, smoothed, _recentred(smoothed))


def guessed_labels(test: Answers, shifted: Answers) -> np.ndarray:
    """Return each shifted image's true label if it has one, and else the reference model's.

    The classifier is fitted on the labelled shifted images too. The audited model has no say.
    """
    assert test.features is not None and shifted.features is not None
    known = shifted.subset(shifted.is_labelled)
    assert known.features is not None
    labels = np.concatenate([test.labels, known.labels])
    examples = Answers.of(test.n_classes, labels, labels, np.r_[test.features, known.features])
    weights = np.concatenate([_class_weights(test), np.full(len(known), _LABELLED_WEIGHT)])
    plain = _ridge_scores(examples, weights, shifted.features)
    smoothed = _smoothed(plain, Neighbours.of(shifted.features))
    # Labels show the offset of the source themselves, so each one leaves less to the recentring.
    recentring = _RECENTRED_WEIGHT * test.n_classes / (test.n_classes + len(known))
    scores = smoothed + recentring * _recentred(smoothed)
    return np.where(shifted.is_labelled, shifted.labels, scores.argmax(axis=1))


def _class_weights(test: Answers) -> np.ndarray:
    """Return a weight for each image, with which the classes count alike."""
    return len(test) / test.n_classes / np.bincount(test.labels)[test.labels]


def _folds(test: Answers) -> np.ndarray:
    """Return each image's fold. The classes are spread over the folds, and no unit is split."""
    _, first_rows, units = np.unique(test.units, return_index=True, return_inverse=True)
    place_of_unit = test.labels[first_rows].argsort(kind="stable").argsort()
    return place_of_unit[units] % _FOLDS


def _ridge_scores(examples: Answers, weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return the class scores of `features`, by ridge regression on the weighted `examples`.

    There is no intercept for a class, so a score doesn't favour the commoner classes.
    """
    assert examples.features is not None
    centre = np.average(examples.features, axis=0, weights=weights + np.finfo(float).eps)
    root_weights = np.sqrt(weights)[:, None]
    inputs = (examples.features - centre) * root_weights
    is_member = np.arange(examples.n_classes) == examples.labels[:, None]
    targets = (is_member - 1 / examples.n_classes) * root_weights
    if len(inputs) < inputs.shape[1]:  # the dual form is the smaller system
        return (features - centre) @ (inputs.T @ _solve(inputs @ inputs.T, targets))
    return (features - centre) @ _solve(inputs.T @ inputs, inputs.T @ targets)


def _solve(gram: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    return linalg.cho_solve(linalg.cho_factor(gram + _RIDGE * np.eye(len(gram))), right_side)


def _smoothed(scores: np.ndarray, neighbours: Neighbours) -> np.ndarray:
    return _OWN_WEIGHT * scores + (1 - _OWN_WEIGHT) * neighbours.spread(scores)


def _recentred(scores: np.ndarray) -> np.ndarray:
    """Return the `scores`, measured from the midpoint of their classes' means.

    Their plain mean would lie nearer to the commonest class, and split it.
    """
    centred = scores - scores.mean(axis=0)
    for _ in range(_RECENTRING_STEPS):
        labels = centred.argmax(axis=1)
        centred = centred - np.average(centred, axis=0, weights=1 / np.bincount(labels)[labels])
    return centred
