"""From the predictions and the reference features to the outcome and its tables."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.shifted.checks import LABEL_ORDER
from freq_shortcuts.auditing.shifted.confounding import Confounding
from freq_shortcuts.auditing.shifted.features import ReferenceFeatures
from freq_shortcuts.auditing.shifted.predictions import ShiftedPredictions
from freq_shortcuts.auditing.shifted.result import ANOTHER_OUTPUT, Rate, Shift
from freq_shortcuts.shift.answers import Answers
from freq_shortcuts.shift.calibration import Calibration
from freq_shortcuts.shift.estimation import Estimation, estimated, measured
from freq_shortcuts.shift.familiarity import resembles_no_class
from freq_shortcuts.shift.outcome import collapsed, outcome_of
from freq_shortcuts.shift.rates import Rates
from freq_shortcuts.shift.second_opinion import guessed_labels
from freq_shortcuts.shift.selection import Wishes, images_to_label
from freq_shortcuts.shift.signals import signals_of
from freq_shortcuts.utils.records import Record

SKIPPED = "skipped"  # the column in which the page for labelling marks the images that were skipped
_SMALLEST_SHARE = 1e-4  # of the images, for a pair of class and prediction to be listed
_TAKES = 0.05  # the share of a class's images that another must get to be named for it


@dataclass(frozen=True, eq=False)
class ShiftEvidence(Record):
    """The `shift`, or None if there are no shifted images. A node can't return None itself."""

    shift: Shift | None = None


@dataclass(frozen=True, eq=False)
class Estimator:
    """What every estimate of one audit has in common. `test` is None if all labels are known."""

    test: Answers | None
    test_recalls: np.ndarray
    confounding: Confounding
    is_model_labelled: bool
    seed: int

    @classmethod
    def of(
        cls, predictions: ShiftedPredictions, features: ReferenceFeatures, sample: AuditSample
    ) -> Self:
        return cls(
            test=features.test_answers(sample) if predictions.has_unlabelled else None,
            test_recalls=sample.recall["recall"].to_numpy(),
            confounding=features.confounding,
            is_model_labelled=predictions.is_model_labelled,
            seed=sample.seed,
        )

    def __call__(self, shifted: Answers) -> Estimation:
        """Return what these `shifted` images show."""
        if shifted.is_labelled.all():
            return measured(shifted, self.test_recalls, self.seed)
        assert self.test is not None
        signals = signals_of(self.test, shifted, self.confounding.chance, self.confounding.followed)
        return estimated(shifted, signals, self.test_recalls, self.seed, self.is_model_labelled)


def estimate_shift(
    predictions: ShiftedPredictions,
    features: ReferenceFeatures,
    sample: AuditSample,
    settings: AuditSettings,
) -> ShiftEvidence:
    """Return the accuracy on the shifted images, the outcome, and the images to label next."""
    if predictions.rated.empty:
        return ShiftEvidence()
    names = sample.images.class_names
    estimator = Estimator.of(predictions, features, sample)
    shifted = predictions.answers(len(names), features.shifted)
    estimation = estimator(shifted)
    rates = estimation.rates
    outcome, reason = outcome_of(estimation.chances, Calibration())
    guesses = shifted.labels
    is_unfamiliar = np.zeros(len(shifted), bool)
    if estimator.test is not None:
        guesses = guessed_labels(estimator.test, shifted)
        is_unfamiliar = resembles_no_class(estimator.test, shifted)
    answers = np.array([*names, ANOTHER_OUTPUT], object)
    images = {
        "path": predictions.rated["path"].to_numpy(),
        "predicted": answers[shifted.predictions],
        "class": answers[guesses],
        "model_labelled": ~shifted.is_labelled,
        "chance_wrong": (estimation.labels != shifted.predictions).mean(axis=0),
        "unfamiliar": is_unfamiliar,
        "label": guesses,
        "image": predictions.rated["row"].to_numpy(),
        "unit": shifted.units,
        "key": predictions.rated["key"].to_numpy(),
    }
    shift = Shift(
        outcome=outcome,
        reason=reason,
        accuracy=Rate.of(rates.accuracy.estimate()),
        drop=Rate.of(rates.drop.estimate()),
        by_class=_by_class(rates, shifted, estimator.test_recalls, answers),
        n_given=predictions.n_given,
        n_rated=len(shifted),
        n_labelled=int(shifted.is_labelled.sum()),
        confusion=_confusion(rates, answers),
        images=pd.DataFrame(images),
        is_model_labelled=predictions.is_model_labelled,
    )
    if estimator.test is None:
        return ShiftEvidence(shift)
    chosen = _to_label(estimation, shifted, guesses, predictions, settings.labels_to_ask)
    to_label = shift.images.iloc[chosen][["path", "image"]].reset_index(drop=True)
    shift = replace(
        shift,
        to_label=to_label.assign(**{LABEL_ORDER: to_label.index + 1}),
        listed=_listed(predictions, names) if predictions.are_files else pd.DataFrame(),
        reference=features.name,
        reference_accuracy=estimation.reference_accuracy,
    )
    return ShiftEvidence(shift)


def _by_class(
    rates: Rates, shifted: Answers, test_recalls: np.ndarray, answers: np.ndarray
) -> pd.DataFrame:
    """Return a row for each class. One that seems to have no image has no recall."""
    classes = shifted.n_classes
    mistakes = rates.confusion * (1 - np.eye(classes, classes + 1))
    is_taken = mistakes.max(axis=1) > _TAKES * rates.confusion.sum(axis=1)
    has_images = rates.shares.value > 0
    recall_low, recall_high = np.where(has_images, rates.recalls.interval, np.nan)
    share_low, share_high = rates.shares.interval
    columns = {
        "class": answers[:classes],
        "label": np.arange(classes),
        "share": rates.shares.value / rates.shares.value.sum(),
        "share_low": share_low,
        "share_high": share_high,
        "recall": np.where(has_images, rates.recalls.value, np.nan),
        "recall_low": recall_low,
        "recall_high": recall_high,
        "test_recall": test_recalls,
        "taken_by": np.where(is_taken & has_images, answers[mistakes.argmax(axis=1)], ""),
        "collapses": collapsed(rates),
        "labelled": np.bincount(shifted.labels[shifted.is_labelled], minlength=classes),
    }
    return pd.DataFrame(columns)


def _confusion(rates: Rates, answers: np.ndarray) -> pd.DataFrame:
    labels, predictions = np.nonzero(rates.confusion >= _SMALLEST_SHARE)
    shares = rates.confusion[labels, predictions]
    return pd.DataFrame(
        {"class": answers[labels], "predicted": answers[predictions], "share": shares}
    )


def _to_label(
    estimation: Estimation,
    shifted: Answers,
    guesses: np.ndarray,
    predictions: ShiftedPredictions,
    count: int,
) -> np.ndarray:
    """Return the places of the images to ask about. None that the user has skipped is asked again.

    A fix is proven where the two models disagree, and a class is cleared by its own labels.
    """
    rated = predictions.rated
    candidates = ~shifted.is_labelled
    if SKIPPED in predictions.columns:
        candidates &= (predictions.columns[SKIPPED][rated.index] == "").to_numpy()
    wishes = None
    if "earlier" in rated:
        wishes = Wishes((rated["earlier"] != rated["prediction"]).to_numpy(), guesses)
    return images_to_label(estimation.hypotheses, candidates, count, wishes)


def _listed(predictions: ShiftedPredictions, names: tuple[str, ...]) -> pd.DataFrame:
    """Return every sampled image with its true label or a blank, and the user's other columns."""
    table = predictions.table
    labels = np.array([*names, ""], object)[table["label"]]
    listed = pd.DataFrame({"path": table["path"], "label": labels})
    others = predictions.columns.drop(columns=["path", "label", LABEL_ORDER, ""], errors="ignore")
    return listed.join(others.astype(str)).sort_values("path", ignore_index=True)
