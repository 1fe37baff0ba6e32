"""Training a model again, with a remedy."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from freq_shortcuts.images.joining import joined
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.models.acceleration import runnable
from freq_shortcuts.models.binding import Binding, prepared, running
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.evaluator import ComputeSettings, Evaluator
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


def train_with_remedy(
    classifier: Classifier,
    binding: Binding,
    images: ImageSets,
    remedy: Remedy | None,
    checkpoint: Path | None,
    column: str | None,
    settings: MitigationSettings,
    training: TrainingSettings,
    compute: ComputeSettings,
    seed: int,
) -> Classifier:
    """A new model from the start, or a copy that is fine-tuned, or has a new last layer.

    Where a class has images from several sources, by the `column`, they are balanced.
    """
    train_images, stylised_images, means = (
        images["train"],
        images.get("stylised"),
        [str(remedy)] * bool(remedy),
    )
    if images.get("lent") or crossed(train_images, column).any():
        parts = images.some("train", "lent")
        sources = [
            name for part, each in parts.items() for name in named_sources(each, column, part)
        ]
        sets = [prepared(classifier, binding.read(each)) for each in parts.values()]
        train_images, means = balanced(joined(sets), sources), ["balanced sources", *means]
    how_treated = " and ".join(means)
    if settings.mode == "refit":
        say(f"Fitting the last layer anew, with {how_treated}.")
        fitted = refitted(classifier, binding, train_images, remedy, compute, seed)
        assert isinstance(fitted, Classifier)
        return replace(fitted, name=f"{classifier.name}, refitted with {how_treated}")
    how: dict[str, Any] = {"seed": seed, "device": compute.device, "checkpoint": checkpoint}
    if settings.mode != "fine_tune":
        say(f"Training again from the start, with {how_treated}.")
        training = training.changed({"dynamics.iterations": 0})
        model = train(train_images, training, stylised_images=stylised_images, remedy=remedy, **how)
        return replace(model, name=f"{model.name}, retrained with {how_treated}")
    say(f"Fine-tuning on {len(train_images.labels):,} images, with {how_treated}.")
    module = copy.deepcopy(classifier.module).float().requires_grad_()
    with running(classifier, binding, compute, local=True) as runner:
        audited, start = _AsAudited(module, runner.evaluator), runner.evaluator.fingerprint
    how |= {"remedy": remedy, "start": fingerprint(start)}
    history = fine_tune(
        audited, binding.read(train_images), classifier.preprocessing, settings.fine_tuning, **how
    )
    name = f"{classifier.name}, fine-tuned with {how_treated}"
    return replace(classifier, module=module.cpu().eval(), name=name, records=history)
