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
    """Which models are trained on the synthetic datasets, and how large they are.

    Attributes:
        every_seed: whether every variant is trained with all the seeds on each dataset, as the
            baseline is. Otherwise a variant's datasets take the seeds in turn.
        width: the baseline's, of which each variant's is a multiple.
        epochs: the same for the length of the training.
        variants: by default, all those of docs/reproduction.md.
        training: keys of the settings `training`, which are laid over each variant's.
    """

    datasets: tuple[DatasetName, ...] = Field(
        default=("syn_b1", "syn_b2", "syn_b3", "syn_b4"), min_length=1
    )
    seeds: tuple[int, ...] = Field(default=(0, 1, 2), min_length=1)
    every_seed: bool = False
    train_per_class: int = Field(default=3000, ge=2)
    test_per_class: int = Field(default=200, ge=2)
    width: PositiveInt = 8
    epochs: PositiveInt = 4
    variants: tuple[str, ...] | None = None
    training: dict[str, Any] = {}


class NaturalScale(Settings):
    """How one family of models is examined.

    Attributes:
        others: how many images of other classes an FPR is measured on.
        method: of the frequency scores.
        budget: the evaluations that an approximate method may spend on each class.
        epochs: for the models that are trained here.
        protocol: `held_out` finds the DFMs on half of the images and rates them on the other half.
            `same` uses all of them for both, as the paper does.
        hfss: how many candidate masks each stage of HFSS tries.
    """

    images_per_class: int = Field(default=100, ge=4)
    others: PositiveInt = 200
    method: Method = "screened"
    budget: PositiveInt = 3000
    epochs: PositiveInt = 3
    protocol: Literal["held_out", "same"] = "held_out"
    hfss: tuple[PositiveInt, ...] = Field(default=(50, 100, 200), min_length=1)


class ScratchScale(NaturalScale):
    """A family that is trained from the start, once with each of the `seeds`."""

    epochs: PositiveInt = 12
    seeds: tuple[int, ...] = Field(default=(0, 1, 2), min_length=1)


class ImagenetteScale(NaturalScale):
    """The pretrained `models` that are examined on Imagenette."""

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
    """The `architecture` that is fine-tuned on the photos of PACS, at `size` pixels a side."""

    others: PositiveInt = 60
    method: Method = "gradient"
    epochs: PositiveInt = 8
    hfss: tuple[PositiveInt, ...] = Field(default=(20, 40), min_length=1)
    architecture: str = "timm:resnet18.a1_in1k"
    size: int = Field(default=128, ge=16)


class Imagenet10Scale(NaturalScale):
    """The paper's own six models: each architecture, and the first with each augmentation."""

    method: Method = "exact"
    protocol: Literal["held_out", "same"] = "same"
    others: PositiveInt = 450
    epochs: PositiveInt = 200
    size: int = Field(default=224, ge=16)
    width: PositiveInt = 64
    architectures: tuple[str, ...] = Field(default=("resnet18", "resnet50", "vgg16"), min_length=1)
    augmentations: tuple[Augmentation, ...] = ("autoaugment", "augmix", "sin")


class ReproductionSettings(Settings):
    """The settings under the key `reproduction`, with a scale for each part.

    Attributes:
        parts: those that are run. By default, all but `imagenet10`, which needs ImageNet.
        data: the folder that holds the datasets.
        least_accuracy: poorer models are left out of the claims.
    """

    parts: tuple[Part, ...] = Field(default=PARTS[:-1], min_length=1)
    data: str = "data/01_raw"
    least_accuracy: float = Field(default=0.75, ge=0, le=1)
    synthetic: SyntheticScale = SyntheticScale()
    cifar10: NaturalScale = NaturalScale()
    cifar4: ScratchScale = ScratchScale()
    imagenette: ImagenetteScale = ImagenetteScale()
    pacs: PacsScale = PacsScale()
    imagenet10: Imagenet10Scale = Imagenet10Scale()

    _one_or_many = field_validator("parts", mode="before")(one_or_many)
