"""The models of natural images: five families, each with its own images.

Every `examine_..._models` takes the folder that holds the datasets, the family's settings, a folder
for the checkpoints of training, and the settings of computation.
"""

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
_CIFAR4_CLASSES = ("airplane", "cat", "frog", "truck")  # every third of CIFAR-10's
# What is probed early in training, for the paper's Fig. 7.
_DYNAMICS = {"iterations": 1200, "filters": ["low_pass", "high_pass"]}


def _recipe(epochs: int, learning_rate: float, **overrides: Any) -> TrainingSettings:
    """Return training settings with batches of 32 and a cosine schedule, unless overridden."""
    recipe = {
        "epochs": epochs,
        "learning_rate": learning_rate,
        "batch_size": 32,
        "schedule": "cosine",
    }
    return TrainingSettings.parse(recipe | overrides)


def examine_cifar10_models(
    data: Path, scale: NaturalScale, checkpoints: Path, compute: ComputeSettings
) -> list[Examined]:
    """Examine two published models, and the smaller one fine-tuned with each augmentation.

    The shift is to corrupted images.
    """
    training = open_images(data / "cifar10" / "train")
    test = open_images(data / "cifar10" / "test")
    resnet20 = cifar_resnet(data / "cifar10_resnets" / "resnet20.safetensors")
    resnet56 = cifar_resnet(data / "cifar10_resnets" / "resnet56.safetensors")
    subjects = [Subject(model, "cifar10", model.name) for model in (resnet20, resnet56)]
    for augmentation in AUGMENTATIONS:
        module = copy.deepcopy(resnet20.module)
        fine_tune(
            module,
            training,
            resnet20.preprocessing,
            _recipe(scale.epochs, learning_rate=0.01, augmentation=augmentation),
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
    data: Path, scale: ScratchScale, checkpoints: Path, compute: ComputeSettings
) -> list[Examined]:
    """Train and examine a narrow ResNet9 and AlexNet with each seed, on four classes of CIFAR-10.

    With so few classes, narrow networks become accurate when they are trained from the start.
    """
    four_classes = ImageOptions(classes=_CIFAR4_CLASSES)
    training = open_images(data / "cifar10" / "train", four_classes)
    test = open_images(data / "cifar10" / "test", four_classes)
    examined = []
    for architecture, seed in itertools.product(("resnet9", "alexnet"), scale.seeds):
        recipe = _recipe(
            scale.epochs,
            learning_rate=0.02,
            architecture={"name": architecture, "width": 8},
            dynamics=_DYNAMICS | {"every": 20},
        )
        model = train(
            training,
            recipe,
            seed=seed,
            device=compute.device,
            probe_images=test,
            checkpoint=checkpoints / f"cifar4-{architecture}-{seed}.safetensors",
        )
        subject = Subject(model, "cifar4", architecture, seed=seed)
        examined.append(examine(subject, test, scale, compute))
    return examined


def examine_imagenette_models(
    data: Path, scale: ImagenetteScale, _checkpoints: Path, compute: ComputeSettings
) -> list[Examined]:
    """Examine the pretrained `scale.models` on Imagenette, loading one at a time."""
    test = open_images(data / "imagenette")
    examined = []
    for spec in scale.models:
        subject = Subject(load_classifier(spec), "imagenette", _architecture_name(spec))
        examined.append(examine(subject, test, scale, compute))
    return examined


def examine_pacs_models(
    data: Path, scale: PacsScale, checkpoints: Path, compute: ComputeSettings
) -> list[Examined]:
    """Fine-tune a model with each augmentation on half of the photos, and examine it on the rest.

    The shift is to the other renditions of PACS.
    """
    photos = open_images(data / "pacs/photo")
    renditions = open_ood_images(data / "pacs/renditions", None)
    is_training = search_half(photos.labels, photos.groups, seed=0)
    is_pretrained = scale.architecture.startswith("timm:")
    examined = []
    for augmentation in AUGMENTATIONS:
        recipe = _recipe(
            scale.epochs,
            learning_rate=0.03,
            batch_size=16,
            architecture={"name": scale.architecture, "pretrained": is_pretrained},
            augmentation=augmentation,
            size=scale.size,
        )
        model = train(
            photos.subset(is_training),
            recipe,
            device=compute.device,
            checkpoint=checkpoints / f"pacs-{augmentation}.safetensors",
        )
        subject = Subject(model, "pacs", _architecture_name(scale.architecture), augmentation)
        examined.append(examine(subject, photos.subset(~is_training), scale, compute, renditions))
    return examined


def examine_imagenet10_models(
    data: Path, scale: Imagenet10Scale, checkpoints: Path, compute: ComputeSettings
) -> list[Examined]:
    """Train models as in the paper, and examine them with the shift to ImageNet-SCT's renditions.

    Each architecture is trained with crops and flips, and the first also with each augmentation.
    """
    ten_classes = ImageOptions(classes="imagenet10")
    training = open_images(data / "imagenet" / "train", ten_classes)
    test = open_images(data / "imagenet" / "val", ten_classes)
    stylised = None
    if "sin" in scale.augmentations:
        stylised = open_images(data / "stylised_imagenet/train", ten_classes)
    renditions = open_ood_images(data / "imagenet_sct", "imagenet_sct")
    renditions.matched(test.class_names)  # so that a wrong folder fails before any training

    cases = [(architecture, "crop_flip") for architecture in scale.architectures]
    cases += [(scale.architectures[0], augmentation) for augmentation in scale.augmentations]
    examined = []
    for architecture, augmentation in cases:
        recipe = {
            "architecture": {"name": architecture, "width": scale.width},
            "augmentation": augmentation,
            "size": scale.size,
            "epochs": scale.epochs,
            "batch_size": 16,
            "dynamics": _DYNAMICS,
        }
        model = train(
            training,
            TrainingSettings.parse(recipe),
            device=compute.device,
            probe_images=test,
            stylised_images=stylised,
            checkpoint=checkpoints / f"imagenet10-{architecture}-{augmentation}.safetensors",
        )
        added_augmentation = "none" if augmentation == "crop_flip" else augmentation
        subject = Subject(model, "imagenet10", architecture, added_augmentation)
        examined.append(examine(subject, test, scale, compute, renditions))
    return examined


def _architecture_name(spec: str) -> str:
    """Return a model's name without its library and weights: `timm:resnet18.a1` is `resnet18`."""
    return spec.removeprefix("timm:").partition(".")[0]


FAMILIES: dict[str, Callable[[Path, Any, Path, ComputeSettings], list[Examined]]] = {
    "cifar10": examine_cifar10_models,
    "cifar4": examine_cifar4_models,
    "imagenette": examine_imagenette_models,
    "pacs": examine_pacs_models,
    "imagenet10": examine_imagenet10_models,
}
# The folders that each family needs, under `reproduction.data`.
FOLDERS = {
    "cifar10": ("cifar10/train", "cifar10/test", "cifar10_resnets"),
    "cifar4": ("cifar10/train", "cifar10/test"),
    "imagenette": ("imagenette",),
    "pacs": ("pacs/photo", "pacs/renditions"),
    "imagenet10": ("imagenet/train", "imagenet/val", "imagenet_sct"),
}
