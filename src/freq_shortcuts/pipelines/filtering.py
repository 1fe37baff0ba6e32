"""A classifier's answers on band-stop, low-pass and high-pass test sets."""

import pandas as pd
from kedro.pipeline import Pipeline

from freq_shortcuts.auditing.steps import BIND
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.binding import Binding, prepared, running
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.paper import filtered_sets
from freq_shortcuts.paper.filtered_sets import FilteredSets, FilteringSettings
from freq_shortcuts.pipelines.wiring import node, step_node
from freq_shortcuts.spectrum.grid import frequency_grid


def filter_test_sets(
    classifier: Classifier, binding: Binding, images: ImageSource, settings: FilteringSettings
) -> FilteredSets:
    chosen = sample_each_class(images.labels, settings.images_per_class, "filtering")
    few = prepared(classifier, binding.read(images.subset(chosen)))
    return FilteredSets(few, filtered_sets.filter_masks(frequency_grid(*few.shape[1:]), settings))


def classify_test_sets(
    classifier: Classifier, binding: Binding, sets: FilteredSets, compute: ComputeSettings
) -> pd.DataFrame:
    with running(classifier, binding, compute, local=True) as runner:
        return filtered_sets.confusion_counts(runner.evaluator, sets)


def create_pipeline() -> Pipeline:
    rates, deltas = filtered_sets.class_rates, filtered_sets.relative_confusion
    return Pipeline(
        [
            step_node(BIND),
            node(filter_test_sets, "classifier binding images params:filtering", "filtered_sets"),
            node(
                classify_test_sets, "classifier binding filtered_sets params:compute", "confusion"
            ),
            node(rates, "confusion", "filtered_rates", "rate_classes"),
            node(deltas, "confusion", "relative_confusion", "compare_confusion"),
        ]
    )
