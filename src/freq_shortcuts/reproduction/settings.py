"""The scale of the reproduction. The defaults are those of docs/reproduction.md."""

from typing import Any, Literal, get_args

from pydantic import Field, PositiveInt, field_validator

from freq_shortcuts.images.synthetic import DatasetName
from freq_shortcuts.paper.scores import Method
from freq_shortcuts.training.settings import Augmentation
from freq_shortcuts.utils.config import Settings, one_or_many

Part = Literal["synthetic", "cifar10", "cifar4", "imagenette", "pacs", "imagenet10"]
PARTS: tuple[Part, ...] = get_args(Part)


class SyntheticScale(Settings):
    datasets: tuple[DatasetName, ...] = Field(
        default=("syn_b1", "syn_b2", "syn_b3", "syn_b4"), min_length=1
    )
    seeds: tuple[int, ...] = Field(default=(0, 1, 2), min_length=1)
    every_seed: bool = False  # or else a variant's datasets take the seeds in turn
    train_per_class: int = Field(default=3000, ge=2)
    test_per_class: int = Field(default=200, ge=2)
    width: PositiveInt = 8
    epochs: PositiveInt = 4
    variants: tuple[str, ...] | None = None  # None: all those of docs/reproduction.md
    training: dict[str, Any] = {}  # keys of `training`, which are laid over each variant's


class NaturalScale(Settings):
    """How one family of models is examined. `epochs` are for those that are trained here."""

    images_per_class: int = Field(default=100, ge=4)
    others: PositiveInt = 200  # the images of other classes that an FPR is measured on
    method: Method = "screened"
    budget: PositiveInt = 3000
    epochs: PositiveInt = 3
    protocol: Literal["held_out", "same"] = "held_out"
    hfss: tuple[PositiveInt, ...] = Field(default=(50, 100, 200), min_length=1)  # candidates


class ScratchScale(NaturalScale):
    epochs: PositiveInt = 12
    seeds: tuple[int, ...] = Field(default=(0, 1, 2), min_length=1)


class ImagenetteScale(NaturalScale):
    others: PositiveInt = 45
    method: Method = "gradient"
    models: tuple[str, ...] = Field(
        default=(
            "timm:resnet18.a1_in1k",
            "timm:resnet50.a1_in1k",
            "timm:vit_tiny_patch16_224.augreg_in21k_ft_in1k",
        ),
        min_length=1,
    )


class PacsScale(NaturalScale):
    others: PositiveInt = 60
    method: Method = "gradient"
    epochs: PositiveInt = 8
    hfss: tuple[PositiveInt, ...] = Field(default=(20, 40), min_length=1)
    architecture: str = "timm:resnet18.a1_in1k"
    size: int = Field(default=128, ge=16)


class Imagenet10Scale(NaturalScale):
    """The paper's own six models."""

    method: Method = "exact"
    protocol: Literal["held_out", "same"] = "same"
    others: PositiveInt = 450
    epochs: PositiveInt = 200
    size: int = Field(default=224, ge=16)
    width: PositiveInt = 64
    architectures: tuple[str, ...] = Field(default=("resnet18", "resnet50", "vgg16"), min_length=1)
    augmentations: tuple[Augmentation, ...] = ("autoaugment", "augmix", "sin")  # of the first


class ReproductionSettings(Settings):
    parts: tuple[Part, ...] = Field(default=PARTS[:-1], min_length=1)
    data: str = "data/01_raw"
    least_accuracy: float = Field(default=0.75, ge=0, le=1)  # poorer models are left out
    synthetic: SyntheticScale = SyntheticScale()
    cifar10: NaturalScale = NaturalScale()
    cifar4: ScratchScale = ScratchScale()
    imagenette: ImagenetteScale = ImagenetteScale()
    pacs: PacsScale = PacsScale()
    imagenet10: Imagenet10Scale = Imagenet10Scale()

    _one_or_many = field_validator("parts", mode="before")(one_or_many)
