"""Training a model again, with a remedy."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.joining import joined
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


def check_trainable(classifier: Classifier) -> None:
    if isinstance(classifier.module, Program) or not list(classifier.module.parameters()):
        raise InputError(
            f"{classifier.name} can be run but not trained. Give its architecture as the model, "
            "and its weights in weights; or use fs.remedy_for in your own training loop."
        )


@torch.no_grad()
def check_every_output(
    model: Model, sample: Tensor, classes: Sequence[str], only_these_classes: bool
) -> None:
    """Training on some of a model's classes spoils the rest, and no audit of those would show it.

    Published weights are a starting point for other classes, and nobody's own work.
    """
    if (outputs := runnable(model, sample, "auto")(sample).shape[1]) <= len(classes):
        return
    if not (only_these_classes or getattr(model, "published", False)):
        raise InputError(
            f"The model has {outputs} outputs, and the images only {len(classes)} classes, so "
            "training would spoil the others. Give images of every class, without `classes`, and "
            "name those to treat in mitigation.classes. If the model is only ever used for "
            f"{listing(classes, 3)}, set only_these_classes (--only-these-classes)."
        )
    say(f"The new model will serve only these {len(classes)} of its {outputs} classes.")


class _AsAudited(nn.Module):
    """A model whose logit number c is that of class c, as in its audit."""

    def __init__(self, module: nn.Module, evaluator: Evaluator) -> None:
        super().__init__()
        self.module, self.columns = module, evaluator.columns
        self.single, self.kind = evaluator.runnable.single, evaluator.runnable.kind

    def forward(self, images: Tensor) -> Tensor:
        logits = as_logits(output_matrix(self.module(images), len(images)).float(), self.kind)
        return (two_logits(logits) if self.single else logits)[:, self.columns]


@dataclass(frozen=True, eq=False)
class Treatment:
    """What a model is trained again on.

    Attributes:
        images: the study's images, whose parts `train` and `lent` are trained on.
        remedy: the transform that edits them, if any.
        source_column: by which a class's sources are balanced, where it has several.
    """

    images: ImageSets
    remedy: Remedy | None
    source_column: str | None


def train_with_remedy(
    model: BoundModel,
    treatment: Treatment,
    checkpoint: Path | None,
    settings: MitigationSettings,
    training: TrainingSettings,
    seed: int,
) -> Classifier:
    """Return a new model from the start, or a copy that is fine-tuned or has a new last layer."""
    classifier = model.classifier
    assert isinstance(classifier, Classifier)
    remedy = treatment.remedy
    images, method = _training_images(model, treatment)
    if settings.mode == "refit":
        say(f"Fitting the last layer anew, with {method}.")
        fitted = refitted(model, images, remedy, seed)
        assert isinstance(fitted, Classifier)
        return replace(fitted, name=f"{classifier.name}, refitted with {method}")
    options: dict[str, Any] = {
        "remedy": remedy,
        "seed": seed,
        "device": model.compute.device,
        "checkpoint": checkpoint,
    }
    if settings.mode != "fine_tune":
        say(f"Training again from the start, with {method}.")
        training = training.changed({"dynamics.iterations": 0})
        new = train(images, training, stylised_images=treatment.images.get("stylised"), **options)
        return replace(new, name=f"{new.name}, retrained with {method}")
    say(f"Fine-tuning on {len(images.labels):,} images, with {method}.")
    module = copy.deepcopy(classifier.module).float().requires_grad_()
    with model.running(local=True) as runner:
        as_audited = _AsAudited(module, runner.evaluator)
        options["start"] = fingerprint(runner.evaluator.fingerprint)
    history = fine_tune(
        as_audited, model.read(images), classifier.preprocessing, settings.fine_tuning, **options
    )
    name = f"{classifier.name}, fine-tuned with {method}"
    return replace(classifier, module=module.cpu().eval(), name=name, records=history)


def _training_images(model: BoundModel, treatment: Treatment) -> tuple[ImageSource, str]:
    """Return the images to train on, and the method of the treatment in words."""
    column = treatment.source_column
    methods = [str(treatment.remedy)] if treatment.remedy else []
    parts = treatment.images.some("train", "lent")
    if "lent" not in parts and not crossed(parts["train"], column).any():
        return parts["train"], " and ".join(methods)
    sources = [
        name for part, images in parts.items() for name in named_sources(images, column, part)
    ]
    together = joined([model.prepare(images) for images in parts.values()])
    return balanced(together, sources), " and ".join(["balanced sources", *methods])
