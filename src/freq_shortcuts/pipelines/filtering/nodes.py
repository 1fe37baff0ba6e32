"""The nodes of the pipeline `filtering`."""

import pandas as pd

from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.paper import filtered_sets
from freq_shortcuts.paper.filtered_sets import FilteredSets, FilteringSettings
from freq_shortcuts.spectrum.grid import frequency_grid


def filter_test_sets(
    model: BoundModel, images: ImageSets, settings: FilteringSettings
) -> FilteredSets:
    """Return a sample of the test images as the model takes them, and the masks of the filters."""
    test = images["test"]
    rows = sample_each_class(test.labels, settings.images_per_class, "filtering")
    sample = model.prepare(test.subset(rows))
    grid = frequency_grid(*sample.shape[1:])
    return FilteredSets(sample, filtered_sets.filter_masks(grid, settings))


def classify_test_sets(model: BoundModel, sets: FilteredSets) -> pd.DataFrame:
    """Return the confusion counts under each filter."""
    with model.running(local=True) as runner:
        return runner.run(filtered_sets.confusion_counts, sets)


def rate_classes(confusion: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each class's rates under each filter, and the paper's relative confusion matrices."""
    return filtered_sets.class_rates(confusion), filtered_sets.relative_confusion(confusion)
