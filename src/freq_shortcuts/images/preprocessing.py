"""How a picture becomes a model's input."""

from typing import Any, Literal, Self

import numpy as np
import torch
from PIL import Image
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, model_validator
from torch import Tensor

from freq_shortcuts.base.config import Settings, input_error

Interpolation = Literal["nearest", "bilinear", "bicubic", "lanczos"]


class Preprocessing(Settings):
    """Resize so that a centre crop of `size` takes `crop` of the picture, then normalise."""

    size: tuple[PositiveInt, PositiveInt]
    mean: tuple[float, ...]
    std: tuple[PositiveFloat, ...]
    crop: float = Field(default=1.0, gt=0, le=1)
    squash: bool = False  # resize without keeping the aspect ratio
    interpolation: Interpolation = "bilinear"

    def __init__(self, **values: Any) -> None:
        """`size` may be one number, for a square."""
        if isinstance(side := values.get("size"), int):
            values["size"] = (side, side)
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise input_error(type(self), error) from None

    @model_validator(mode="after")
    def _one_value_a_channel(self) -> Self:
        if len(self.mean) != len(self.std) or len(self.mean) not in (1, 3):
            raise ValueError("mean and std need one value a channel, for 1 or 3 channels")
        return self

    @property
    def channels(self) -> int:
        return len(self.mean)

    @property
    def shape(self) -> tuple[int, int, int]:
        return (self.channels, *self.size)

    def pixels(self, picture: Image.Image) -> Tensor:
        """uint8 `[C, H, W]`."""
        picture = picture.convert("L" if self.channels == 1 else "RGB")
        height, width = self.size
        tall, wide = int(height / self.crop), int(width / self.crop)
        if not self.squash:
            if tall * picture.width > wide * picture.height:
                wide = tall * picture.width // picture.height
            else:
                tall = wide * picture.height // picture.width
        picture = picture.resize((wide, tall), Image.Resampling[self.interpolation.upper()])
        left, top = round((wide - width) / 2), round((tall - height) / 2)
        array = np.array(picture.crop((left, top, left + width, top + height)))
        return torch.from_numpy(array).view(height, width, -1).permute(2, 0, 1).contiguous()
