"""The library's front door."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from freq_shortcuts.arguments import (
    SOURCE,
    Images,
    Location,
    by_number,
    each_label,
    model_of,
    more_images,
    source_of,
    without_a_model,
)
from freq_shortcuts.auditing.inspection.inspection import inspect_images
from freq_shortcuts.auditing.one_label import one_label
from freq_shortcuts.auditing.settings import AuditSettings, Protocol
from freq_shortcuts.auditing.side_by_side import study_names
from freq_shortcuts.auditing.steps import Extras, run_audit
from freq_shortcuts.auditing.verdicts.cases import read_cases
from freq_shortcuts.auditing.verdicts.judging import judge
from freq_shortcuts.edits.cues import Candidate, Control, Cue
from freq_shortcuts.images import sources as locations
from freq_shortcuts.images.files import sources_of
from freq_shortcuts.images.flags import SeveralLabels
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.options import ImageOptions, Purpose
from freq_shortcuts.images.overlap import KnownImages
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.images.renditions import open_ood_images
from freq_shortcuts.images.torch_data import dataset_images
from freq_shortcuts.models.binding import Among, bind_model_to_images, prepared, running
from freq_shortcuts.models.class_map import ClassMap
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.loading.options import ModelOptions
from freq_shortcuts.models.loading.tasks import Task, is_made_here, is_probe, unfitted_half
from freq_shortcuts.models.outputs import Kind
from freq_shortcuts.models.training_record import remember_training
from freq_shortcuts.paper.measures import compute_adcs
from freq_shortcuts.paper.scores import (
    FrequencyScores,
    Method,
    default_budget,
    dominant_frequency_maps,
    score_frequencies,
)
from freq_shortcuts.results import AuditResult, Comparison, Inspection, LabelResults, baseline_for
from freq_shortcuts.spectrum.filtering import apply_mask
from freq_shortcuts.tracking.model_store import open_model
from freq_shortcuts.training.balancing import balanced, balancing_weights
from freq_shortcuts.training.refitting import refitted
from freq_shortcuts.training.remedies import DfmX, Erase, Remedy, Scatter, Swap
from freq_shortcuts.training.remedy_selection import remedy_for
from freq_shortcuts.training.retraining import check_every_output
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.folders import check_folder
from freq_shortcuts.utils.precision import without_autocast
from freq_shortcuts.utils.progress import quietly

_PURPOSES: tuple[Purpose, ...] = ("train", "test")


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
    return compute_adcs(without_a_model(source_of(images, None), preprocessing))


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
        source_of(images, labels),
    )
    model = model_of(model, source, labels is not None, preprocessing)
    binding = bind_model_to_images(model, source, class_map, predict_among, compute)
    inputs, checked = prepared(model, binding.read(source)), check_frequencies or 0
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
    options = AuditSettings.parse(settings)
    given = options.model_fields_set
    changes: dict[str, object] = {"method": method, "budget": budget, "search": search}
    changes |= {"images_per_class": images_per_class, "check_frequencies": check_frequencies}
    changes |= {"protocol": protocol, "paper": paper, "label_threshold": label_threshold}
    changes |= {"accept": accept, "source_column": SOURCE if sources is not None else source_column}
    changes |= {"min_accuracy": min_accuracy}
    if labels is not None and "stop_near_chance" not in given:
        changes["stop_near_chance"] = False
    options = options.changed({key: value for key, value in changes.items() if value is not None})
    options.check_paper({"ood_images": ood_images})
    compute = _compute(device, batch_size, accelerate, cluster, cache, output_kind)
    cases = options.tuning.cases
    own_cases = read_cases(Path(cases).expanduser()) if cases else None
    ood = open_ood_images(ood_images, ood_class_map) if ood_images else None
    loaded: list[Model] = []  # once, for all the labels

    def run(source: ImageSource) -> AuditResult:
        every = source.order and source.order.labels  # of multi-label images
        unnamed = labels is not None and class_names is None and not every
        label = source.class_names[1] if every else None
        earlier = baseline_for(baseline, label)
        training, shifted = (
            None if more is None else more_images(more, label, purpose)
            for more, purpose in zip((train_images, shifted_images), _PURPOSES, strict=True)
        )
        if is_made_here(model):
            task = Task(source, training, seed, device)
            classifier = model_of(model, source, unnamed, preprocessing, task)
            source = unfitted_half(source, seed) if is_probe(model) and training is None else source
        else:
            classifier = loaded[0] if loaded else model_of(model, source, unnamed, preprocessing)
            loaded.append(classifier)
            if every:
                classifier = one_label(classifier, source, class_map, options, compute, seed)
        extras = Extras(
            further={"shifted": shifted} if shifted else {},
            ood_images=ood,
            cases=own_cases,
            baseline=earlier,
            training=(training,) if training and not is_probe(model) else (),
        )
        mapping = None if every else class_map, predict_among
        outcome = run_audit(classifier, source, options, compute, seed, extras, *mapping)
        return AuditResult(**vars(by_number(outcome) if unnamed else outcome))

    with quietly(quiet):
        try:
            source = source_of(images, labels, class_names, groups, sources)
        except SeveralLabels as problem:
            names, opened = each_label(images, labels, class_names, groups, sources, problem)
        else:
            return run(source)
        return cast(AuditResult, LabelResults.of(names, lambda name: run(opened(name))))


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
            name: source_of(part, labels, class_names, groups) for name, part in images.items()
        }
    elif train_images is None:
        splits = {"": source_of(images, labels, class_names, groups)}
    else:
        splits = {"train": more_images(train_images, None, "train")}
        splits["test"] = source_of(images, labels, class_names, groups)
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
    source = source_of(images, labels, sources=sources)
    places = sources_of(source, SOURCE if sources is not None else source_column)
    if remedy is None and places is None:
        raise InputError("A refit needs a remedy, or sources to balance. Give either, or both.")
    compute = ComputeSettings(device=device, accelerate=False)
    model = model_of(model, source, labels is not None, preprocessing)
    binding = bind_model_to_images(model, source, class_map, "mapped", compute)
    check_every_output(model, binding.sample, source.class_names, only_these_classes)
    inputs = prepared(model, binding.read(source))
    fitted_on = inputs if places is None else balanced(inputs, list(places))
    fitted = refitted(model, binding, fitted_on, remedy, compute, seed)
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
