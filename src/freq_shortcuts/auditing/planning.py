"""The first steps of an audit: check the inputs, and choose and split the images."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.independence import IndependentImages, find_independent_images
from freq_shortcuts.auditing.near_chance import check_accuracy
from freq_shortcuts.auditing.outcome import CLEAN
from freq_shortcuts.auditing.settings import AuditSettings, Protocol
from freq_shortcuts.images.confounds import FILE_DIFFERENCES, file_differences, file_warnings
from freq_shortcuts.images.copies import units_of
from freq_shortcuts.images.files import ImageFiles, file_names, other_columns, sources_of
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.limits import check_result_size
from freq_shortcuts.images.mended_mark import is_mended
from freq_shortcuts.images.ordering import content_order, ordered_sample, renumbered
from freq_shortcuts.images.renditions import OodImages
from freq_shortcuts.images.sampling import halve_by_group, search_half, unsplit
from freq_shortcuts.models.binding import Binding, prepared, running
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.evaluator import ComputeSettings, Evaluator
from freq_shortcuts.models.loading.user_code import imported
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.paper.scores import chosen_method, default_budget
from freq_shortcuts.spectrum.grid import FrequencyGrid
from freq_shortcuts.utils.errors import AuditWarning, InputError, listing
from freq_shortcuts.utils.progress import progress, say
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.schemas import RECALL
from freq_shortcuts.utils.statistics import wilson_interval
from freq_shortcuts.utils.tables import to_nfc

_FEWEST_IMAGES, _MOST_IMAGES, _BUDGET_AN_IMAGE = 50, 200, 100
_SCALES = (0.1, 3.0)  # of larger files, the model sees next to nothing of a trace
_DARK = 0.07  # a little over the share of 16 bits that 12 fill
_MARKED = 0.02  # of a picture


@dataclass(frozen=True, eq=False)
class Plan(Record):
    """The clean `recall`, and what a result says `about` the images."""

    budget: int
    recall: pd.DataFrame
    about: dict[str, Any]
    scoring_flops: float  # about what the paper's scores will cost
    scale: float  # the size of the files, over what the model's resize makes of them
    rows: Tensor  # for each audited image, its place among those given
    files: list[str]  # for each audited image, its path, or else its number among those given
    columns: pd.DataFrame  # the other columns of the user's list
    file_differences: pd.DataFrame  # the traits in which a class's files stand out
    independent: IndependentImages


def images_a_class(budget: int) -> int:
    return min(max(budget // _BUDGET_AN_IMAGE, _FEWEST_IMAGES), _MOST_IMAGES)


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
    if settings.protocol == "held_out":
        _check_groups(images)
    if "hfss" in settings.search:
        settings.hfss.stages(grid)
    for finder in settings.finders:
        imported(finder)
    sources_of(images, settings.source_column)
    labels = images.order.labels if images.order else ()  # of multi-label images
    if unknown := set(map(to_nfc, settings.accept)) - {*images.class_names, *labels}:
        raise InputError(f"The images have no class {listing(sorted(unknown))}. Check accept.")


def check_shifted(source: ImageSource, audited: tuple[str, ...]) -> None:
    """Refuse a set with a class that is not among the `audited` ones. It may lack some."""
    if unknown := [c for c in source.class_names if c not in audited]:
        raise InputError(
            f"The shifted images have classes that the audited ones lack: {listing(unknown)}. "
            f"Name them as those are ({listing(audited, 3)})."
        )


def _check_settings(evaluator: Evaluator, images: ImageSource, audit: AuditSettings) -> None:
    """Refuse settings that these images or this model don't allow, before the long work."""
    check_auditable(images, evaluator.grid, audit)
    if audit.paper:
        chosen_method(evaluator, images, audit.method, 0)
    if "learned" in audit.search and not evaluator.has_gradients:
        raise InputError(
            "The search 'learned' needs gradients, which this model doesn't give. Pass a "
            "differentiable model, or set search=hfss."
        )


def plan_audit(
    classifier: Model,
    binding: Binding,
    images: ImageSource,
    ood_images: OodImages | None,
    audit: AuditSettings,
    compute: ComputeSettings,
    seed: int,
    training: Sequence[ImageSource] = (),
    shifted: ImageSource | None = None,
) -> tuple[Plan, ImageSet]:
    """Return the images to audit, and the model's accuracy on them, which must be above chance.

    Images that repeat those of the model's `training` are left out.
    """
    if shifted is not None:
        check_shifted(shifted, binding.class_names)
    if ood_images is not None:  # so that a faulty file stops the run now
        prepared(classifier, ood_images.matched(binding.class_names).files)
    with running(classifier, binding, compute, local=True) as runner:
        _check_settings(evaluator := runner.evaluator, images, audit)
        budget = audit.budget or default_budget(evaluator.flops)
        independent = find_independent_images(classifier, binding, images, shifted, training, seed)
        usable = independent.test.nonzero().flatten()
        most = audit.images_per_class or images_a_class(budget)
        rows = usable[_sample(images.subset(usable), most, seed)]
        audited = prepared(classifier, binding.read(images.subset(rows)))
        audited = audited.subset(order := content_order(audited))
        audited = replace(audited, groups=renumbered(audited.groups), columns=None)
        source = binding.read(images.subset(rows := rows[order]))
        groups, units = audited.groups, units_of(audited)
        traits = _file_differences(source)
        doubts = file_warnings(traits)
        doubts += [*_too_dark(audited), *binding.remarks, *_copies(groups, units)]
        for doubt in doubts:
            warnings.warn(doubt, AuditWarning, stacklevel=2)
        named = isinstance(classifier, Classifier) and classifier.output_names
        _tell_outputs(evaluator, binding, bool(named or audited.normalised))
        logits = _logits(evaluator, audited)
        right = torch.bincount(audited.labels, (margins(logits, audited.labels) > 0).double())
        answered = replace(audited, groups=units, logits=logits)
        recall = RECALL.of(recall_rows(CLEAN, answered, right.long().tolist()))
        accuracy = float(recall["recall"].mean())
        say(f"Clean accuracy: {accuracy:.3f} on {len(audited):,} images of {len(recall)} classes.")
        fell = check_accuracy(
            accuracy, evaluator, answered, audit.stop_near_chance, is_mended(images)
        )
    about = {
        "image_shape": list(audited.shape),
        "images": len(audited),
        "accuracy": accuracy,
        "warnings": doubts,
        "skipped": dict(getattr(images, "skipped", ())),
        "grouped": audited.groups is not None,
        "budget": budget,
        "fell_when_mended": fell,
        "data_fingerprint": audited.fingerprint(),
    }
    sweep = len(audited) / 2 * evaluator.grid.count
    scoring = float(min(sweep, budget * len(recall)) * evaluator.flops)
    plan = Plan(
        budget=budget,
        recall=recall,
        about=about,
        scoring_flops=scoring,
        scale=_scale(classifier, source),
        rows=rows,
        files=file_names(images, rows),
        columns=other_columns(source),
        file_differences=traits,
        independent=independent,
    )
    return plan, answered


def _file_differences(source: ImageSource) -> pd.DataFrame:
    if not isinstance(source, ImageFiles):
        return pd.DataFrame(columns=FILE_DIFFERENCES, dtype=str)
    return file_differences(source)


def _sample(images: ImageSource, most: int, seed: int) -> Tensor:
    if torch.bincount(images.labels).max() > most:
        say(f"Using {most} images a class; images_per_class changes that.")
    return ordered_sample(images, most, seed)


def _scale(classifier: Model, source: ImageSource) -> float:
    if not (isinstance(source, ImageFiles | IndexedImages) and isinstance(classifier, Classifier)):
        return 1.0
    steps = classifier.preprocessing
    resized = int(min(steps.shape[1:]) / getattr(steps, "crop", 1) + 1e-6)
    return min(max(source.usual_side() / resized, _SCALES[0]), _SCALES[1])


def _copies(groups: Tensor | None, units: Tensor | None) -> list[str]:
    """A few are common, and are taken care of without a word."""
    if units is None or (after := len(units.unique())) > 0.9 * (
        before := len(units if groups is None else groups.unique())
    ):
        return []
    return [
        f"Many images are copies of one picture, or frames of one scene, so the {before} "
        f"{'images' if groups is None else 'groups'} count as {after}. Give more different ones."
    ]


def _tell_outputs(evaluator: Evaluator, binding: Binding, evident: bool) -> None:
    if evaluator.runnable.single:
        kind = "logit" if evaluator.runnable.kind == "logits" else "probability"
        say(f"The model's one output is taken as the {kind} of output 1.")
    in_order = binding.outputs == list(range(evaluator.output_count))
    if not (in_order and evident):
        pairs = zip(binding.display_names, binding.outputs, strict=True)
        among = "all" if binding.among_all or in_order else f"these {len(binding.outputs)} of the"
        say(
            f"Classes and their outputs: {listing((f'{n} = {o}' for n, o in pairs), 10)}. "
            f"Predictions are taken among {among} {evaluator.output_count:,} outputs."
        )


def _too_dark(images: ImageSet) -> list[str]:
    """A few white pixels, as of a marker, don't count."""
    shares = ((images.denormalise(b) > _DARK).float().mean((1, 2, 3)) for b in images.batches())
    if images.normalised or torch.cat(list(shares)).median() > _MARKED:
        return []
    return [
        "Most images are nearly black: 16-bit files are divided by 65,535. If the model was "
        "trained on 12 bits divided by 4,095, set preprocessing.white=4095 (--white)."
    ]


def split_images(
    audited_images: ImageSet, protocol: Protocol, seed: int
) -> tuple[ImageSet, ImageSet]:
    """Edits and masks are fitted on the first part, and rated on the second."""
    if protocol == "same":
        return audited_images, audited_images
    searched = search_half(audited_images.labels, audited_images.groups, seed)
    return audited_images.subset(searched), audited_images.subset(~searched)


def _check_groups(images: ImageSource) -> None:
    if images.groups is None:
        return
    whole = unsplit(images.labels, halve_by_group(images.labels, images.groups, "split", 0))
    if names := [name for name, flag in zip(images.class_names, whole, strict=True) if flag]:
        raise InputError(
            f"These classes have too few groups to be split between the search and the rating: "
            f"{listing(names)}. Add images of other groups, or leave the groups out."
        )


def _logits(evaluator: Evaluator, images: ImageSet) -> Tensor:
    parts = []
    with progress("Checking the accuracy", len(images)) as advance:
        for batch in images.batches():
            parts.append(evaluator.logits(len(batch), batch.__getitem__, failures=True).float())
            advance(len(batch))
            if parts[-1].isnan().any():
                raise InputError("The model returns NaN for some of the images. Check its weights.")
    return torch.cat(parts)


def recall_rows(name: str, images: ImageSet, hits: list[int]) -> list[dict[str, Any]]:
    counts = units = torch.bincount(images.labels, minlength=len(hits)).tolist()
    if images.groups is not None:
        pairs = torch.stack([images.labels, images.groups]).unique(dim=1)
        units = torch.bincount(pairs[0], minlength=len(hits)).tolist()
    return [
        {"images": name, "class": images.class_names[label], "label": label}
        | {"recall": right / count, "n_images": count, "n_units": units[label]}
        | dict(
            zip(
                ("low", "high"),
                wilson_interval(right * units[label] / count, units[label]),
                strict=True,
            )
        )
        for label, (right, count) in enumerate(zip(hits, counts, strict=True))
        if count
    ]
