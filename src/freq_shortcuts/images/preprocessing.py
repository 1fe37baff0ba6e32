"""How a picture becomes a model's input."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import torch
from PIL import Image
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, model_validator
from torch import Tensor

from freq_shortcuts.images.decoding import deep_levels, in_8_bits, is_deep
from freq_shortcuts.images.limits import LARGEST_SIDE
from freq_shortcuts.utils.config import Settings, input_error
from freq_shortcuts.utils.errors import AuditWarning, InputError
from freq_shortcuts.utils.fingerprints import fingerprint

Interpolation = Literal["nearest", "bilinear", "bicubic", "lanczos"]
_FAINT = 0.02  # a tenth of the probe picture's standard deviation


class Preprocessing(Settings):
    """Resize so that a centre crop of `size` takes `crop` of the picture, then normalise."""

    size: tuple[PositiveInt, PositiveInt]
    mean: tuple[float, ...]
    std: tuple[PositiveFloat, ...]
    crop: float = Field(default=1.0, gt=0, le=1)
    squash: bool = False  # resize without keeping the aspect ratio
    interpolation: Interpolation = "bilinear"
    crop_rounding: Literal["nearest", "down"] = "nearest"  # of an odd margin's half
    white: PositiveInt = 65535  # in 16-bit files

    def __init__(self, **values: Any) -> None:
        """`size` may be one number, for a square, and `mean` and `std` one each, for RGB."""
        for key in ("mean", "std"):
            if isinstance(values.get(key), int | float):
                values[key] = (values[key],) * 3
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
        if max(self.size) > LARGEST_SIDE:
            raise ValueError(f"a side can be at most {LARGEST_SIDE} px")
        if max(self.size) / self.crop > 2 * LARGEST_SIDE:
            raise ValueError(f"pictures can be resized to at most {2 * LARGEST_SIDE} px. Crop less")
        return self

    @property
    def channels(self) -> int:
        return len(self.mean)

    @property
    def shape(self) -> tuple[int, int, int]:
        return (self.channels, *self.size)

    def in_words(self) -> str:
        side = int(min(self.size) / self.crop + 1e-6)
        step = "squashed to" if self.squash and self.crop == 1 else f"resize {side}, centre crop"
        mean, std = (" ".join(f"{v:g}" for v in values) for values in (self.mean, self.std))
        size = f"{self.size[0]} x {self.size[1]}"
        return f"{step} {size} ({self.interpolation}), mean {mean}, std {std}"

    def pixels(self, picture: Image.Image) -> Tensor:
        """uint8 `[C, H, W]`, or for a deep picture, float from 0 to 1."""
        deep = is_deep(picture)
        picture = deep_levels(picture, self.white) if deep else in_8_bits(picture, self.channels)
        height, width = self.size
        tall, wide = int(height / self.crop + 1e-6), int(width / self.crop + 1e-6)
        if not self.squash:
            if tall * picture.width > wide * picture.height:
                wide = tall * picture.width // picture.height
            else:
                tall = wide * picture.height // picture.width
        picture = picture.resize((wide, tall), Image.Resampling[self.interpolation.upper()])
        rounded = round if self.crop_rounding == "nearest" else int
        left, top = rounded((wide - width) / 2), rounded((tall - height) / 2)
        array = np.array(picture.crop((left, top, left + width, top + height)))
        pixels = torch.from_numpy(array).view(height, width, -1).permute(2, 0, 1)
        return pixels.expand(self.shape).contiguous()


def probe_picture() -> Image.Image:
    """Smooth noise, whose pixels change with any step of a preprocessing."""
    noise = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8)
    return Image.fromarray(noise).resize((600, 400), Image.Resampling.BICUBIC)


@dataclass(frozen=True, eq=False)
class Transform:
    """A function from a picture to the model's input. A library's is known to take `eight_bits`."""

    function: Callable[[Image.Image], Any]
    channels: int  # of the pictures that it is given
    example: Tensor
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    eight_bits: bool = False

    @classmethod
    def of(cls, function: Callable[[Image.Image], Any], channels: int) -> Self:
        advice = (
            "Give a function from a PIL image to the float tensor [C, H, W] that the model takes"
        )
        try:
            first, *again = (
                cls(function, channels, torch.zeros(())).pixels(probe_picture()) for _ in range(12)
            )
        except Exception as error:
            raise InputError(f"The transform fails ({error}). {advice}.") from error
        if first.ndim != 3 or first.shape[2] <= 4 < first.shape[0]:
            raise InputError(f"The transform returns shape {list(first.shape)}. {advice}.")
        if not all(map(first.equal, again)):
            raise InputError("The transform is random. Give the one for testing, not for training.")
        return cls(function, channels, first)

    @property
    def shape(self) -> tuple[int, int, int]:
        channels, height, width = self.example.shape
        return channels, height, width

    def in_words(self) -> str:
        return f"a transform to {list(self.shape)}"

    def fingerprint(self) -> str:
        return fingerprint(self.example)

    @cached_property
    def _takes_16_bits(self) -> bool:
        """Whether it makes an input of a 16-bit picture, and doesn't just clip that to 8 bits."""
        grey = np.asarray(probe_picture().convert("L"), np.uint16)
        dim, bright = (self._tried(grey * gain + 256) for gain in (4, 8))
        return _or_warn(dim is not None and bright is not None and not dim.equal(bright))

    @cached_property
    def _takes_floats(self) -> bool:
        """Whether a picture from 0 to 1 keeps its contrast, and isn't divided by 255 again."""
        made = self._tried(np.asarray(probe_picture().convert("L"), np.float32) / 255)
        return _or_warn(made is not None and bool(made.flatten(1).std(1).max() > _FAINT))

    def _tried(self, values: np.ndarray) -> Tensor | None:
        with suppress(Exception):
            made = torch.as_tensor(self.function(Image.fromarray(values)))
            if made.is_floating_point() and len(made) == len(self.example):
                return made
        return None

    def pixels(self, picture: Image.Image) -> Tensor:
        """Float `[C, H, W]`, normalised already."""
        as_it_is = is_deep(picture) and not self.eight_bits
        as_it_is = as_it_is and (self._takes_floats if picture.mode == "F" else self._takes_16_bits)
        given = picture if as_it_is else in_8_bits(picture, self.channels)
        return torch.as_tensor(self.function(given)).detach().as_subclass(Tensor).float()


def _or_warn(takes_depth: bool) -> bool:
    if not takes_depth:
        message = "The transform can't take 16-bit pictures, so it gets them in 8 bits."
        warnings.warn(message, AuditWarning, stacklevel=2)
    return takes_depth


Preparation = Preprocessing | Transform


def probe_inputs(preparation: Preparation) -> Tensor:
    """Two inputs within the range that the model meets, which some models insist on."""
    pictures = (probe_picture(), probe_picture().transpose(Image.Transpose.ROTATE_180))
    pixels = torch.stack([preparation.pixels(picture) for picture in pictures])
    mean, std = (
        torch.tensor(values).view(-1, 1, 1) for values in (preparation.mean, preparation.std)
    )
    return (pixels / (255 if pixels.dtype == torch.uint8 else 1) - mean) / std
