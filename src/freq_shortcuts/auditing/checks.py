"""Refusing the images and the settings that an audit can't use, before its long work."""

import torch

from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.images.files import sources_of
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.limits import check_result_size
from freq_shortcuts.images.sampling import halve_by_group, unsplit
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.loading.user_code import imported
from freq_shortcuts.paper.scores import chosen_method
from freq_shortcuts.spectrum.grid import FrequencyGrid
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.tables import to_nfc


def check_auditable(images: ImageSource, grid: FrequencyGrid, settings: AuditSettings) -> None:
    """Make the checks that need no model. `grid` has the frequencies of the model's input."""
    classes = len(torch.bincount(images.labels))
    check_result_size(classes, grid.height, grid.width)
    if classes < 2:
        raise InputError("The images are all of one class. An audit needs at least two.")
    if settings.protocol == "held_out":
        _check_can_be_halved(images)
    if "hfss" in settings.search:
        settings.hfss.stages(grid)  # which refuses patches that don't fit
    for finder in settings.finders:
        imported(finder)
    sources_of(images, settings.source_column)  # which refuses a column that isn't there
    labels = images.order.labels if images.order else ()  # of multi-label images
    unknown = set(map(to_nfc, settings.accept)) - {*images.class_names, *labels}
    if unknown:
        raise InputError(f"The images have no class {listing(sorted(unknown))}. Check accept.")


def check_searches(evaluator: Evaluator, images: ImageSource, settings: AuditSettings) -> None:
    """Refuse a method of the paper's measures that this model doesn't allow."""
    if settings.paper:
        chosen_method(evaluator, images, settings.method, 0)
    if "learned" in settings.search and not evaluator.has_gradients:
        raise InputError(
            "The search 'learned' needs gradients, which this model doesn't give. Pass a "
            "differentiable model, or set search=hfss."
        )


def _check_can_be_halved(images: ImageSource) -> None:
    """Refuse a class that can't have images both in the search half and in the held-out half."""
    counts = torch.bincount(images.labels).tolist()
    single = [name for name, count in zip(images.class_names, counts, strict=True) if count < 2]
    if single:
        raise InputError(
            f"These classes have a single image: {listing(single)}. Add more; 50 is good."
        )
    if images.groups is None:
        return
    half = halve_by_group(images.labels, images.groups, "split", 0)
    is_whole = unsplit(images.labels, half).tolist()
    names = [name for name, whole in zip(images.class_names, is_whole, strict=True) if whole]
    if names:
        raise InputError(
            f"These classes have too few groups to be split between the search and the rating: "
            f"{listing(names)}. Add images of other groups, or leave the groups out."
        )
