"""Training a model again, with a remedy."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.joining import joined
from freq_shortcuts.images.ordering import image_keys
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.models.acceleration import runnable
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.loading.programs import Program
from freq_shortcuts.models.outputs import as_logits, output_matrix, two_logits
from freq_shortcuts.training.balancing import balanced, crossed, named_sources
from freq_shortcuts.training.loop import fine_tune, train
from freq_shortcuts.training.mitigation_settings import MitigationSettings
from freq_shortcuts.training.refitting import refitted
from freq_shortcuts.training.remedies import Remedy
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.progress import say

_MOST_CLASSES_NAMED = 3  # in a message


def check_trainable(classifier: Classifier) -> None:
    """Refuse a model that is an exported program, or that has no parameters."""
    if isinstance(classifier.module, Program) or not list(classifier.module.parameters()):
        raise InputError(
            f"{classifier.name} can be run but not trained. Give its architecture as the model, "
            "and its weights in weights; or use fs.remedy_for in your own training loop."
        )


@torch.no_grad()
def check_every_output(
    model: Model, sample: Tensor, classes: Sequence[str], only_these_classes: bool
) -> None:
    """Refuse to train a model that has more outputs than the images have classes.

    Training on some of a model's classes spoils the rest, and no audit of those would show it.
    Published weights are let through: they are a starting point for other classes, and nobody's
    own work.

    Args:
        model: the one to be trained.
        sample: a few of its inputs, on which its outputs are counted.
        classes: the names of the images' classes.
        only_these_classes: whether the user has said that the other outputs are never used.
    """
    outputs = runnable(model, sample, "auto")(sample).shape[1]
    if outputs <= len(classes):
        return
    if not (only_these_classes or getattr(model, "published", False)):
        raise InputError(
            f"The model has {outputs} outputs, and the images only {len(classes)} classes, so "
            "training would spoil the others. Give images of every class, without `classes`, and "
            "name those to treat in mitigation.classes. If the model is only ever used for "
            f"{listing(classes, _MOST_CLASSES_NAMED)}, set only_these_classes "
            "(--only-these-classes)."
        )
    say(f"The new model will serve only these {len(classes)} of its {outputs} classes.")


class _AsAudited(nn.Module):
    """This wraps a model so that its logit number c is that of class c, as in its audit."""

    def __init__(self, module: nn.Module, evaluator: Evaluator) -> None:
        super().__init__()
        self.module = module
        self.columns = evaluator.columns
        self.single = evaluator.runnable.single
        self.kind = evaluator.runnable.kind

    def forward(self, images: Tensor) -> Tensor:
        """Return `[N, K]`: a logit for each class, whatever kind of outputs the model has."""
        outputs = output_matrix(self.module(images), len(images)).float()
        logits = as_logits(outputs, self.kind)
        if self.single:
            logits = two_logits(logits)
        return logits[:, self.columns]


@dataclass(frozen=True, eq=False)
class Treatment:
    """This is what a model is trained again on.

    Attributes:
        images: the study's images, whose parts `train` and `lent` are trained on.
        remedy: the transform that edits them, if any.
        source_column: by which a class's sources are balanced, where it has several.
        is_model_labelled: whether a reference model has given some of the labels.
    """

    images: ImageSets
    remedy: Remedy | None
    source_column: str | None
    is_model_labelled: bool = False


def train_with_remedy(
    model: BoundModel,
    treatment: Treatment,
    checkpoint: Path | None,
    settings: MitigationSettings,
    training: TrainingSettings,
    seed: int,
) -> Classifier:
    """Return a new model from the start, or a copy that is fine-tuned or has a new last layer.

    Args:
        model: the audited one, which is left as it is.
        treatment: the images to train on, and any remedy.
        checkpoint: where a run keeps its state, so that it can be resumed.
        settings: their `mode` chooses among the three, and they say how to fine-tune.
        training: how to train from the start.
        seed: of every random choice.
    """
    trained = _trained(model, treatment, checkpoint, settings, training, seed)
    lent = treatment.images.get("lent")
    keys = image_keys(lent).tolist() if lent else []
    return replace(
        trained,
        model_labelled=trained.model_labelled or treatment.is_model_labelled,
        adapted_on=(*trained.adapted_on, *keys),
    )


def _trained(
    model: BoundModel,
    treatment: Treatment,
    checkpoint: Path | None,
    settings: MitigationSettings,
    training: TrainingSettings,
    seed: int,
) -> Classifier:
    classifier = model.classifier
    assert isinstance(classifier, Classifier)
    images, method = _training_images(model, treatment)
    if settings.mode == "refit":
        say(f"Fitting the last layer anew, with {method}.")
        fitted = refitted(model, images, treatment.remedy, seed)
        assert isinstance(fitted, Classifier)
        return replace(fitted, name=f"{classifier.name}, refitted with {method}")
    if settings.mode == "fine_tune":
        say(f"Fine-tuning on {len(images.labels):,} images, with {method}.")
        tuned = _fine_tuned(model, images, treatment.remedy, checkpoint, settings, seed)
        return replace(tuned, name=f"{classifier.name}, fine-tuned with {method}")
    say(f"Training again from the start, with {method}.")
    retrained = train(
        images,
        training.changed({"dynamics.iterations": 0}),
        stylised_images=treatment.images.get("stylised"),
        remedy=treatment.remedy,
        seed=seed,
        device=model.compute.device,
        checkpoint=checkpoint,
    )
    return replace(retrained, name=f"{retrained.name}, retrained with {method}")


def _fine_tuned(
    model: BoundModel,
    images: ImageSource,
    remedy: Remedy | None,
    checkpoint: Path | None,
    settings: MitigationSettings,
    seed: int,
) -> Classifier:
    """Return a copy of the model with all its weights fine-tuned on `images` after any `remedy`.

    It is in float32 and on the CPU, and its `records` are the history of the fine-tuning.
    """
    classifier = model.classifier
    assert isinstance(classifier, Classifier)
    module = copy.deepcopy(classifier.module).float().requires_grad_()
    with model.running(local=True) as runner:
        as_audited = _AsAudited(module, runner.evaluator)
        starting_point = fingerprint(runner.evaluator.fingerprint)
    history = fine_tune(
        as_audited,
        model.read(images),
        classifier.preprocessing,
        settings.fine_tuning,
        remedy=remedy,
        seed=seed,
        device=model.compute.device,
        checkpoint=checkpoint,
        start=starting_point,
    )
    return replace(classifier, module=module.cpu().eval(), records=history)


def _training_images(model: BoundModel, treatment: Treatment) -> tuple[ImageSource, str]:
    """Return the images to train on, and the method of the treatment in words.

    If a class has images from several sources, they are repeated so that its sources are balanced.
    """
    column = treatment.source_column
    methods = [treatment.remedy.in_words()] if treatment.remedy else []
    parts = treatment.images.some("train", "lent")
    has_second_source = "lent" in parts or crossed(parts["train"], column).any()
    if not has_second_source:
        return parts["train"], " and ".join(methods)
    sources = []
    for part, images in parts.items():
        sources += named_sources(images, column, otherwise=part)
    together = joined([model.prepare(images) for images in parts.values()])
    added = (
        "model-labelled deployment images" if treatment.is_model_labelled else "balanced sources"
    )
    return balanced(together, sources), " and ".join([added, *methods])
