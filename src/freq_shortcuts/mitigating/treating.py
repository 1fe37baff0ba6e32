"""Training a model again, with a remedy."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch
from pydantic import Field, field_validator
from torch import Tensor, nn

from freq_shortcuts.auditing.subject import Subject
from freq_shortcuts.base.config import Settings, one_or_many
from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.fingerprints import fingerprint
from freq_shortcuts.base.progress import say
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.loading.programs import Program
from freq_shortcuts.mitigating.planning import RemedyName
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.outputs import output_matrix, two_logits
from freq_shortcuts.training.data import check_same_classes
from freq_shortcuts.training.loop import fine_tune, train
from freq_shortcuts.training.remedies import Remedy
from freq_shortcuts.training.settings import TrainingSettings

_FINE_TUNING = TrainingSettings(epochs=5, batch_size=32, learning_rate=0.01, schedule="cosine")


class MitigationSettings(Settings):
    """See docs/mitigation.md."""

    remedy: Literal["auto", RemedyName] = "auto"
    share: float | None = Field(default=None, gt=0, le=1)
    classes: tuple[str, ...] | None = None
    mode: Literal["auto", "retrain", "fine_tune"] = "auto"
    fine_tuning: TrainingSettings = _FINE_TUNING

    _one_or_many = field_validator("classes", mode="before")(one_or_many)

    @field_validator("fine_tuning", mode="before")
    @classmethod
    def _over_the_defaults(cls, changes: object) -> object:
        if isinstance(changes, dict):
            return _FINE_TUNING.model_dump() | changes
        return changes

    @property
    def remedy_name(self) -> RemedyName:
        if self.remedy != "auto":
            return self.remedy
        return "scatter" if self.mode == "fine_tune" else "erase"


def check_trainable(classifier: Classifier) -> None:
    if isinstance(classifier.module, Program) or not list(classifier.module.parameters()):
        raise InputError(
            f"{classifier.name} can be run but not trained. Give its architecture as the model, "
            "and its weights in weights; or use fs.remedy_for in your own training loop."
        )


class _AsAudited(nn.Module):
    """A model whose logit number c is that of class c, as in its audit."""

    def __init__(self, module: nn.Module, evaluator: Evaluator) -> None:
        super().__init__()
        self.module, self.columns = module, evaluator.columns.tolist()
        self.single, self.probabilities = evaluator.runnable.single, evaluator.probabilities

    def forward(self, images: Tensor) -> Tensor:
        values = output_matrix(self.module(images), len(images)).float()
        if self.single:
            values = two_logits(values, self.single)
        elif self.probabilities:
            values = values.clamp(min=torch.finfo(values.dtype).tiny).log()
        return values[:, self.columns]


def retrained(
    images: ImageSource,
    remedy: Remedy,
    settings: TrainingSettings,
    seed: int,
    device: str,
    checkpoint: Path | None,
    stylised: ImageSource | None = None,
) -> Classifier:
    say(f"Training again from the start, with {remedy}.")
    settings = settings.changed({"dynamics.iterations": 0})
    model = train(
        images,
        settings,
        seed=seed,
        device=device,
        stylised_images=stylised,
        checkpoint=checkpoint,
        remedy=remedy,
    )
    return replace(model, name=f"{model.name}, retrained with {remedy}")


def fine_tuned(
    subject: Subject,
    images: ImageSource,
    remedy: Remedy,
    settings: TrainingSettings,
    seed: int,
    checkpoint: Path | None,
) -> Classifier:
    """A copy of the subject's model. Every weight is trained, and its outputs stay as they are."""
    model = subject.model
    assert isinstance(model, Classifier)
    check_trainable(model)
    check_same_classes(images, subject.images, "test images")
    say(f"Fine-tuning on {len(images.labels):,} images, with {remedy}.")
    module = copy.deepcopy(model.module).float().requires_grad_()
    history = fine_tune(
        _AsAudited(module, subject.evaluator),
        images,
        model.preprocessing,
        settings,
        seed=seed,
        device=subject.evaluator.settings.device,
        checkpoint=checkpoint,
        remedy=remedy,
        start=fingerprint(subject.evaluator.fingerprint),
    )
    name = f"{model.name}, fine-tuned with {remedy}"
    return replace(model, module=module.cpu().eval(), name=name, records=history)
