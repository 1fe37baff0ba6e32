"""What says, without a label, whether the model is right on a shifted image."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from freq_shortcuts.shift.answers import Answers
from freq_shortcuts.shift.familiarity import SourceTest, source_test
from freq_shortcuts.shift.second_opinion import Neighbours, margins, second_opinion, similarities

_SHARPNESS = 5.0  # of the softmax that turns the reference classifier's scores into probabilities
# Jeffreys' half an image, for how often the model is right where the reference model disagrees.
# Where it agrees, both are rarely wrong, so that case starts nearly at 1.
_RIGHT_AND_WRONG = {False: (0.5, 0.5), True: (0.5, 0.05)}


@dataclass(frozen=True, eq=False)
class Signals:
    """The evidence on the audited model's predictions. An array has a row for each shifted image.

    Attributes:
        margin: the reference classifier's for the prediction. It is negative where they disagree.
        recentred_margin: the same, after the offset of a new source is removed.
        at_home: how often the model is right on test images where the two agree or differ alike.
        source: how far the shifted images differ from the test images.
        reference_accuracy: the reference classifier's balanced accuracy on the test images.
        confounding: the chance that it tells those apart by their source, as a shortcut would.
        followed: the share of the audited model's answers that go by that source too.
        alternatives: `[images, classes]`, the chance of each label if the prediction is wrong.
        similarity: `[images, images]`, of the reference features.
    """

    margin: np.ndarray
    recentred_margin: np.ndarray
    at_home: np.ndarray
    source: SourceTest
    reference_accuracy: float
    confounding: float
    followed: float
    alternatives: np.ndarray
    similarity: np.ndarray

    @property
    def skill(self) -> float:
        """The reference classifier's accuracy, on a scale from 0 for chance to 1."""
        chance = 1 / self.alternatives.shape[1]
        return max((self.reference_accuracy - chance) / (1 - chance), 0.0)


def signals_of(test: Answers, shifted: Answers, confounding: float, followed: float) -> Signals:
    """Return the signals, which use no label of a shifted image. Both sets need features."""
    assert shifted.features is not None
    neighbours = Neighbours.of(shifted.features)
    opinion = second_opinion(test, shifted, neighbours)
    on_test = Answers.of(test.n_classes, opinion.on_test.argmax(axis=1), test.labels)
    agrees = opinion.plain.argmax(axis=1) == shifted.predictions
    agrees_on_test = on_test.predictions == test.predictions
    is_predicted = np.arange(test.n_classes) == shifted.predictions[:, None]
    some_class = shifted.predictions.clip(max=test.n_classes - 1)  # any other answer is wrong
    return Signals(
        margin=margins(opinion.smoothed, some_class),
        recentred_margin=margins(opinion.recentred, some_class),
        at_home=np.where(
            agrees,
            _share_right(test.is_right[agrees_on_test], agrees=True),
            _share_right(test.is_right[~agrees_on_test], agrees=False),
        ),
        source=source_test(test, shifted, opinion, neighbours),
        reference_accuracy=float(on_test.recalls().mean()),
        confounding=confounding,
        followed=followed,
        alternatives=softmax(np.where(is_predicted, -np.inf, _SHARPNESS * opinion.scores), axis=1),
        similarity=similarities(shifted.features),
    )


def _share_right(is_right: np.ndarray, agrees: bool) -> float:
    right, wrong = _RIGHT_AND_WRONG[agrees]
    return float((is_right.sum() + right) / (len(is_right) + right + wrong))
