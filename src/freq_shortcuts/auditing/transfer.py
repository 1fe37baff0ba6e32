"""Whether a class's DFM carries over to a similar class in another image set."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.searching import Searches
from freq_shortcuts.auditing.subject import Subject
from freq_shortcuts.auditing.task import AuditTask
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.renditions import UNNAMED, OodImages, Renditions
from freq_shortcuts.images.sampling import sample_other_classes
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import Result
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.verdicts.findings import ALL_RENDITIONS
from freq_shortcuts.verdicts.trials import rate

COLUMNS = (
    "class label ood_class group rendition filter top tpr tpr_low tpr_high fpr fpr_low fpr_high "
    "n_images n_others"
).split()
_FEWEST_OTHERS = 200


@dataclass(frozen=True, eq=False)
class TransferSet:
    renditions: Renditions | None = None
    images: ImageSet | None = None


def prepare_transfer(subject: Subject, ood_images: OodImages | None) -> TransferSet:
    if ood_images is None:
        return TransferSet()
    renditions = ood_images.matched(subject.images.class_names)
    return TransferSet(renditions, subject.prepared(renditions.files))


def kept_margins(evaluator: Evaluator, images: ImageSet, mask: Tensor, label: int) -> Result:
    return {"margins": margins(evaluator.filtered(images, mask), label)}


def rate_transfer(task: AuditTask, searches: Searches, transfer: TransferSet) -> pd.DataFrame:
    """TPR and FPR for each class and rendition, unfiltered and with each DFM kept."""
    found, images, evaluator = transfer.renditions, transfer.images, task.subject.evaluator
    if found is None or images is None:
        return pd.DataFrame(columns=COLUMNS)
    names = sorted(set(found.renditions))
    rendition_of = torch.tensor([names.index(name) for name in found.renditions])

    def rated(label: int) -> list[dict[str, Any]]:
        if label not in found.counterparts:
            return []
        rows = []
        own = (images.labels == label).nonzero().flatten()
        others = sample_other_classes(
            images.labels, label, max(_FEWEST_OTHERS, len(own)), task.seed
        )
        chosen = torch.cat([own, others])
        sample, is_own = images.subset(chosen), images.labels[chosen] == label
        parts = {ALL_RENDITIONS: torch.ones_like(is_own)}
        if names != [UNNAMED]:
            parts |= {name: rendition_of[chosen] == n for n, name in enumerate(names)}
        everything = torch.ones(evaluator.grid.count, dtype=torch.bool)
        counterpart = found.counterparts[label]
        about = {"class": images.class_names[label], "label": label}
        about |= {"ood_class": counterpart.name, "group": counterpart.group}
        filters = [("unfiltered", 1.0, everything)]
        filters += [("dfm", top, mask) for top, mask in searches["dfm"][label].masks.items()]
        for kind, top, mask in filters:
            margin = task.runner.run(kept_margins, sample, mask, label)["margins"]
            for name, part in parts.items():
                row = about | {"rendition": name, "filter": kind, "top": top}
                rows.append(
                    row | rate("tpr", margin[part & is_own]) | rate("fpr", margin[part & ~is_own])
                )
        return rows

    by_class = task.each_class("Rating DFMs on the out-of-distribution images", rated)
    return pd.DataFrame([row for rows in by_class for row in rows], columns=COLUMNS)
