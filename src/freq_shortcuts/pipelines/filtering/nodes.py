"""Nodes that filter the test images and classify them."""

import pandas as pd

from freq_shortcuts.auditing.subject import Subject
from freq_shortcuts.experiments.filtered_sets import (
    FilteredSets,
    FilteringSettings,
    confusion_counts,
    filter_masks,
)
from freq_shortcuts.images.sampling import sample_each_class


def filter_test_sets(subject: Subject, settings: FilteringSettings) -> FilteredSets:
    chosen = sample_each_class(subject.images.labels, settings.images_per_class, "filtering")
    images = subject.prepared(subject.images.subset(chosen))
    return FilteredSets(images, filter_masks(subject.evaluator.grid, settings))


def classify_test_sets(subject: Subject, sets: FilteredSets) -> pd.DataFrame:
    return confusion_counts(subject.evaluator, sets)
