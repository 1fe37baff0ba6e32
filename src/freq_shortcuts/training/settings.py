"""The settings of a training run."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from freq_shortcuts.models.architectures import Architecture
from freq_shortcuts.utils.config import Settings

Augmentation = Literal["none", "crop_flip", "resized_crop", "autoaugment", "augmix", "sin"]


class DynamicsSettings(Settings):
    """Per-class rates on a fixed probe set during the first `iterations` (0: none)."""

    iterations: int = Field(default=0, ge=0)
    every: PositiveInt = 10
    per_class: PositiveInt = 50
    filters: tuple[Literal["original", "low_pass", "high_pass"], ...] = Field(
        default=("original",), min_length=1
    )
    cutoff: float = Field(default=0.25, gt=0, le=1)


class TrainingSettings(Settings):
    """The optimiser's defaults are the paper's."""

    architecture: Architecture = Architecture()
    size: int | None = Field(default=None, ge=8)  # None: the images' own, if they all have the same
    epochs: PositiveInt = 10
    batch_size: int = Field(default=128, ge=2)
    learning_rate: PositiveFloat = 0.01
    momentum: float = Field(default=0.9, ge=0, lt=1)
    weight_decay: float = Field(default=1e-4, ge=0)
    schedule: Literal["plateau", "cosine"] = "plateau"
    patience: PositiveInt = 10
    validation_share: float = Field(default=0.1, gt=0, lt=1)
    augmentation: Augmentation = "none"
    precision: Literal["auto", "float32", "mixed"] = "auto"  # auto: mixed on CUDA
    dynamics: DynamicsSettings = DynamicsSettings()
