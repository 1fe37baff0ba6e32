"""The figures of one study's training and filtered test sets."""

import pandas as pd
import torch

from freq_shortcuts.images.synthetic import CLASS_NAMES
from freq_shortcuts.paper.filtered_sets import FilteredSets
from freq_shortcuts.report import drawing
from freq_shortcuts.report import experiment_exhibits as exhibits
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.training.dynamics import learning_order

_SAMPLE_CLASSES = 10


@drawing.styled()
def training_exhibits(history: pd.DataFrame, dynamics: pd.DataFrame) -> list[Exhibit]:
    """Nothing for a model that wasn't trained here."""
    if history.empty:
        return []
    found = [exhibits.history_exhibit(history)]
    if len(dynamics):
        curves = exhibits.long_dynamics(dynamics)
        found.append(
            exhibits.dynamics_exhibit("dynamics", "Learning dynamics", curves, "filter", "rate")
        )
        found.append(exhibits.order_table(learning_order(dynamics)))
    return found


@drawing.styled()
def filtering_exhibits(
    sets: FilteredSets, rates: pd.DataFrame, deltas: pd.DataFrame
) -> list[Exhibit]:
    images, rows = sets.images, {}
    shown = {name: mask for name, mask in sets.masks.items() if not name.endswith("_circular")}
    for label, name in enumerate(images.class_names[:_SAMPLE_CLASSES]):
        first = images.of_class(label).inputs(slice(1))
        views = torch.cat([filtered(first, mask) for mask in shown.values()])
        rows[name] = list(images.denormalise(views).clamp(0, 1))
    caption = "Each class's first image in each test set. Clipped for display only."
    found = [
        exhibits.samples_exhibit(
            "filtered_samples", "The filtered test sets", caption, rows, list(shown)
        ),
        exhibits.confusion_exhibit(
            "relative_confusion",
            "Relative confusion matrices",
            exhibits.with_shapes(deltas),
            "shape",
        ),
        exhibits.recall_table(rates),
    ]
    return [exhibits.band_table(), *found] if images.class_names == CLASS_NAMES else found
