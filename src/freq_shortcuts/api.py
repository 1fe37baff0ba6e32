"""The library's front door."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from freq_shortcuts.auditing import rating, searching, transfer
from freq_shortcuts.auditing.calibration import tune_thresholds
from freq_shortcuts.auditing.result import AuditResult, gather_result
from freq_shortcuts.auditing.settings import Among, AuditSettings, Protocol
from freq_shortcuts.auditing.subject import Subject, bind
from freq_shortcuts.auditing.task import plan_audit
from freq_shortcuts.base.errors import InputError
from freq_shortcuts.images.files import ImageFiles, open_images
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.renditions import open_ood_images
from freq_shortcuts.models.class_map import ClassMap
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.loading import load_classifier
from freq_shortcuts.search.scores import FrequencyScores, Method, default_budget, score_frequencies
from freq_shortcuts.verdicts.tuning import read_cases

Location = str | os.PathLike[str]
Images = Tensor | Location | ImageSet | ImageFiles


def adcs(images: Tensor, labels: Tensor | Sequence[int]) -> Tensor:
    """Float `[K, H, W]`: at each frequency, the weaker classes less the stronger ones."""
    return searching.images_adcs(ImageSet.of(images, labels))


def frequency_scores(
    model: Model | Location,
    images: Images,
    labels: Tensor | Sequence[int] | None = None,
    method: Method = "auto",
    *,
    class_map: ClassMap | None = None,
    predict_among: Among = "mapped",
    budget: int | None = None,
    device: str = "auto",
    batch_size: int | None = None,
    cache: Location | None = None,
) -> FrequencyScores:
    """For each class and frequency, the rise in the class's loss when the frequency is removed.

    The arguments are those of `audit`. All the images are used.
    """
    settings = AuditSettings.parse({"method": method, "budget": budget})
    compute = ComputeSettings.parse({"device": device, "batch_size": batch_size})
    subject = _subject(model, images, labels, None, class_map, predict_among, compute)
    runner = JobRunner(subject.evaluator, None if cache is None else Path(cache))
    budget = settings.budget or default_budget(subject.evaluator.flops)
    return score_frequencies(
        runner, subject.prepared(subject.images), method, budget, settings.tops, 0
    )


def audit(
    model: Model | Location,
    images: Images,
    labels: Tensor | Sequence[int] | None = None,
    *,
    class_names: Sequence[str] | None = None,
    class_map: ClassMap | None = None,
    predict_among: Among = "mapped",
    method: Method | None = None,
    budget: int | None = None,
    search: str | Sequence[str] | None = None,
    protocol: Protocol | None = None,
    settings: AuditSettings | Mapping[str, Any] | None = None,
    ood_images: Location | None = None,
    ood_class_map: Mapping[str, str] | Location | None = None,
    seed: int = 0,
    device: str = "auto",
    batch_size: int | None = None,
    cache: Location | None = None,
) -> AuditResult:
    """Find each class's frequency shortcut, if it has one.

    Args:
        model: a callable from float `[N, C, H, W]` to logits, `timm:NAME`, or the path of a model
            trained here. A module is left as it was found.
        images: the float tensor that the model takes, or a folder of class folders.
        labels: for a tensor, integers 0 … K - 1.
        class_names: for a tensor, a name for each label.
        class_map: each class's output, as a sequence or a mapping, where the two differ.
        predict_among: `mapped` takes the prediction among the classes' outputs, `all` among all.
        method: how the paper's scores are found: `auto`, `exact`, `gradient`, `screened` or
            `bisected`.
        budget: evaluations a class for those scores.
        search: where the tested mask comes from: `contrast`, `dfm`, `learned`, `hfss`, or several.
        protocol: `held_out`, or `same` to find and rate masks on the same images as the paper does.
        settings: any other key of `audit` in docs/settings.md.
        ood_images: a folder of out-of-distribution images to rate the DFMs on.
        ood_class_map: its class for each audited class: a dict, a CSV file or `imagenet_sct`.
        cache: a folder for partial results, which a killed run resumes from. It is used only for a
            timm model given by name, or a model trained here.
    """
    options = AuditSettings.parse(settings)
    changes = {"method": method, "budget": budget, "search": search, "protocol": protocol}
    compute = ComputeSettings.parse({"device": device, "batch_size": batch_size})
    given = options.model_fields_set
    options = options.changed({key: value for key, value in changes.items() if value is not None})
    ood = None if ood_images is None else open_ood_images(ood_images, ood_class_map)
    subject = _subject(model, images, labels, class_names, class_map, predict_among, compute)
    if not subject.raw and "stop_near_chance" not in given:
        options = options.changed({"stop_near_chance": False})

    shifted = transfer.prepare_transfer(subject, ood)
    cases = read_cases(Path(options.tuning.cases).expanduser()) if options.tuning.cases else None
    task = plan_audit(subject, options, seed, None if cache is None else Path(cache), cases)
    scores = searching.compute_scores(task)
    searches = searching.find_masks(task, scores)
    shortlist = searching.choose_masks(task, searches)
    calibration = tune_thresholds(task, searches, shortlist)
    ratings = rating.rate_masks(task, searches, shortlist)
    result = gather_result(
        task,
        searching.compute_adcs(task),
        scores,
        searches,
        shortlist,
        calibration,
        ratings,
        rating.judge(task, ratings, calibration),
        transfer.rate_transfer(task, searches, shifted),
    )
    return result if labels is None or class_names is not None else _known_by_label(result)


def load(folder: Location) -> AuditResult:
    """A result that `AuditResult.save` or a pipeline wrote."""
    return AuditResult.load(folder)


def _subject(
    model: Model | Location,
    images: Images,
    labels: Tensor | Sequence[int] | None,
    class_names: Sequence[str] | None,
    class_map: ClassMap | None,
    predict_among: Among,
    compute: ComputeSettings,
) -> Subject:
    source: ImageSource
    raw = isinstance(images, str | os.PathLike | ImageSet | ImageFiles)
    if raw and (labels is not None or class_names is not None):
        raise InputError("These images carry their classes. Leave out labels and class_names.")
    if isinstance(images, str | os.PathLike):
        source = open_images(images)
    elif isinstance(images, ImageSet | ImageFiles):
        source = images
    else:
        source = ImageSet.of(images, labels, class_names)
        if not torch.as_tensor(images).is_floating_point():
            raise InputError("images holds integers. Pass the float tensor that the model takes.")
    if isinstance(model, str | os.PathLike):
        model = load_classifier(model)
    if not raw and class_names is None and isinstance(model, Classifier):
        model = replace(model, output_names=())  # labels are outputs, not names
    return bind(model, source, class_map, predict_among, compute, raw)


def _known_by_label(result: AuditResult) -> AuditResult:
    tables = {name: getattr(result, name) for name in ("verdicts", "rates", "frequencies")}
    return replace(result, **{n: t.assign(**{"class": t["label"]}) for n, t in tables.items()})
