"""The first step of an audit: check the inputs, choose the images, and run the model on them."""

import warnings
from dataclasses import replace

import torch
from torch import Tensor

from freq_shortcuts.auditing.checks import check_auditable, check_searches
from freq_shortcuts.auditing.independence import find_independent_images
from freq_shortcuts.auditing.near_chance import check_accuracy
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.shifted.checks import check_shifted
from freq_shortcuts.images.confounds import file_warnings
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.mended_mark import is_mended
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.renditions import OodImages
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.paper.scores import default_budget
from freq_shortcuts.utils.errors import AuditWarning, InputError, listing
from freq_shortcuts.utils.progress import progress, say

# A cheaper model has a larger budget of evaluations, and is audited on more images of a class.
_EVALUATIONS_AN_IMAGE = 100
_FEWEST_IMAGES = 50
_MOST_IMAGES = 200
_SMALLEST_SCALE = 0.1
_LARGEST_SCALE = 3.0  # of larger files, the model sees next to nothing of a trace
_DARK = 0.07  # a little over the share of 16 bits that 12 fill
_MARKED = 0.02  # the share of a picture that a white marker may cover
_FEW_COPIES = 0.9  # the share of the groups that remain distinct where copies are no concern


def sample_images(
    model: BoundModel,
    images: ImageSets,
    ood_images: OodImages | None,
    settings: AuditSettings,
    seed: int,
) -> AuditSample:
    """Return the images to audit, with the model's logits. Its accuracy must be above chance.

    Test images that repeat those of the model's training are left out.
    """
    test = images["test"]
    shifted = images.get("shifted")
    if shifted is not None:
        check_shifted(shifted, test, settings)
    if ood_images is not None:  # so that a faulty file stops the run now
        model.prepare(ood_images.matched(model.class_names).files)
    with model.running(local=True) as runner:
        evaluator = runner.evaluator
        check_auditable(test, evaluator.grid, settings)
        check_searches(evaluator, test, settings)
        independent = find_independent_images(model, images, settings.shifted_sample, seed)
        per_class = images_per_class(evaluator, settings)
        if torch.bincount(test.labels[independent.test]).max() > per_class:
            say(f"Using {per_class} images a class; images_per_class changes that.")
        sample = AuditSample.draw(test, model.prepare, per_class, seed, independent.test)
        doubts = _warn_of_doubts(sample, model)
        _say_outputs(evaluator, model, sample.images)
        answered = replace(sample.images, logits=_logits(evaluator, sample.images))
        sample = replace(sample, images=answered)
        accuracy = float(sample.recall["recall"].mean())
        classes = len(model.class_names)
        say(
            f"Balanced test accuracy: {accuracy:.3f} on {len(answered):,} images of {classes} "
            "classes."
        )
        # A retrained model that has fallen to chance is worse, and no setting is at fault.
        stops = settings.stop_near_chance and not images.retest
        fell = check_accuracy(accuracy, evaluator, answered, stops, is_mended(test))
    return replace(
        sample,
        protocol=settings.protocol,
        scale=_scale(model, test.subset(sample.rows)),
        independent=independent,
        warnings=doubts,
        fell_when_mended=fell,
        is_drawn="test" not in images.own,
    )


def budget_of(evaluator: Evaluator, settings: AuditSettings) -> int:
    """Return the evaluations that the paper's scores may take for each class."""
    return settings.budget or default_budget(evaluator.flops)


def images_per_class(evaluator: Evaluator, settings: AuditSettings) -> int:
    """Return the most images of a class that are audited."""
    affordable = budget_of(evaluator, settings) // _EVALUATIONS_AN_IMAGE
    return settings.images_per_class or min(max(affordable, _FEWEST_IMAGES), _MOST_IMAGES)


def _scale(model: BoundModel, source: ImageSource) -> float:
    """Return the size of the files over the size that the model's preprocessing resizes them to."""
    classifier = model.classifier
    if not (isinstance(source, ImageFiles | IndexedImages) and isinstance(classifier, Classifier)):
        return 1.0
    steps = classifier.preprocessing
    side_before_crop = int(min(steps.shape[1:]) / getattr(steps, "crop", 1) + 1e-6)
    return min(max(source.usual_side() / side_before_crop, _SMALLEST_SCALE), _LARGEST_SCALE)


def _warn_of_doubts(sample: AuditSample, model: BoundModel) -> list[str]:
    """Warn of whatever in the images may mislead, and return the warnings."""
    doubts = [
        *file_warnings(sample.file_differences),
        *_darkness_warning(sample.images),
        *model.binding.remarks,
        *_copies_warning(sample),
    ]
    for doubt in doubts:
        warnings.warn(doubt, AuditWarning, stacklevel=3)
    return doubts


def _copies_warning(sample: AuditSample) -> list[str]:
    """Return a warning if many images are copies. A few are common, and are simply grouped."""
    if sample.images.groups is None:
        return []
    groups = sample.given_groups
    given = len(sample.images) if groups is None else len(groups.unique())
    distinct = len(sample.images.groups.unique())
    if distinct > _FEW_COPIES * given:
        return []
    units = "images" if groups is None else "groups"
    return [
        f"Many images are copies of one picture, or frames of one scene, so the {given} "
        f"{units} count as {distinct}. Give more different ones."
    ]


def _darkness_warning(images: ImageSet) -> list[str]:
    """Return a warning if most images are nearly black, as 12-bit scans are when read as 16."""
    if images.normalised:
        return []
    bright_shares = [
        (images.denormalise(batch) > _DARK).float().mean((1, 2, 3)) for batch in images.batches()
    ]
    if torch.cat(bright_shares).median() > _MARKED:
        return []
    return [
        "Most images are nearly black: 16-bit files are divided by 65,535. If the model was "
        "trained on 12 bits divided by 4,095, set preprocessing.white=4095 (--white)."
    ]


def _say_outputs(evaluator: Evaluator, model: BoundModel, images: ImageSet) -> None:
    """Tell the user which output each class has, unless that is evident."""
    if evaluator.runnable.single:
        kind = "logit" if evaluator.runnable.kind == "logits" else "probability"
        say(f"The model's one output is taken as the {kind} of output 1.")
    outputs = evaluator.outputs
    in_order = outputs == list(range(evaluator.output_count))
    has_names = isinstance(model.classifier, Classifier) and model.classifier.output_names
    if in_order and (has_names or images.normalised):
        return
    pairs = zip(model.binding.display_names, outputs, strict=True)
    mapping = listing((f"{name} = {output}" for name, output in pairs), 10)
    among = "all" if evaluator.among_all or in_order else f"these {len(outputs)} of the"
    say(
        f"Classes and their outputs: {mapping}. "
        f"Predictions are taken among {among} {evaluator.output_count:,} outputs."
    )


def _logits(evaluator: Evaluator, images: ImageSet) -> Tensor:
    """Return the model's logits for the unedited images, for which it must not fail."""
    parts = []
    with progress("Checking the accuracy", len(images)) as advance:
        for batch in images.batches():
            logits = evaluator.logits(len(batch), batch.__getitem__, failures=True).float()
            advance(len(batch))
            if logits.isnan().any():
                raise InputError("The model returns NaN for some of the images. Check its weights.")
            parts.append(logits)
    return torch.cat(parts)
