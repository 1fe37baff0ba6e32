"""The library's front door."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor
from torch.utils.data import Dataset

from freq_shortcuts.arguments import (
    SOURCE,
    GivenImages,
    Images,
    Location,
    model_of,
    more_images,
    without_a_model,
)
from freq_shortcuts.audit_request import AuditRequest
from freq_shortcuts.auditing.inspection.inspection import inspect_images
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.settings import AuditSettings, Protocol
from freq_shortcuts.auditing.side_by_side import study_names
from freq_shortcuts.auditing.verdicts.cases import read_cases
from freq_shortcuts.auditing.verdicts.judging import judge
from freq_shortcuts.edits.cues import Candidate, Control, Cue
from freq_shortcuts.images import sources as locations
from freq_shortcuts.images.files import sources_of
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.multi_label import MultiLabelImages
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.overlap import KnownImages
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.images.renditions import open_ood_images
from freq_shortcuts.images.torch_data import dataset_images
from freq_shortcuts.models.binding import Among, bind_model_to_images
from freq_shortcuts.models.class_map import ClassMap
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.loading.options import ModelOptions
from freq_shortcuts.models.loading.tasks import Task, is_probe
from freq_shortcuts.models.outputs import Kind
from freq_shortcuts.models.training_record import remember_training
from freq_shortcuts.opening import open_model
from freq_shortcuts.paper.measures import compute_adcs
from freq_shortcuts.paper.scores import (
    FrequencyScores,
    Method,
    default_budget,
    dominant_frequency_maps,
    score_frequencies,
)
from freq_shortcuts.results import Comparison, Inspection, LabelResults
from freq_shortcuts.spectrum.filtering import apply_mask
from freq_shortcuts.training.balancing import balanced, balancing_weights
from freq_shortcuts.training.refitting import refitted
from freq_shortcuts.training.remedies import DfmX, Erase, Remedy, Scatter, Swap
from freq_shortcuts.training.remedy_selection import remedy_for
from freq_shortcuts.training.retraining import check_every_output
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.folders import check_folder
from freq_shortcuts.utils.precision import without_autocast
from freq_shortcuts.utils.progress import quietly


@without_autocast()
def adcs(
    images: Images,
    labels: Tensor | Sequence[int] | None = None,
    *,
    preprocessing: Mapping[str, Any] | None = None,
) -> Tensor:
    """Float `[K, H, W]`: at each frequency, the weaker classes less the stronger ones.

    The arguments are those of `audit`. Pictures of one size need no `preprocessing`.
    """
    if labels is not None:
        return compute_adcs(ImageSet.of(images, labels))
    return compute_adcs(without_a_model(GivenImages(images).open(), preprocessing))


@without_autocast()
def frequency_scores(
    model: Model | Location,
    images: Images,
    labels: Tensor | Sequence[int] | None = None,
    method: Method = "auto",
    *,
    preprocessing: Mapping[str, Any] | None = None,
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
        GivenImages(images, labels).open(),
    )
    model = model_of(model, source, labels is not None, preprocessing)
    bound = bind_model_to_images(model, source, class_map, predict_among, compute)
    inputs = bound.prepare(source)
    checked = check_frequencies or 0
    with bound.running() as runner, closing(runner):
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
    train_images: Images | None = None,
    label_threshold: float | Mapping[str, float] | None = None,
    sources: Sequence[object] | Tensor | None = None,
    source_column: str | None = None,
    accept: str | Sequence[str] | None = None,
    baseline: AuditResult | LabelResults | Location | None = None,
    min_accuracy: float | None = None,
    quiet: bool = False,
) -> AuditResult:
    """Find each class's frequency shortcut, if it has one.

    Args:
        model: a callable from float `[N, C, H, W]` to logits, or a name or path such as
            `timm:NAME`. A module is left as it was found.
        images: the float tensor that the model takes, any dataset or loader, the path of a
            folder, a list or an `.npz` file, or what `open_images` returns.
        labels: for a tensor, integers 0 … K - 1, or a row of 0 and 1 for each image. Multi-label
            images give `LabelResults`, with an audit for each label.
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
        search: `learned` or `hfss`, or both, to rate their masks beside the DFMs.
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
        train_images: what the model was trained on. Images that repeat them are left out of the
            evidence. A model `probe:…` is fitted on them, or else on half of the `images`.
        label_threshold: the probability above which a label of multi-label images is present, for
            all or by label. By default, the best one on the search images.
        sources: for a tensor or a dataset, where each image came from, such as its site.
        source_column: for a list or DICOM files, the column that says so.
        accept: classes whose look is their subject. What the edits find for them passes the gate.
        baseline: an earlier result. Only findings that are new or worse then fail the gate.
        min_accuracy: the balanced accuracy below which the gate fails.
        quiet: print no progress and no messages.
    """
    arguments = {
        "method": method,
        "budget": budget,
        "search": search,
        "images_per_class": images_per_class,
        "check_frequencies": check_frequencies,
        "protocol": protocol,
        "paper": paper,
        "label_threshold": label_threshold,
        "accept": accept,
        "min_accuracy": min_accuracy,
        "source_column": SOURCE if sources is not None else source_column,
    }
    options = _audit_settings(settings, arguments, is_tensor=labels is not None)
    options.check_paper({"ood_images": ood_images})
    compute = _compute(device, batch_size, accelerate, cluster, cache, output_kind)
    cases = options.tuning.cases
    request = AuditRequest(
        model=model,
        preprocessing=preprocessing,
        class_map=class_map,
        predict_among=predict_among,
        settings=options,
        compute=compute,
        seed=seed,
        train_images=train_images,
        shifted_images=shifted_images,
        cases=read_cases(Path(cases).expanduser()) if cases else None,
        ood_images=open_ood_images(ood_images, ood_class_map) if ood_images else None,
        baseline=baseline,
    )
    with quietly(quiet):
        opened = GivenImages(images, labels, class_names, groups, sources).open_any()
        if isinstance(opened, MultiLabelImages):
            by_label = LabelResults.of(
                opened.labels, lambda name: request.run(opened.of_label(name))
            )
            return cast(AuditResult, by_label)
        return request.run(opened, unnamed=labels is not None and class_names is None)


def _audit_settings(
    settings: AuditSettings | Mapping[str, Any] | None,
    arguments: Mapping[str, object],
    is_tensor: bool,
) -> AuditSettings:
    """Return the `settings`, with those of the `arguments` that are given laid over them."""
    options = AuditSettings.parse(settings)
    changes = {name: value for name, value in arguments.items() if value is not None}
    if is_tensor and "stop_near_chance" not in options.model_fields_set:
        changes["stop_near_chance"] = False  # a training loop audits an untrained model too
    return options.changed(changes)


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
        splits = locations.every_split(images, ImageOptions())
    elif isinstance(images, Mapping) and train_images is None:
        splits = {
            name: GivenImages(part, labels, class_names, groups).open()
            for name, part in images.items()
        }
    elif train_images is None:
        splits = {"": GivenImages(images, labels, class_names, groups).open()}
    else:
        splits = {"train": more_images(train_images, None, "train")}
        splits["test"] = GivenImages(images, labels, class_names, groups).open()
    return Inspection(**vars(inspect_images(splits, seed)))


@without_autocast()
def refit(
    model: Model | Location,
    images: Images,
    labels: Tensor | Sequence[int] | None = None,
    *,
    remedy: Remedy | None = None,
    sources: Sequence[object] | Tensor | None = None,
    source_column: str | None = None,
    class_map: ClassMap | None = None,
    preprocessing: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    only_these_classes: bool = False,
) -> Model:
    """A copy of `model` whose last layer is fitted anew, on training `images` with a `remedy`.

    With `sources`, each class's are balanced. A model with outputs for other classes is refused,
    unless it will serve `only_these_classes`. The other arguments are those of `audit`.
    """
    source = GivenImages(images, labels, sources=sources).open()
    places = sources_of(source, SOURCE if sources is not None else source_column)
    if remedy is None and places is None:
        raise InputError("A refit needs a remedy, or sources to balance. Give either, or both.")
    compute = ComputeSettings(device=device, accelerate=False)
    model = model_of(model, source, labels is not None, preprocessing)
    bound = bind_model_to_images(model, source, class_map, "mapped", compute)
    check_every_output(model, bound.binding.sample, source.class_names, only_these_classes)
    inputs = bound.prepare(source)
    fitted_on = inputs if places is None else balanced(inputs, list(places))
    fitted = refitted(bound, fitted_on, remedy, seed)
    remember_training(fitted, KnownImages.of(source, inputs))
    return fitted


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
    """A model by its name or path, with the `options` of docs/inputs.md, such as `weights`.

    A probe is fitted on the option `images`, and a zero-shot model takes their classes.
    """
    task = None
    if (images := options.pop("images", None)) is not None:
        source = more_images(images, None, "train" if is_probe(spec) else "test")
        task = Task(source.subset(torch.arange(0)), source)
    return open_model(spec, ModelOptions.parse(_paths_as_text(options)), task=task)


def open_images(source: Location | Dataset[Any] | Iterable[Any], **options: Any) -> ImageSource:
    """Labelled images for `audit`, with the `options` of docs/inputs.md, such as `split`."""
    chosen = ImageOptions.parse(_paths_as_text(options))
    if isinstance(source, str | os.PathLike):
        return locations.open_images(source, chosen)
    return dataset_images(source, chosen)


def _compute(*values: Any) -> ComputeSettings:
    """From the values of its fields, in order."""
    named = _paths_as_text(dict(zip(ComputeSettings.model_fields, values, strict=True)))
    if named["cache"] is not None:
        check_folder(Path(named["cache"]).expanduser(), "the cache")
    return ComputeSettings.parse(named)


def _paths_as_text(options: dict[str, Any]) -> dict[str, Any]:
    return {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}
