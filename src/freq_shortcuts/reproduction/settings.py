"""The scale of the reproduction. The defaults are those of docs/reproduction.md."""

from pydantic import Field, PositiveInt

from freq_shortcuts.base.config import Settings
from freq_shortcuts.images.synthetic import DatasetName
from freq_shortcuts.paper.scores import Method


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


class NaturalScale(Settings):
    """How one family of models is examined. `epochs` are for those that are trained here."""

    images_per_class: int = Field(default=100, ge=4)
    others: PositiveInt = 200  # the images of other classes that an FPR is measured on
    method: Method = "screened"
    budget: PositiveInt = 3000
    epochs: PositiveInt = 3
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


class ReproductionSettings(Settings):
    data: str = "data/01_raw"
    least_accuracy: float = Field(default=0.75, ge=0, le=1)  # poorer models are left out
    synthetic: SyntheticScale = SyntheticScale()
    cifar10: NaturalScale = NaturalScale()
    cifar4: ScratchScale = ScratchScale()
    imagenette: ImagenetteScale = ImagenetteScale()
    pacs: PacsScale = PacsScale()
