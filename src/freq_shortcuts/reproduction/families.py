"""The models of natural images: five families, each with its own images."""

import copy
import itertools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.renditions import open_ood_images
from freq_shortcuts.images.sampling import search_half
from freq_shortcuts.images.sources import open_images
from freq_shortcuts.models.cifar_resnets import cifar_resnet
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.loading.specs import load_classifier
from freq_shortcuts.reproduction.examination import Examined, Subject, examine
from freq_shortcuts.reproduction.settings import (
    Imagenet10Scale,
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
    data: Path,
    scale: NaturalScale,
    checkpoints: Path,
    compute: ComputeSettings,
) -> list[Examined]:
    """Two published models, and the smaller one fine-tuned with each augmentation."""
    training, test = (open_images(data / "cifar10" / part) for part in ("train", "test"))
    resnet20, resnet56 = (
        cifar_resnet(data / "cifar10_resnets" / f"resnet{n}.safetensors") for n in (20, 56)
    )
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
    data: Path,
    scale: ScratchScale,
    checkpoints: Path,
    compute: ComputeSettings,
) -> list[Examined]:
    """Trained from the start, on so few classes that narrow networks become accurate."""
    every_third = ImageOptions(classes=("airplane", "cat", "frog", "truck"))
    training, test = (open_images(data / "cifar10" / p, every_third) for p in ("train", "test"))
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
    data: Path, scale: ImagenetteScale, _: Path, compute: ComputeSettings
) -> list[Examined]:
    test = open_images(data / "imagenette")
    subjects = (Subject(load_classifier(n), "imagenette", _short(n)) for n in scale.models)
    return [examine(subject, test, scale, compute) for subject in subjects]


def examine_pacs_models(
    data: Path,
    scale: PacsScale,
    checkpoints: Path,
    compute: ComputeSettings,
) -> list[Examined]:
    """Fine-tuned on half of the photos, and examined on the other half."""
    photos, renditions = (
        open_images(data / "pacs/photo"),
        open_ood_images(data / "pacs/renditions", None),
    )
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


def examine_imagenet10_models(
    data: Path, scale: Imagenet10Scale, checkpoints: Path, compute: ComputeSettings
) -> list[Examined]:
    """Trained as in the paper, and shifted to the renditions of ImageNet-SCT."""
    ten, examined = ImageOptions(classes="imagenet10"), []
    training, test = (open_images(data / "imagenet" / part, ten) for part in ("train", "val"))
    stylised = (
        open_images(data / "stylised_imagenet/train", ten) if "sin" in scale.augmentations else None
    )
    renditions = open_ood_images(data / "imagenet_sct", "imagenet_sct")
    renditions.matched(test.class_names)
    models = [(name, "crop_flip") for name in scale.architectures]
    for name, augmentation in models + [(scale.architectures[0], a) for a in scale.augmentations]:
        recipe: dict[str, Any] = {
            "architecture": {"name": name, "width": scale.width},
            "augmentation": augmentation,
        }
        recipe |= {"size": scale.size, "epochs": scale.epochs, "batch_size": 16}
        recipe |= {"dynamics": {"iterations": 1200, "filters": ["low_pass", "high_pass"]}}
        model = train(
            training,
            TrainingSettings.parse(recipe),
            device=compute.device,
            probe_images=test,
            stylised_images=stylised,
            checkpoint=checkpoints / f"imagenet10-{name}-{augmentation}.safetensors",
        )
        subject = Subject(model, "imagenet10", name, augmentation.replace("crop_flip", "none"))
        examined.append(examine(subject, test, scale, compute, renditions))
    return examined


def _short(name: str) -> str:
    return name.removeprefix("timm:").partition(".")[0]


FAMILIES: dict[str, Callable[[Path, Any, Path, ComputeSettings], list[Examined]]] = {
    "cifar10": examine_cifar10_models,
    "cifar4": examine_cifar4_models,
    "imagenette": examine_imagenette_models,
    "pacs": examine_pacs_models,
    "imagenet10": examine_imagenet10_models,
}
FOLDERS = {  # that each needs
    "cifar10": ("cifar10/train", "cifar10/test", "cifar10_resnets"),
    "cifar4": ("cifar10/train", "cifar10/test"),
    "imagenette": ("imagenette",),
    "pacs": ("pacs/photo", "pacs/renditions"),
    "imagenet10": ("imagenet/train", "imagenet/val", "imagenet_sct"),
}
