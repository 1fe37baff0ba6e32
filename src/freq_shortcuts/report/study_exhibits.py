"""The figures of one study's training and filtered test sets."""

import pandas as pd
import torch

from freq_shortcuts.images.synthetic import CLASS_NAMES
from freq_shortcuts.paper.filtered_sets import CIRCULAR_SUFFIX, FilteredSets
from freq_shortcuts.report import drawing
from freq_shortcuts.report import experiment_exhibits as experiment
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.training.dynamics import learning_order

_SAMPLE_CLASSES = 10  # the most classes whose filtered images are shown


@drawing.styled()
def training_exhibits(history: pd.DataFrame, dynamics: pd.DataFrame) -> list[Exhibit]:
    """Return the exhibits of a model's training. A model that wasn't trained here has none."""
    if history.empty:
        return []
    exhibits = [experiment.history_exhibit(history)]
    if len(dynamics):
        curves = experiment.long_dynamics(dynamics)
        exhibits += [
            experiment.dynamics_exhibit(
                "dynamics", "Learning dynamics", curves, rows="filter", columns="rate"
            ),
            experiment.order_table(learning_order(dynamics)),
        ]
    return exhibits


@drawing.styled()
def filtering_exhibits(
    sets: FilteredSets, rates: pd.DataFrame, deltas: pd.DataFrame
) -> list[Exhibit]:
    """Return samples of the filtered test sets, and the model's confusion and recall on them.

    `rates` are from `class_rates`, and `deltas` from `relative_confusion`. For a synthetic dataset,
    the table of its bands comes first.
    """
    band_stop_deltas = experiment.with_shapes(deltas)
    exhibits = [
        _filtered_samples(sets),
        experiment.confusion_exhibit(
            "relative_confusion", "Relative confusion matrices", band_stop_deltas, rows="shape"
        ),
        experiment.recall_table(rates),
    ]
    if sets.images.class_names == CLASS_NAMES:
        exhibits.insert(0, experiment.band_table())
    return exhibits


def _filtered_samples(sets: FilteredSets) -> Exhibit:
    """Return the figure of each class's first image in every test set but the circular ones."""
    images = sets.images
    masks = {name: mask for name, mask in sets.masks.items() if not name.endswith(CIRCULAR_SUFFIX)}
    rows = {}
    for label, class_name in enumerate(images.class_names[:_SAMPLE_CLASSES]):
        first_image = images.of_class(label).inputs(slice(1))
        views = torch.cat([filtered(first_image, mask) for mask in masks.values()])
        rows[class_name] = list(images.denormalise(views).clamp(0, 1))
    caption = "Each class's first image in each test set. Clipped for display only."
    return experiment.samples_exhibit(
        "filtered_samples", "The filtered test sets", caption, rows, columns=list(masks)
    )
