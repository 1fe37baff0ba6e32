"""The step that measures accuracy on clean and shifted images, and the Fourier heat maps."""

from dataclasses import dataclass, replace

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.subject import Subject
from freq_shortcuts.auditing.task import AuditTask
from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import Result
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.robustness.heat_maps import heat_map
from freq_shortcuts.verdicts.findings import CLEAN
from freq_shortcuts.verdicts.statistics import wilson_interval

ShiftedSets = dict[str, ImageSet]  # by name, with the labels of the audited classes
_MOST_SHIFTED = 1000  # images a class


@dataclass(frozen=True, eq=False)
class Robustness:
    recall: pd.DataFrame
    heat_maps: Tensor | None


def check_shifted(source: ImageSource, audited: tuple[str, ...], name: str) -> None:
    """A set may lack some of the `audited` classes, but may have no others."""
    if unknown := [c for c in source.class_names if c not in audited]:
        raise InputError(
            f"The {name} images have classes that the audited ones lack: {listing(unknown)}. "
            f"Name them as those are ({listing(audited, 3)})."
        )


def prepare_shifted(subject: Subject, sources: dict[str, ImageSource]) -> ShiftedSets:
    names, prepared = subject.images.class_names, {}
    for name, source in sources.items():
        check_shifted(source, names, name)
        images = subject.prepared(source.subset(sample_each_class(source.labels, _MOST_SHIFTED)))
        labels = torch.tensor([names.index(c) for c in source.class_names])[images.labels]
        prepared[name] = replace(images, labels=labels, class_names=names)
    return prepared


def hits(evaluator: Evaluator, images: ImageSet, label: int) -> Result:
    return {"hits": int((margins(evaluator.clean(images), label) > 0).sum())}


def measure_robustness(task: AuditTask, shifted: ShiftedSets) -> Robustness:
    tables = [_recall(task, CLEAN, task.images, task.hits.tolist())]
    for name, images in shifted.items():

        def count(label: int, images: ImageSet = images) -> int:
            own = images.of_class(label)
            return int(task.runner.run(hits, own, label)["hits"]) if len(own) else 0

        found = task.each_class(f"Rating the {name} images", count)
        tables.append(_recall(task, name, images, found))
    maps = None
    if task.settings.heat_maps:

        def draw(label: int) -> Tensor:
            own, norm = task.held_out.of_class(label), task.settings.heat_map_norm
            return heat_map(task.runner, own, label, norm, task.budget, task.seed)

        maps = torch.stack(task.each_class("Fourier heat maps", draw))
    return Robustness(pd.concat(tables, ignore_index=True), maps)


def _recall(task: AuditTask, name: str, images: ImageSet, found: list[int]) -> pd.DataFrame:
    counts = torch.bincount(images.labels, minlength=len(found)).tolist()
    return pd.DataFrame(
        {"images": name, "class": task.images.class_names[label], "label": label}
        | {"recall": right / count, "n_images": count}
        | dict(zip(("low", "high"), wilson_interval(right, count), strict=True))
        for label, (right, count) in enumerate(zip(found, counts, strict=True))
        if count
    )
