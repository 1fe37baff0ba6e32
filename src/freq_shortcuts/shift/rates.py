"""From draws of the labels to the accuracy, the recalls and the classes' shares."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from freq_shortcuts.shift.answers import Answers
from freq_shortcuts.shift.posterior import DRAWS
from freq_shortcuts.utils.statistics import Estimate

_ENDS = (0.025, 0.975)  # the quantiles that bound an interval
_JEFFREYS = 0.5  # imagined images, right and wrong, so that no rate is certain on a few


@dataclass(frozen=True, eq=False)
class Drawn:
    """Draws of one quantity, or of one for each class. The first axis is that of the draws.

    Attributes:
        here: on these very images, where only their labels are in doubt.
        in_general: on images like them, of which these are a sample.
    """

    here: np.ndarray
    in_general: np.ndarray

    @property
    def value(self) -> np.ndarray:
        """The median on these images."""
        return np.median(self.here, axis=0)

    @property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The 95% interval in general, which always has the value in it."""
        low, high = np.quantile(self.in_general, _ENDS, axis=0)
        return np.minimum(low, self.value), np.maximum(high, self.value)

    def estimate(self) -> Estimate:
        """Return the value and the interval of a single quantity."""
        return Estimate(float(self.value), *map(float, self.interval))

    def chance_above(self, limit: float) -> np.ndarray:
        """Return the chance that the quantity is above the `limit` in general."""
        return (self.in_general > limit).mean(axis=0)


@dataclass(frozen=True, eq=False)
class Rates:
    """The model's rates on the shifted images.

    Attributes:
        accuracy: the share of the images that it gets right.
        drop: how far that is below what its test recalls predict for the classes' shares.
        shares: of each class.
        recalls: of each class. Without an image, it is the class's test recall.
        falls: how far each recall is below that on the test images.
        units: about how many groups or single images each class has.
        confusion: `[classes, classes + 1]`, the share of the images by label and prediction.
    """

    accuracy: Drawn
    drop: Drawn
    shares: Drawn
    recalls: Drawn
    falls: Drawn
    units: np.ndarray
    confusion: np.ndarray

    @classmethod
    def of(
        cls,
        shifted: Answers,
        labels: np.ndarray,
        test_recalls: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        """Return the rates, where `labels [draws, images]` may have a single row if they are known.

        What holds in general comes from the Bayesian bootstrap, in which a unit counts once.
        """
        classes = shifted.n_classes
        _, units, sizes = np.unique(shifted.units, return_inverse=True, return_counts=True)
        weights = shifted.weights / shifted.weights.sum()
        here = np.stack([_totals(shifted, row, weights) for row in labels])
        resampled = []
        for draw in range(DRAWS):
            varied = weights * rng.exponential(size=len(sizes))[units]
            resampled.append(_totals(shifted, labels[draw % len(labels)], varied))
        in_general = np.stack(resampled)

        class_units = np.mean([np.bincount(row, 1 / sizes[units], classes) for row in labels], 0)
        unit_weight = here.sum(axis=1).mean(axis=0) / class_units.clip(np.finfo(float).eps)
        imagined = rng.gamma(_JEFFREYS, size=in_general.shape) * unit_weight
        # For the accuracy the classes share one pair of imagined images, as in a single rate.
        imagined_in_all = rng.gamma(_JEFFREYS / classes, size=in_general.shape) * unit_weight

        both = (here, in_general + imagined_in_all)
        shares = Drawn(*map(_shares, both))
        accuracy = Drawn(*map(_accuracy, both))
        recalls = Drawn(_recalls(here, test_recalls), _recalls(in_general + imagined, test_recalls))
        confusion = np.zeros((classes, classes + 1))
        for row in labels:
            np.add.at(confusion, (row, shifted.predictions), weights / len(labels))
        return cls(
            accuracy=accuracy,
            drop=Drawn(
                shares.here @ test_recalls - accuracy.here,
                shares.in_general @ test_recalls - accuracy.in_general,
            ),
            shares=shares,
            recalls=recalls,
            falls=Drawn(test_recalls - recalls.here, test_recalls - recalls.in_general),
            units=class_units,
            confusion=confusion,
        )


def _totals(shifted: Answers, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `[2, classes]`: the weight of each class's wrong predictions, and its right ones."""
    cells = (shifted.predictions == labels) * shifted.n_classes + labels
    return np.bincount(cells, weights, 2 * shifted.n_classes).reshape(2, -1)


def _shares(totals: np.ndarray) -> np.ndarray:
    return totals.sum(axis=1) / totals.sum(axis=(1, 2))[:, None]


def _accuracy(totals: np.ndarray) -> np.ndarray:
    return totals[:, 1].sum(axis=1) / totals.sum(axis=(1, 2))


def _recalls(totals: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    sizes = totals.sum(axis=1)
    return np.where(sizes > 0, totals[:, 1] / sizes.clip(np.finfo(float).tiny), otherwise)
