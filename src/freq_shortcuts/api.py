"""The library's front door."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from freq_shortcuts.auditing.settings import AuditSettings, Protocol
from freq_shortcuts.auditing.side_by_side import study_names
from freq_shortcuts.auditing.steps import run_audit
from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.folders import check_folder
from freq_shortcuts.base.precision import without_autocast
from freq_shortcuts.cues.cue import Candidate, Control, Cue
from freq_shortcuts.images import sources
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.labelling import group_numbers
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.planting import PlantingSettings
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.images.renditions import open_ood_images
from freq_shortcuts.images.torch_data import dataset_images
from freq_shortcuts.inspecting.inspection import inspect_images
from freq_shortcuts.loading.options import ModelOptions
from freq_shortcuts.loading.specs import with_preprocessing
from freq_shortcuts.mitigating.planning import remedy_for
from freq_shortcuts.mitigating.refitting import refitted
from freq_shortcuts.models.binding import Among, bind_model_to_images, prepared, running
from freq_shortcuts.models.class_map import ClassMap
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.outputs import Kind
from freq_shortcuts.paper.measures import compute_adcs
from freq_shortcuts.paper.scores import (
    FrequencyScores,
    Method,
    default_budget,
    dominant_frequency_maps,
    score_frequencies,
)
from freq_shortcuts.results import AuditResult, Comparison, Inspection
from freq_shortcuts.spectrum.filtering import apply_mask
from freq_shortcuts.tracking.model_store import open_model
from freq_shortcuts.training.remedies import DfmX, Drop, Erase, Remedy, Scatter, Swap
from freq_shortcuts.verdicts.decision import judge
from freq_shortcuts.verdicts.tuning import read_cases

Location = str | os.PathLike[str]
Images = Tensor | Location | ImageSource | Dataset[Any] | DataLoader[Any]


@without_autocast()
def adcs(images: Tensor, labels: Tensor | Sequence[int]) -> Tensor:
    """Float `[K, H, W]`: at each frequency, the weaker classes less the stronger ones."""
    return compute_adcs(ImageSet.of(images, labels))


@without_autocast()
def frequency_scores(
    model: Model | Location,
    images: Images,
    labels: Tensor | Sequence[int] | None = None,
    method: Method = "auto",
    *,
    class_map: ClassMap | None = None,
    predict_among: Among = "mapped",
    budget: int | None = None,
    check_frequencies: int | None = None,
    device: str = "auto",
    batch_size: int | None = None,
    accelerate: bool = True,
    cluster: int | str | None = None,
    cache: Location | None = None,
    output_kind: Kind | None = None,
) -> FrequencyScores:
    """For each class and frequency, the rise in the class's loss when the frequency is removed.

    The arguments are those of `audit`. All the images are used.
    """
    settings = AuditSettings.parse(
        {"method": method, "budget": budget, "check_frequencies": check_frequencies}
    )
    compute, source = (
        _compute(device, batch_size, accelerate, cluster, cache, output_kind),
        _source(images, labels),
    )
    model = _model(model, source, labels is not None)
    binding = bind_model_to_images(model, source, class_map, predict_among, compute)
    inputs, checked = prepared(model, source), check_frequencies or 0
    with running(model, binding) as runner, closing(runner):
        budget = budget or default_budget(runner.evaluator.flops)
        return score_frequencies(runner, inputs, method, budget, settings.tops, 0, checked)


@without_autocast()
def audit(
    model: Model | Location,
    images: Images,
    labels: Tensor | Sequence[int] | None = None,
    *,
    class_names: Sequence[str] | None = None,
    groups: Sequence[object] | Tensor | None = None,
    preprocessing: Mapping[str, Any] | None = None,
    class_map: ClassMap | None = None,
    predict_among: Among = "mapped",
    method: Method | None = None,
    budget: int | None = None,
    check_frequencies: int | None = None,
    images_per_class: int | None = None,
    search: str | Sequence[str] | None = None,
    protocol: Protocol | None = None,
    settings: AuditSettings | Mapping[str, Any] | None = None,
    shifted_images: Images | None = None,
    ood_images: Location | None = None,
    ood_class_map: Mapping[str, str] | Location | None = None,
    seed: int = 0,
    device: str = "auto",
    batch_size: int | None = None,
    accelerate: bool = True,
    cluster: int | str | None = None,
    cache: Location | None = None,
    paper: bool | None = None,
    output_kind: Kind | None = None,
) -> AuditResult:
    """Find each class's frequency shortcut, if it has one.

    Args:
        model: a callable from float `[N, C, H, W]` to logits, or a name or path such as
            `timm:NAME`. A module is left as it was found.
        images: the float tensor that the model takes, a `Dataset` or `DataLoader`, the path of a
            folder, a list or an `.npz` file, or what `open_images` returns.
        labels: for a tensor, integers 0 … K - 1.
        class_names: for a tensor, a name for each label.
        groups: for a tensor, each image's patient, video or the like. No group is both searched
            and rated.
        preprocessing: for pictures, keys such as `size`, `mean` and `std`, or `transform`.
        class_map: each class's output, as a sequence, a mapping or a file, where the two differ.
        predict_among: `mapped` takes the prediction among the classes' outputs, `all` among all.
        method: how the paper's scores are found: `auto`, `exact`, `gradient`, `screened` or
            `bisected`.
        budget: evaluations a class for those scores.
        check_frequencies: estimate the error of approximate scores from this many exact ones.
        images_per_class: at most this many are audited. By default, 50 to 200, by the budget.
        search: where the tested mask comes from: `contrast`, `dfm`, `learned`, `hfss`, or several.
        protocol: `held_out`, or `same` to find and rate masks on the same images as the paper does.
        settings: any other key of `audit` in docs/settings.md.
        shifted_images: a further test set of the same classes, in any form but a tensor.
        ood_images: a folder of out-of-distribution images to rate the DFMs on.
        ood_class_map: its class for each audited class: a dict, a CSV file or `imagenet_sct`.
        accelerate: use the speed-ups that leave the model's answers the same.
        cluster: a number of local workers, or the address of a Dask scheduler.
        cache: a folder for partial results, which a killed run resumes from. A plain function is
            never cached.
        paper: False skips the paper's measures: ADCS, the scores, the DFMs and its rule.
        output_kind: `logits`, `probabilities` or `sigmoids`. By default the outputs tell.
    """
    options = AuditSettings.parse(settings)
    given = options.model_fields_set
    changes = {"method": method, "budget": budget, "search": search, "protocol": protocol}
    changes |= {"images_per_class": images_per_class, "check_frequencies": check_frequencies}
    changes["paper"] = paper
    if labels is not None and "stop_near_chance" not in given:
        changes["stop_near_chance"] = False
    options = options.changed({key: value for key, value in changes.items() if value is not None})
    options.check_paper({"ood_images": ood_images})
    compute = _compute(device, batch_size, accelerate, cluster, cache, output_kind)
    source, cases = _source(images, labels, class_names, groups), options.tuning.cases
    unnamed = labels is not None and class_names is None
    outcome = run_audit(
        {"images": source, "classifier": _model(model, source, unnamed, preprocessing)}
        | {"class_map": class_map, "predict_among": predict_among}
        | {"audit": options, "compute": compute, "seed": seed}
        | {"unplanted_images": None, "planting": PlantingSettings()}
        | {"shifted_images": None if shifted_images is None else _source(shifted_images, None)}
        | {"ood_images": ood_images and open_ood_images(ood_images, ood_class_map)}
        | {"labelled_cases": read_cases(Path(cases).expanduser()) if cases else None}
    )
    fields = vars(outcome).copy()
    for name in ("verdicts", "rates", "recall", "frequencies", "findings", "images") * unnamed:
        fields[name] = fields[name].assign(**{"class": fields[name]["label"]})
    if unnamed:
        answers = pd.to_numeric(outcome.images["predicted"], errors="coerce").fillna(-1).astype(int)
        fields["images"] = fields["images"].assign(
            predicted=answers, cue_class=outcome.images["cue_label"]
        )
    return AuditResult(**fields)


@without_autocast()
def inspect(
    images: Images,
    labels: Tensor | Sequence[int] | None = None,
    *,
    class_names: Sequence[str] | None = None,
    groups: Sequence[object] | Tensor | None = None,
    train_images: Images | None = None,
    seed: int = 0,
) -> Inspection:
    """Whether the classes can be told apart by how their pictures were made. It needs no model.

    The arguments are those of `audit`. Every split of a folder or a list is inspected, and so are
    any `train_images`.
    """
    if isinstance(images, str | os.PathLike) and all(
        given is None for given in (labels, groups, class_names, train_images)
    ):
        splits = sources.every_split(images, ImageOptions())
    elif train_images is None:
        splits = {"": _source(images, labels, class_names, groups)}
    else:
        splits = {"train": _source(train_images, None)}
        splits["test"] = _source(images, labels, class_names, groups)
    return Inspection(**vars(inspect_images(splits, seed)))


@without_autocast()
def refit(
    model: Model | Location,
    images: Images,
    labels: Tensor | Sequence[int] | None = None,
    *,
    remedy: Remedy,
    class_map: ClassMap | None = None,
    preprocessing: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Model:
    """A copy of `model` whose last layer is fitted anew, on training `images` with a `remedy`.

    The other arguments are those of `audit`.
    """
    source, compute = _source(images, labels), ComputeSettings(device=device, accelerate=False)
    model = _model(model, source, labels is not None, preprocessing)
    binding = bind_model_to_images(model, source, class_map, "mapped", compute)
    return refitted(model, binding, source, remedy, compute, seed)


def load(folder: Location) -> AuditResult:
    """A result that `AuditResult.save` or a pipeline wrote."""
    return AuditResult.load(folder)


def compare(
    studies: Mapping[str, AuditResult | Location] | Sequence[Location],
) -> Comparison:
    """Two or more results side by side: their folders, or by name, folders or results."""
    if isinstance(studies, str) or not isinstance(studies, Mapping):
        if isinstance(studies, str) or any(isinstance(s, AuditResult) for s in studies):
            raise InputError("Pass a list of folders, or {'before': result, 'after': other}.")
        folders = [str(folder) for folder in studies]
        studies = dict(zip(study_names(folders), folders, strict=True))
    return Comparison.of(
        {str(n): s if isinstance(s, AuditResult) else load(s) for n, s in studies.items()}
    )


def load_model(spec: Location, **options: Any) -> Classifier:
    """A model by its name or path, with the `options` of docs/inputs.md, such as `weights`."""
    return open_model(spec, ModelOptions.parse(_paths_as_text(options)))


def open_images(source: Location | Dataset[Any] | DataLoader[Any], **options: Any) -> ImageSource:
    """Labelled images for `audit`, with the `options` of docs/inputs.md, such as `split`."""
    chosen = ImageOptions.parse(_paths_as_text(options))
    if isinstance(source, str | os.PathLike):
        return sources.open_images(source, chosen)
    return dataset_images(source, chosen)


def _compute(*values: Any) -> ComputeSettings:
    """From the values of its fields, in order."""
    named = _paths_as_text(dict(zip(ComputeSettings.model_fields, values, strict=True)))
    if named["cache"] is not None:
        check_folder(Path(named["cache"]).expanduser(), "the cache")
    return ComputeSettings.parse(named)


def _paths_as_text(options: dict[str, Any]) -> dict[str, Any]:
    return {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}


def _source(
    images: Images,
    labels: Tensor | Sequence[int] | None,
    class_names: Sequence[str] | None = None,
    groups: Sequence[object] | Tensor | None = None,
) -> ImageSource:
    source: ImageSource
    is_dataset = isinstance(images, Dataset | DataLoader)
    if is_dataset or isinstance(images, str | os.PathLike | ImageSet | ImageFiles | IndexedImages):
        if labels is not None or groups is not None or (class_names is not None and not is_dataset):
            raise InputError(
                "These images carry their classes. Leave out labels, class_names and groups; "
                "fs.open_images takes a group_column."
            )
        if is_dataset:
            return dataset_images(images, ImageOptions(), class_names)
        return sources.open_images(images) if isinstance(images, str | os.PathLike) else images  # type: ignore[return-value]
    source = ImageSet.of(images, labels, class_names)
    if not torch.as_tensor(images).is_floating_point():
        raise InputError("images holds integers. Pass the float tensor that the model takes.")
    if groups is not None and len(groups) != len(source):
        raise InputError(f"groups has {len(groups)} entries. Give one for each image.")
    numbers = None if groups is None else group_numbers(list(groups))
    return replace(source, groups=numbers, normalised=True)


def _model(
    model: Model | Location,
    source: ImageSource,
    unnamed: bool,
    preprocessing: Mapping[str, Any] | None = None,
) -> Model:
    options = ModelOptions.parse({"preprocessing": preprocessing or {}})
    if preprocessing and getattr(source, "normalised", False):
        raise InputError("These images are the model's inputs already. Leave out preprocessing.")
    if isinstance(model, str | os.PathLike):
        model = open_model(model, options)
    elif preprocessing:
        model = with_preprocessing(model, options.preprocessing)
    if unnamed and isinstance(model, Classifier):
        model = replace(model, output_names=())  # labels are outputs, not names
    return model
