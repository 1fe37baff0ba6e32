"""What is known of each test image and each shifted image, as arrays."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

NO_LABEL = -1  # in place of a label that is not known


@dataclass(frozen=True, eq=False)
class Answers:
    """The audited model's predictions for some images. Every array has a row for each image.

    Attributes:
        n_classes: the number of audited classes.
        predictions: a label, or `n_classes` for an answer that is none of the classes.
        labels: the true ones, with `NO_LABEL` where they are not known.
        units: a number that copies, and the images of one group, have in common.
        weights: how many of the user's images each stands for, where these are a sample.
        features: the reference model's, of unit length. Fully labelled images need none.
    """

    n_classes: int
    predictions: np.ndarray
    labels: np.ndarray
    units: np.ndarray
    weights: np.ndarray
    features: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        n_classes: int,
        predictions: np.ndarray,
        labels: np.ndarray,
        features: np.ndarray | None = None,
    ) -> Self:
        """Return the answers for independent images that all count alike."""
        count = len(predictions)
        return cls(n_classes, predictions, labels, np.arange(count), np.ones(count), features)

    def __len__(self) -> int:
        return len(self.predictions)

    @property
    def is_labelled(self) -> np.ndarray:
        return self.labels != NO_LABEL

    @property
    def is_right(self) -> np.ndarray:
        """Whether each prediction is known to be right."""
        return self.predictions == self.labels

    def recalls(self) -> np.ndarray:
        """Return each class's recall. Every class must have labelled images."""
        return np.array([self.is_right[self.labels == n].mean() for n in range(self.n_classes)])

    def subset(self, rows: np.ndarray) -> Self:
        """Return the answers at `rows`, which may be numbers or a mask."""
        return replace(
            self,
            predictions=self.predictions[rows],
            labels=self.labels[rows],
            units=self.units[rows],
            weights=self.weights[rows],
            features=None if self.features is None else self.features[rows],
        )
