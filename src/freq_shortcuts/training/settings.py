"""The settings of a training run."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from freq_shortcuts.models.architectures import Architecture
from freq_shortcuts.utils.config import Settings

Augmentation = Literal["none", "crop_flip", "resized_crop", "autoaugment", "augmix", "sin"]


class DynamicsSettings(Settings):
    """When and how the per-class rates are measured on a fixed probe set, during training.

    Attributes:
        iterations: for how many of the first iterations they are measured. 0 is for none.
        every: the iterations between two measurements. Each of those before the first is measured.
        per_class: how many images of each class the probe set has.
        filters: the versions of the probe set that are rated.
        cutoff: the radius that divides low pass from high pass, as a share of Nyquist's.
    """

    iterations: int = Field(default=0, ge=0)
    every: PositiveInt = 10
    per_class: PositiveInt = 50
    filters: tuple[Literal["original", "low_pass", "high_pass"], ...] = Field(
        default=("original",), min_length=1
    )
    cutoff: float = Field(default=0.25, gt=0, le=1)


class TrainingSettings(Settings):
    """How a model is trained. The optimiser's defaults are the paper's.

    Attributes:
        size: the side that images are resized to. None is for their own, if all have the same.
        schedule: `plateau` divides the learning rate by 10 after `patience` epochs without a new
            lowest validation loss. `cosine` lowers it to 0 over the run.
        validation_share: the share of each class's images that is set aside for validation.
        augmentation: `sin` is crop and flip, with a stylised copy of the images added.
        precision: `auto` is mixed on CUDA, and float32 elsewhere.
    """

    architecture: Architecture = Architecture()
    size: int | None = Field(default=None, ge=8)
    epochs: PositiveInt = 10
    batch_size: int = Field(default=128, ge=2)
    learning_rate: PositiveFloat = 0.01
    momentum: float = Field(default=0.9, ge=0, lt=1)
    weight_decay: float = Field(default=1e-4, ge=0)
    schedule: Literal["plateau", "cosine"] = "plateau"
    patience: PositiveInt = 10
    validation_share: float = Field(default=0.1, gt=0, lt=1)
    augmentation: Augmentation = "none"
    precision: Literal["auto", "float32", "mixed"] = "auto"
    dynamics: DynamicsSettings = DynamicsSettings()
