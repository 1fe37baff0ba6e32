"""Dividing shifted images with few labels or none between the training and the test of a fix."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.shifted.features import ReferenceFeatures
from freq_shortcuts.auditing.shifted.predictions import ShiftedPredictions
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.ordering import lottery
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.unlabelled import relabelled
from freq_shortcuts.shift.answers import NO_LABEL
from freq_shortcuts.shift.second_opinion import guessed_labels
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.progress import say


@dataclass(frozen=True, eq=False)
class ShiftedWork:
    """What an audit has worked out about its shifted images, and a fix goes on from."""

    predictions: ShiftedPredictions
    features: ReferenceFeatures
    sample: AuditSample


def lent_with_guesses(images: ImageSets, work: ShiftedWork, seed: int) -> ImageSets:
    """Return the images with half of the shifted ones as the part `lent`, all with labels.

    No label has an effect on the halves, and none of the other half's has one on the guesses. So
    once that half has labels, they test the very model that was trained before it had any.
    """
    predictions = work.predictions
    rated = predictions.rated
    source = predictions.source(images, rated)
    is_lent = _first_half(source, rated["key"], seed)
    names = work.sample.images.class_names
    shifted = predictions.answers(len(names), work.features.shifted)
    shifted = replace(shifted, labels=np.where(is_lent, shifted.labels, NO_LABEL))
    labels = guessed_labels(work.features.test_answers(work.sample), shifted)
    n_guessed = int((is_lent & ~shifted.is_labelled).sum())
    say(
        f"Training on {is_lent.sum():,} of the deployment images, of which {n_guessed:,} are "
        f"model-labelled, and testing on the other {(~is_lent).sum():,}."
    )
    lent = relabelled(source, torch.tensor(labels), names).subset(torch.tensor(is_lent))
    return images.having(lent=lent, shifted=predictions.source(images, predictions.table))


def _first_half(source: ImageSource, keys: pd.Series, seed: int) -> np.ndarray:
    """Return whether each image is in the first half, which is made of whole groups."""
    groups = keys.tolist()
    if isinstance(source, ImageFiles) and source.groups is not None and source.group_names:
        groups = [source.group_names[number] for number in source.groups.tolist()]
    tickets = lottery(groups, "lent", seed).numpy()
    is_first = tickets < np.median(tickets)
    if not is_first.any():
        raise InputError(
            "Most of the deployment images are of one group, so none are left to test a fix on. "
            "Add images of other groups."
        )
    return is_first
