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
    """A sample of the test images, and the masks of the filters."""
    chosen = sample_each_class(images["test"].labels, settings.images_per_class, "filtering")
    few = model.prepare(images["test"].subset(chosen))
    return FilteredSets(few, filtered_sets.filter_masks(frequency_grid(*few.shape[1:]), settings))


def classify_test_sets(model: BoundModel, sets: FilteredSets) -> pd.DataFrame:
    """The confusion counts under each filter."""
    with model.running(local=True) as runner:
        return runner.run(filtered_sets.confusion_counts, sets)


def rate_classes(confusion: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each class's rates under each filter, and the paper's relative confusion matrices."""
    return filtered_sets.class_rates(confusion), filtered_sets.relative_confusion(confusion)
