"""The first step of an audit: split the images, set the budget, and check the model."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.subject import Subject
from freq_shortcuts.base.errors import AuditWarning, InputError, listing
from freq_shortcuts.base.progress import progress, say
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.confounds import file_differences
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.limits import check_result_size
from freq_shortcuts.images.sampling import (
    halve_by_group,
    place_in_class,
    sample_across_groups,
    sample_each_class,
)
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.search.scores import chosen_method, default_budget
from freq_shortcuts.spectrum.grid import FrequencyGrid
from freq_shortcuts.verdicts.decision import near_chance

T = TypeVar("T")
_FEWEST_IMAGES, _MOST_IMAGES, _BUDGET_AN_IMAGE = 50, 200, 100
_FEWEST_OTHERS = 25
_DARK = 0.07  # a little over the share of 16 bits that 12 fill


@dataclass(frozen=True, eq=False)
class AuditTask:
    """Masks are found on the `search` images and rated on the `held_out` ones."""

    subject: Subject
    settings: AuditSettings
    seed: int
    runner: JobRunner
    images: ImageSet
    search: ImageSet
    held_out: ImageSet
    budget: int
    hits: Tensor  # for each class, how many of its `images` the model gets right
    cases: pd.DataFrame | None
    warnings: list[str]

    @property
    def accuracy(self) -> float:
        return _balanced(self.hits, self.images)

    def each_class(self, title: str, work: Callable[[int], T]) -> list[T]:
        """`work(label)` for every class, with a progress bar."""
        count, results = len(self.images.class_names), []
        with progress(title, count) as advance:
            for result in self.runner.each_class(work, count):
                results.append(result)
                advance(1)
        return results

    def sample(self, part: ImageSet, label: int) -> ClassSample:
        others = max(_FEWEST_OTHERS, int((part.labels == label).sum()))
        return ClassSample.draw(part, label, others, self.seed)


def images_a_class(settings: AuditSettings, budget: int) -> int:
    affordable = min(max(budget // _BUDGET_AN_IMAGE, _FEWEST_IMAGES), _MOST_IMAGES)
    return settings.images_per_class or affordable


def check_auditable(images: ImageSource, grid: FrequencyGrid, settings: AuditSettings) -> None:
    """The checks that need no model."""
    counts = torch.bincount(images.labels)
    check_result_size(len(counts), grid.height, grid.width)
    if len(counts) < 2:
        raise InputError("The images are all of one class. An audit needs at least two.")
    if settings.protocol == "held_out" and (counts < 2).any():
        single = [name for name, n in zip(images.class_names, counts, strict=True) if n < 2]
        raise InputError(
            f"These classes have a single image: {listing(single)}. Add more; 50 is good."
        )
    if "hfss" in settings.search:
        settings.hfss.stages(grid)


def plan_audit(
    subject: Subject,
    settings: AuditSettings,
    seed: int = 0,
    cache: Path | None = None,
    cases: pd.DataFrame | None = None,
) -> AuditTask:
    """Every check of the inputs happens here, before the long work."""
    evaluator, source = subject.evaluator, subject.images
    counts = torch.bincount(source.labels)
    check_auditable(source, evaluator.grid, settings)
    if "learned" in settings.search and not evaluator.has_gradients:
        raise InputError(
            "The search 'learned' needs gradients, which this model doesn't give. Pass a "
            "differentiable model, or set search=contrast."
        )

    budget = settings.budget or default_budget(evaluator.flops)
    most = images_a_class(settings, budget)
    if counts.max() > most:
        say(f"Using {most} images a class; images_per_class changes that.")
    if source.groups is None:
        source = source.subset(sample_each_class(source.labels, most, "audited", seed))
    else:
        source = source.subset(sample_across_groups(source.labels, source.groups, most, seed))
    images = subject.prepared(source)
    doubts = file_differences(source) if isinstance(source, ImageFiles) else []
    doubts += _too_dark(images)
    for doubt in doubts:
        warnings.warn(doubt, AuditWarning, stacklevel=3)
    search = held_out = images
    if settings.protocol == "held_out":
        searched = _search_half(images, seed)
        search, held_out = images.subset(searched), images.subset(~searched)
    chosen_method(evaluator, search, settings.method, budget)
    if evaluator.runnable.single:
        say(f"The model's one output is taken as the {evaluator.runnable.single} of output 1.")
    named = isinstance(subject.model, Classifier) and subject.model.output_names
    in_order = evaluator.outputs == list(range(evaluator.output_count))
    if not in_order or not (named or images.normalised):
        pairs = zip(subject.display_names(), evaluator.outputs, strict=True)
        among = "all" if evaluator.among_all or in_order else f"these {len(counts)} of the"
        say(
            f"Classes and their outputs: {listing((f'{n} = {o}' for n, o in pairs), 10)}. "
            f"Predictions are taken among {among} {evaluator.output_count:,} outputs."
        )
    hits = _hits(subject, images)
    accuracy = _balanced(hits, images)
    say(f"Clean accuracy: {accuracy:.3f} on {len(images):,} images of {len(counts)} classes.")
    if near_chance(accuracy, len(counts)):
        message = (
            f"The clean accuracy, {accuracy:.2f}, is near chance ({1 / len(counts):.2f}). Check "
            "the class order (class_map), the normalisation and the image size."
        )
        if len(counts) == 2 and not near_chance(1 - accuracy, 2):
            message = (
                f"The clean accuracy, {accuracy:.2f}, is far below chance, so the two classes are "
                "probably swapped. Give their outputs in class_map."
            )
        if settings.stop_near_chance:
            raise InputError(f"{message} To go on all the same, set audit.stop_near_chance=false.")
        warnings.warn(message, AuditWarning, stacklevel=3)
    runner = JobRunner(evaluator, cache)
    return AuditTask(
        subject, settings, seed, runner, images, search, held_out, budget, hits, cases, doubts
    )


def _too_dark(images: ImageSet) -> list[str]:
    if images.normalised or any(images.denormalise(b).max() > _DARK for b in images.batches()):
        return []
    return [
        "Every image is nearly black. Files of 16 bits are scaled to 8, which leaves 12-bit data "
        "16 grey levels. Rescale the files to their full range, or pass tensors to fs.audit."
    ]


def _search_half(images: ImageSet, seed: int) -> Tensor:
    if images.groups is None:
        return place_in_class(images.labels, "split", seed) % 2 == 1
    searched = halve_by_group(images.labels, images.groups, "split", seed)
    shares = torch.bincount(images.labels, searched.double()) / torch.bincount(images.labels)
    if whole := [n for n, share in zip(images.class_names, shares, strict=True) if share in (0, 1)]:
        raise InputError(
            f"These classes have too few groups to be split between the search and the rating: "
            f"{listing(whole)}. Add images of other groups, or leave the groups out."
        )
    return searched


def _hits(subject: Subject, images: ImageSet) -> Tensor:
    hits = []
    with progress("Checking the accuracy", len(images)) as advance:
        for part in images.slices():
            logits = subject.evaluator.clean(images[part])
            hits.append(margins(logits, images.labels[part]) > 0)
            advance(len(logits))
    return torch.bincount(images.labels, torch.cat(hits).double()).long()


def _balanced(hits: Tensor, images: ImageSet) -> float:
    return float((hits.double() / torch.bincount(images.labels)).mean())
