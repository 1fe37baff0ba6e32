"""Whether a class's DFM carries over to a similar class in another image set."""

from functools import partial
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.renditions import UNNAMED, OodImages
from freq_shortcuts.images.sampling import sample_other_classes
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.utils.schemas import TRANSFER
from freq_shortcuts.utils.statistics import rate

ALL_RENDITIONS = "(all)"
_FEWEST_OTHERS = 200


def kept_margins(evaluator: Evaluator, images: ImageSet, dfm: Tensor | None, label: int) -> Tensor:
    edit = torch.clone if dfm is None else partial(filtered, keep=evaluator.grid.from_map(dfm))
    return margins(evaluator.edited(images, edit), label)


def rate_transfer(
    runner: JobRunner,
    model: BoundModel,
    dfms: dict[float, Tensor],
    ood_images: OodImages | None,
    seed: int,
) -> pd.DataFrame:
    """TPR and FPR for each class and rendition, unfiltered and with each DFM kept."""
    if ood_images is None:
        return TRANSFER.of()
    found = ood_images.matched(model.class_names)
    images, names = model.prepare(found.files), sorted(set(found.renditions))
    rendition_of = torch.tensor([names.index(name) for name in found.renditions])

    def rated(label: int) -> list[dict[str, Any]]:
        if label not in found.counterparts:
            return []
        own = (images.labels == label).nonzero().flatten()
        others = sample_other_classes(images.labels, label, max(_FEWEST_OTHERS, len(own)), seed)
        chosen = torch.cat([own, others])
        is_own = images.labels[chosen] == label
        parts = {ALL_RENDITIONS: torch.ones_like(is_own)}
        if names != [UNNAMED]:
            parts |= {name: rendition_of[chosen] == n for n, name in enumerate(names)}
        counterpart, rows = found.counterparts[label], []
        about = {"class": images.class_names[label], "label": label}
        about |= {"ood_class": counterpart.name, "group": counterpart.group}
        for top, dfm in [(1.0, None), *((top, maps[label]) for top, maps in dfms.items())]:
            margin = runner.run(kept_margins, images.subset(chosen), dfm, label)
            for name, part in parts.items():
                row = {
                    "rendition": name,
                    "filter": "unfiltered" if dfm is None else "dfm",
                    "top": top,
                }
                tpr, fpr = (margin[part & side].numpy() for side in (is_own, ~is_own))
                rows.append(about | row | rate("tpr", tpr) | rate("fpr", fpr))
        return rows

    by_class = runner.each_class(rated, "Rating DFMs on the out-of-distribution images")
    return TRANSFER.of([row for rows in by_class for row in rows])
