"""Whether a class's DFM carries over to a similar class in another image set."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.presets import Counterpart
from freq_shortcuts.images.renditions import UNNAMED, OodImages
from freq_shortcuts.images.sampling import sample_other_classes
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.utils.schemas import TRANSFER
from freq_shortcuts.utils.statistics import rate

ALL_RENDITIONS = "(all)"  # the `rendition` of the rows that pool them all
_MIN_OTHER_IMAGES = 200  # asked for to measure an FPR, or as many as the class has if that is more
_UNFILTERED_TOP = 1.0  # the share of the frequencies that an unfiltered image keeps


@dataclass(frozen=True, eq=False)
class _TransferImages:
    """Out-of-distribution images, prepared for the model and labelled with the audited classes.

    Attributes:
        in_rendition: by each rendition's name, bool `[N]`. It is empty if the images name none.
        counterparts: by label, the out-of-distribution class that stands for an audited one.
    """

    images: ImageSet
    in_rendition: dict[str, Tensor]
    counterparts: dict[int, Counterpart]


def kept_margins(evaluator: Evaluator, images: ImageSet, dfm: Tensor | None, label: int) -> Tensor:
    """Return each image's margin for the class `label`, with only the centred mask `dfm` kept.

    With no `dfm`, the images are unfiltered.
    """
    edit = torch.clone if dfm is None else partial(filtered, keep=evaluator.grid.from_map(dfm))
    return margins(evaluator.edited(images, edit), label)


def rate_transfer(
    runner: JobRunner,
    model: BoundModel,
    dfms: dict[float, Tensor],
    ood_images: OodImages | None,
    seed: int,
) -> pd.DataFrame:
    """Return the TPR and FPR for each class and rendition, unfiltered and with each DFM kept.

    Args:
        dfms: centred masks `[K, H, W]`, by the share of the frequencies that they hold.
        ood_images: the out-of-distribution images. With none, the table is empty.
        seed: for the choice of the other classes' images, on which an FPR is measured.
    """
    if ood_images is None:
        return TRANSFER.of()
    transfer_images = _prepare_images(model, ood_images)
    rate_class = partial(_rate_class, runner, transfer_images, dfms, seed)
    by_class = runner.each_class(rate_class, "Rating DFMs on the out-of-distribution images")
    return TRANSFER.of([row for rows in by_class for row in rows])


def _prepare_images(model: BoundModel, ood_images: OodImages) -> _TransferImages:
    """Return the images that stand for the model's classes, as the model takes them."""
    matched = ood_images.matched(model.class_names)
    images = model.prepare(matched.files)
    names = sorted(set(matched.renditions))
    in_rendition = {}
    if names != [UNNAMED]:
        rendition_numbers = torch.tensor([names.index(name) for name in matched.renditions])
        in_rendition = {name: rendition_numbers == number for number, name in enumerate(names)}
    return _TransferImages(images, in_rendition, matched.counterparts)


def _rate_class(
    runner: JobRunner, ood: _TransferImages, dfms: dict[float, Tensor], seed: int, label: int
) -> list[dict[str, Any]]:
    """Return one class's rows of `rate_transfer`. A class with no counterpart has none."""
    if label not in ood.counterparts:
        return []
    images = ood.images
    own = (images.labels == label).nonzero().flatten()
    others = sample_other_classes(images.labels, label, max(_MIN_OTHER_IMAGES, len(own)), seed)
    indices = torch.cat([own, others])
    is_own = images.labels[indices] == label
    renditions = {ALL_RENDITIONS: torch.ones_like(is_own)}
    renditions |= {name: inside[indices] for name, inside in ood.in_rendition.items()}

    counterpart = ood.counterparts[label]
    filters: list[tuple[float, Tensor | None]] = [(_UNFILTERED_TOP, None)]
    filters += [(top, maps[label]) for top, maps in dfms.items()]
    rows = []
    for top, dfm in filters:
        image_margins = runner.run(kept_margins, images.subset(indices), dfm, label)
        for rendition, inside in renditions.items():
            rows.append(
                {
                    "class": images.class_names[label],
                    "label": label,
                    "ood_class": counterpart.name,
                    "group": counterpart.group,
                    "rendition": rendition,
                    "filter": "unfiltered" if dfm is None else "dfm",
                    "top": top,
                    **rate("tpr", image_margins[inside & is_own].numpy()),
                    **rate("fpr", image_margins[inside & ~is_own].numpy()),
                }
            )
    return rows
