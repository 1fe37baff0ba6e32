"""What partly labelled shifted images may say about a class's verdict.

Their true labels may clear a class. The labels that the reference model gives may only confirm a
shortcut that is suspected already.
"""

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.shifted.predictions import ShiftedPredictions, predictions_of
from freq_shortcuts.auditing.shifted.result import Shift
from freq_shortcuts.auditing.verdicts.limits import A_REAL_FALL
from freq_shortcuts.shift.answers import NO_LABEL


def fair_sample(predictions: ShiftedPredictions, shift: Shift | None) -> pd.DataFrame:
    """Return the rows of the images whose true labels count as a second source.

    A few labels may have been given to the easiest images, or to the hardest. So a class's count
    only if their recall is about that which is estimated for the whole class.
    """
    if shift is None or not predictions.has_unlabelled:
        table = predictions.table
        return table[table["label"] != NO_LABEL] if len(table) else table
    labelled = predictions.rated[predictions.rated["label"] != NO_LABEL]
    recalls = (labelled["label"] == labelled["prediction"]).groupby(labelled["label"]).mean()
    errors = recalls - shift.by_class["recall"][recalls.index]
    return labelled[labelled["label"].isin(errors.index[errors.abs() <= A_REAL_FALL])]


def estimated_losses(shift: Shift, sample: AuditSample) -> np.ndarray:
    """Return how far each class's recall falls on the shifted images, or its FPR rises if more."""
    assert sample.images.logits is not None
    classes = len(shift.by_class)
    labels = sample.images.labels.numpy()
    predicted = predictions_of(sample.images.logits, classes)
    false_positives = np.bincount(predicted[predicted != labels], minlength=classes + 1)[:classes]
    test_fpr = false_positives / (len(labels) - np.bincount(labels))

    mistakes = shift.confusion[shift.confusion["class"] != shift.confusion["predicted"]]
    taken = shift.by_class["class"].map(mistakes.groupby("predicted")["share"].sum()).fillna(0)
    fpr = taken / (1 - shift.by_class["share"]).where(shift.by_class["share"] < 1)
    falls = shift.by_class["test_recall"] - shift.by_class["recall"]
    return np.fmax(falls.to_numpy(), fpr.to_numpy() - test_fpr)
