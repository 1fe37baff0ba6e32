"""The models of natural images: four families, each with its own images."""

import copy
import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.renditions import OodImages
from freq_shortcuts.images.sampling import search_half
from freq_shortcuts.loading.specs import load_classifier
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.reproduction.examination import Examined, Subject, examine
from freq_shortcuts.reproduction.settings import (
    ImagenetteScale,
    NaturalScale,
    PacsScale,
    ScratchScale,
)
from freq_shortcuts.training.loop import fine_tune, train
from freq_shortcuts.training.settings import TrainingSettings

AUGMENTATIONS = ("none", "autoaugment", "augmix")


def _recipe(epochs: int, learning_rate: float, **more: Any) -> TrainingSettings:
    recipe = {"epochs": epochs, "learning_rate": learning_rate, "batch_size": 32}
    return TrainingSettings.parse(recipe | {"schedule": "cosine"} | more)


def examine_cifar10_models(
    resnet20: Classifier,
    resnet56: Classifier,
    training: ImageSource,
    test: ImageSource,
    scale: NaturalScale,
    checkpoints: Path,
    compute: ComputeSettings,
) -> list[Examined]:
    """Two published models, and the smaller one fine-tuned with each augmentation."""
    subjects = [Subject(model, "cifar10", model.name) for model in (resnet20, resnet56)]
    for augmentation in AUGMENTATIONS:
        fine_tune(
            module := copy.deepcopy(resnet20.module),
            training,
            resnet20.preprocessing,
            _recipe(scale.epochs, 0.01, augmentation=augmentation),
            seed=0,
            device=compute.device,
            checkpoint=checkpoints / f"cifar10-{augmentation}.safetensors",
            remedy=None,
            start=resnet20.fingerprint(),
        )
        tuned = replace(resnet20, module=module.cpu().eval())
        subjects.append(Subject(tuned, "cifar10", resnet20.name, augmentation))
    return [examine(subject, test, scale, compute, corrupted=True) for subject in subjects]


def examine_cifar4_models(
    training: ImageSource,
    test: ImageSource,
    scale: ScratchScale,
    checkpoints: Path,
    compute: ComputeSettings,
) -> list[Examined]:
    """Trained from the start, on so few classes that narrow networks become accurate."""
    watched = {"iterations": 1200, "every": 20, "filters": ["low_pass", "high_pass"]}
    examined = []
    for name, seed in itertools.product(("resnet9", "alexnet"), scale.seeds):
        model = train(
            training,
            _recipe(scale.epochs, 0.02, architecture={"name": name, "width": 8}, dynamics=watched),
            seed=seed,
            device=compute.device,
            probe_images=test,
            checkpoint=checkpoints / f"cifar4-{name}-{seed}.safetensors",
        )
        examined.append(examine(Subject(model, "cifar4", name, seed=seed), test, scale, compute))
    return examined


def examine_imagenette_models(
    test: ImageSource, scale: ImagenetteScale, compute: ComputeSettings
) -> list[Examined]:
    subjects = (Subject(load_classifier(n), "imagenette", _short(n)) for n in scale.models)
    return [examine(subject, test, scale, compute) for subject in subjects]


def examine_pacs_models(
    photos: ImageSource,
    renditions: OodImages,
    scale: PacsScale,
    checkpoints: Path,
    compute: ComputeSettings,
) -> list[Examined]:
    """Fine-tuned on half of the photos, and examined on the other half."""
    learned, examined = search_half(photos.labels, photos.groups, 0), []
    options = {"name": scale.architecture, "pretrained": scale.architecture.startswith("timm:")}
    for augmentation in AUGMENTATIONS:
        more = {"architecture": options, "augmentation": augmentation, "size": scale.size}
        model = train(
            photos.subset(learned),
            _recipe(scale.epochs, 0.03, batch_size=16, **more),
            device=compute.device,
            checkpoint=checkpoints / f"pacs-{augmentation}.safetensors",
        )
        subject = Subject(model, "pacs", _short(scale.architecture), augmentation)
        examined.append(examine(subject, photos.subset(~learned), scale, compute, renditions))
    return examined


def _short(name: str) -> str:
    return name.removeprefix("timm:").partition(".")[0]
