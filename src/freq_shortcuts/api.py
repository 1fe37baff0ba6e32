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
from freq_shortcuts.auditing.shifted.result import Shift
from freq_shortcuts.auditing.side_by_side import study_names
from freq_shortcuts.auditing.verdicts.cases import read_cases
from freq_shortcuts.auditing.verdicts.judging import judge
from freq_shortcuts.edits.cues import Candidate, Control, Cue
from freq_shortcuts.images import sources as locations
from freq_shortcuts.images.files import sources_of
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.multi_label import MultiLabelImages
from freq_shortcuts.images.options import ImageOptions, ShiftedOptions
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
from freq_shortcuts.models.reference import REFERENCE_SIZE, ReferenceChoice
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
    """Return float `[K, H, W]`: the accumulative difference of class-wise average spectra (ADCS).

    At each frequency, a class's value is the number of classes that are weaker there, less the
    number that are stronger. The maps are centred, and no model is needed.

    Args:
        images: a float tensor `[N, C, H, W]`, or labelled images in any form that `audit` takes.
        labels: for a tensor, integers 0 … K - 1.
        preprocessing: for pictures, keys such as `size`. Pictures of one size need none.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> fs.adcs(images, labels)[:, 4, 4].tolist()  # class 1 is brighter, so it leads at DC
        [-1.0, 1.0]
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
    """Return, for each class and frequency, the rise in the class's loss when that is removed.

    All the images are used, and not a sample as in an audit.

    Args:
        model: a callable from float `[N, C, H, W]` to logits, or a name or path.
        images: the float tensor that the model takes, or labelled images in any form that `audit`
            takes.
        labels: for a tensor, integers 0 … K - 1.
        method: how the scores are found: `auto`, `exact`, `gradient`, `screened` or `bisected`.
        preprocessing: for pictures, keys such as `size`, `mean` and `std`, or `transform`.
        class_map: each class's output, as a sequence, a mapping or a file, where the two differ.
        predict_among: `mapped` takes the prediction among the classes' outputs, `all` among all.
        budget: evaluations a class. By default it follows from the model's cost.
        check_frequencies: estimate the error of approximate scores from this many exact ones.
        device: `auto`, or the name of a torch device.
        batch_size: images in a batch. By default it follows from their size and the device.
        accelerate: use the speed-ups that leave the model's answers the same.
        cluster: a number of local workers, or the address of a Dask scheduler.
        cache: a folder for partial results, which a killed run resumes from.
        output_kind: `logits`, `probabilities` or `sigmoids`. By default the outputs tell.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> def model(x):
        ...     return x.mean((1, 2, 3))[:, None] - 1
        >>> scores = fs.frequency_scores(model, images, labels, method="exact")
        >>> scores.values.shape
        torch.Size([2, 8, 8])
    """
    settings = AuditSettings.parse(
        {"method": method, "budget": budget, "check_frequencies": check_frequencies}
    )
    compute = _compute_settings(device, batch_size, accelerate, cluster, cache, output_kind)
    source = GivenImages(images, labels).open()
    model = model_of(model, source, unnamed=labels is not None, preprocessing=preprocessing)
    bound = bind_model_to_images(model, source, class_map, predict_among, compute)
    inputs = bound.prepare(source)
    checked = check_frequencies or 0
    with bound.running() as runner, closing(runner):
        budget = budget or default_budget(runner.evaluator.flops)
        return score_frequencies(
            runner, inputs, method, budget, settings.tops, seed=0, checked=checked
        )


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
    reference_model: Model | Location | None = None,
    reference_size: int = REFERENCE_SIZE,
    shift_column: str | None = None,
    quiet: bool = False,
) -> AuditResult:
    """Return each class's verdict: whether the model has a frequency shortcut for it, and which.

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
        shifted_images: images from where the model will run, in any form that `images` takes. All,
            some or none may have labels. The result's `shift` says whether the model works there.
        ood_images: a folder of out-of-distribution images to rate the DFMs on.
        ood_class_map: its class for each audited class: a dict, a CSV file or `imagenet_sct`.
        seed: of the sample, and of every other random choice.
        device: `auto`, or the name of a torch device.
        batch_size: images in a batch. By default it follows from their size and the device.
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
        min_accuracy: the accuracy below which the gate fails.
        reference_model: gives the features by which shifted images without labels are judged. By
            default it is DINOv2, which is downloaded once.
        reference_size: the side of the reference model's inputs, in pixels.
        shift_column: the column of the shifted images' list that gives their site or period.
        quiet: print no progress and no messages.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> def model(x):
        ...     return x.mean((1, 2, 3))[:, None] - 1
        >>> names = ["dark", "light"]
        >>> result = fs.audit(model, images, labels, class_names=names, paper=False, quiet=True)
        >>> result.verdicts[["class", "verdict", "reason"]]
           class       verdict      reason
        0   dark  inconclusive  few_images
        1  light  inconclusive  few_images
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
        "shift_column": shift_column,
        "source_column": SOURCE if sources is not None else source_column,
    }
    options = _audit_settings(settings, arguments, is_tensor=labels is not None)
    options.check_paper({"ood_images": ood_images})
    compute = _compute_settings(device, batch_size, accelerate, cluster, cache, output_kind)
    cases_file = options.tuning.cases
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
        reference=ReferenceChoice(reference_model, reference_size),
        cases=read_cases(Path(cases_file).expanduser()) if cases_file else None,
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
    """Return whether the classes can be told apart by how their pictures were made.

    It needs no model. Every split of a folder or a list is inspected, and so are any
    `train_images`.

    Args:
        images: a float tensor `[N, C, H, W]`, labelled images in any form that `audit` takes, or a
            mapping from the names of splits to such images.
        labels: for a tensor, integers 0 … K - 1.
        class_names: for a tensor, a name for each label.
        groups: for a tensor, each image's patient, video or the like. A group counts once.
        train_images: a training split, in any form but a tensor. `images` are then the test split.
        seed: of the sample, and of every other random choice.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> fs.inspect(images, labels)  # the images are too few for a verdict
        Inspection(2 inconclusive)
    """

    def opened(split: Images) -> ImageSource:
        return GivenImages(split, labels, class_names, groups).open()

    has_only_images = all(given is None for given in (labels, groups, class_names, train_images))
    if isinstance(images, str | os.PathLike) and has_only_images:
        splits = locations.every_split(images, ImageOptions())
    elif train_images is not None:
        splits = {"train": more_images(train_images, None, "train"), "test": opened(images)}
    elif isinstance(images, Mapping):
        splits = {name: opened(split) for name, split in images.items()}
    else:
        splits = {"": opened(images)}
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
    """Return a copy of `model` whose last layer is fitted anew, with a remedy or balanced sources.

    Args:
        model: a module whose outputs come from one last linear layer, or its name or path.
        images: training images, as a float tensor or in any other form that `audit` takes.
        labels: for a tensor, integers 0 … K - 1.
        remedy: edits the images while the layer is fitted. `remedy_for` makes one from an audit.
        sources: for a tensor or a dataset, where each image came from. Each class's are balanced.
        source_column: for a list or DICOM files, the column that says so.
        class_map: each class's output, as a sequence, a mapping or a file, where the two differ.
        preprocessing: for pictures, keys such as `size`, `mean` and `std`, or `transform`.
        seed: of the sample, and of the remedy's random changes.
        device: `auto`, or the name of a torch device.
        only_these_classes: the model will serve only the images' classes. Without this, a model
            that has outputs for other classes too is refused.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(6)
        >>> images = torch.rand(12, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 2))
        >>> fitted = fs.refit(model, images, labels, sources=["north"] * 6 + ["south"] * 6)
        >>> torch.equal(fitted(images).argmax(1), labels)
        True
    """
    source = GivenImages(images, labels, sources=sources).open()
    sites = sources_of(source, SOURCE if sources is not None else source_column)
    if remedy is None and sites is None:
        raise InputError("A refit needs a remedy, or sources to balance. Give either, or both.")
    compute = ComputeSettings(device=device, accelerate=False)
    model = model_of(model, source, unnamed=labels is not None, preprocessing=preprocessing)
    bound = bind_model_to_images(model, source, class_map, "mapped", compute)
    check_every_output(model, bound.binding.sample, source.class_names, only_these_classes)
    inputs = bound.prepare(source)
    fitted_on = inputs if sites is None else balanced(inputs, list(sites))
    fitted = refitted(bound, fitted_on, remedy, seed)
    remember_training(fitted, KnownImages.of(source, inputs))
    return fitted


def load(folder: Location) -> AuditResult:
    """Return a result that `AuditResult.save` or a pipeline wrote.

    Args:
        folder: the result's folder. An earlier release may have written it.

    Examples:
        >>> import tempfile
        >>> from pathlib import Path
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> def model(x):
        ...     return x.mean((1, 2, 3))[:, None] - 1
        >>> result = fs.audit(model, images, labels, paper=False, quiet=True)
        >>> with tempfile.TemporaryDirectory() as temporary:
        ...     folder = Path(temporary, "audit")
        ...     result.store(folder)  # as `save`, but without the report
        ...     loaded = fs.load(folder)
        >>> loaded.about["accuracy"]
        1.0
    """
    return AuditResult.load(folder)


def compare(
    studies: Mapping[str, AuditResult | Location] | Sequence[Location],
) -> Comparison:
    """Return two or more results side by side, with whether the last has fixed the first.

    Args:
        studies: a list of the results' folders, or a mapping from names to folders or results.
            The first is the baseline.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> def model(x):
        ...     return x.mean((1, 2, 3))[:, None] - 1
        >>> result = fs.audit(model, images, labels, paper=False, quiet=True)
        >>> fs.compare({"before": result, "after": result}).verdicts["study"].tolist()
        ['before', 'before', 'after', 'after']
    """
    if isinstance(studies, str) or not isinstance(studies, Mapping):
        if isinstance(studies, str) or any(isinstance(study, AuditResult) for study in studies):
            raise InputError("Pass a list of folders, or {'before': result, 'after': other}.")
        folders = [str(folder) for folder in studies]
        studies = dict(zip(study_names(folders), folders, strict=True))
    results = {
        str(name): study if isinstance(study, AuditResult) else load(study)
        for name, study in studies.items()
    }
    return Comparison.of(results)


def load_model(spec: Location, **options: Any) -> Classifier:
    """Return the model that a name or a path stands for, with its preprocessing.

    Args:
        spec: as in docs/inputs.md, such as `timm:NAME`, `FILE.py:FUNCTION` or a model's file.
        **options: `weights`, `weights_key`, `outputs`, `allow_pickle`, `prompt` and
            `preprocessing`, which docs/inputs.md describes. A probe is fitted on the option
            `images`, and a zero-shot model takes their classes.

    Examples:
        >>> import tempfile
        >>> from pathlib import Path
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> code = "from torch.nn import *; build = lambda: Sequential(Flatten(), Linear(192, 2))"
        >>> steps = {"size": 8, "mean": 0.5, "std": 0.5}
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     file = Path(folder, "tiny_net.py")
        ...     _ = file.write_text(code)
        ...     model = fs.load_model(f"{file}:build", preprocessing=steps)
        >>> model(torch.rand(4, 3, 8, 8)).shape
        torch.Size([4, 2])
    """
    task = None
    images = options.pop("images", None)
    if images is not None:
        source = more_images(images, None, "train" if is_probe(spec) else "test")
        no_images = source.subset(torch.arange(0))  # none is audited, but this has the classes
        task = Task(no_images, source)
    return open_model(spec, ModelOptions.parse(_paths_as_text(options)), task=task)


def open_images(source: Location | Dataset[Any] | Iterable[Any], **options: Any) -> ImageSource:
    """Return images for `audit` or `inspect`, read with options that those don't take.

    Args:
        source: the path of a folder, a list or an `.npz` file, or any dataset or loader.
        **options: `classes`, `split`, `group_column`, `path_column`, `label_column`, `label`,
            `image_root`, `class_folders`, `download` and `skip_unreadable`, which docs/inputs.md
            describes. With `unlabelled=True`, images that have no label are kept, as
            `shifted_images` needs, and a subfolder is a class only if `classes` names it.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> dataset = torch.utils.data.TensorDataset(torch.rand(6, 1, 8, 8), torch.arange(6) % 3)
        >>> images = fs.open_images(dataset, classes=["0", "2"])
        >>> images.class_names, len(images.labels)
        (('0', '2'), 4)
    """
    unlabelled = options.pop("unlabelled", False)
    image_options = ImageOptions.parse(_paths_as_text(options))
    if unlabelled:
        audited = image_options.class_names() or ()
        image_options = ShiftedOptions.of(image_options.changed({"classes": None}), audited)
    if isinstance(source, str | os.PathLike):
        return locations.open_images(source, image_options)
    return dataset_images(source, image_options)


def _compute_settings(
    device: str,
    batch_size: int | None,
    accelerate: bool,
    cluster: int | str | None,
    cache: Location | None,
    output_kind: Kind | None,
) -> ComputeSettings:
    """Return these arguments of `audit` as settings, and refuse a `cache` that can't be used."""
    values = _paths_as_text(
        {
            "device": device,
            "batch_size": batch_size,
            "accelerate": accelerate,
            "cluster": cluster,
            "cache": cache,
            "output_kind": output_kind,
        }
    )
    if values["cache"] is not None:
        check_folder(Path(values["cache"]).expanduser(), "the cache")
    return ComputeSettings.parse(values)


def _paths_as_text(options: dict[str, Any]) -> dict[str, Any]:
    """Return the `options`, with each path as a string."""
    return {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
    }
