"""The paper's measures of a model: ADCS, and the masks that its searches find."""

from typing import Any, Literal

import torch
from torch import Tensor

from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.paper.hfss import hfss_mask
from freq_shortcuts.paper.learned import learned_mask
from freq_shortcuts.spectrum.adcs import class_adcs

SearchName = Literal["dfm", "learned", "hfss"]
_SEARCHES: dict[str, Any] = {"learned": learned_mask, "hfss": hfss_mask}


def compute_adcs(images: ImageSet) -> Tensor:
    """Return `[K, H, W]`: each class's accumulative difference of class-wise average spectra."""
    labels = range(len(images.class_names))
    return class_adcs(images.of_class(label).batches() for label in labels)


def searched_masks(
    runner: JobRunner, images: ImageSet, name: str, settings: Any, seed: int
) -> dict[float, Tensor]:
    """Return `{top: bool [K, H, W]}`: each class's mask, by the search `learned` or `hfss`.

    `settings` are those of the search that `name` picks. The one key is the masks' nominal size.
    """

    def search_class(label: int) -> Tensor:
        own = ClassSample.draw(images, label, seed).held().own.inputs()
        return runner.run(_SEARCHES[name], own, label, settings, seed)

    grid = runner.evaluator.grid
    masks = runner.each_class(search_class, f"Searching for masks: {name}")
    return {settings.nominal_top(grid): grid.to_map(torch.stack(masks))}
