"""How a picture becomes a model's input."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from PIL import Image
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, model_validator
from torch import Tensor

from freq_shortcuts.images.bands import (
    GREY_OR_RGB,
    WHITE_OF_16_BITS,
    Bands,
    Picture,
    band_count,
    check_bands,
)
from freq_shortcuts.images.decoding import in_8_bits, in_channels, is_deep, picture_tensor
from freq_shortcuts.images.limits import LARGEST_SIDE
from freq_shortcuts.images.transform_calls import TransformCall, possible_calls
from freq_shortcuts.utils.config import Settings, input_error
from freq_shortcuts.utils.errors import AuditWarning, InputError
from freq_shortcuts.utils.fingerprints import fingerprint

Interpolation = Literal["nearest", "bilinear", "bicubic", "lanczos"]
_FAINT = 0.02  # a tenth of the probe picture's standard deviation
_REPEATS = 11  # of a transform, which show whether it is random
# The probe picture's standard deviation lies in this range once a transform has divided its 8 bits
# by 255, whether or not it then normalises them.
_CONTRAST_OF_8_BITS = (0.1, 2.0)
_BLOWN_UP = 10  # times that contrast, on the same picture in 16 bits


class Preprocessing(Settings):
    """Resize so that a centre crop of `size` takes `crop` of the picture, then normalise."""

    size: tuple[PositiveInt, PositiveInt]
    mean: tuple[float, ...]
    std: tuple[PositiveFloat, ...]
    crop: float = Field(default=1.0, gt=0, le=1)
    squash: bool = False  # resize without keeping the aspect ratio
    interpolation: Interpolation = "bilinear"
    crop_rounding: Literal["nearest", "down"] = "nearest"  # of an odd margin's half
    white: PositiveInt = WHITE_OF_16_BITS  # in 16-bit files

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
        if len(self.mean) != len(self.std) or not self.mean:
            raise ValueError("mean and std need one value a channel")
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

    def pixels(self, picture: Picture) -> Tensor:
        """uint8 `[C, H, W]`, or for a deep picture, float from 0 to 1."""
        picture = in_channels(picture, self.channels, self.white)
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
        pixels = picture_tensor(picture.crop((left, top, left + width, top + height)))
        return pixels.expand(self.shape).contiguous()


def probe_picture() -> Image.Image:
    """Smooth noise, whose pixels change with any step of a preprocessing."""
    noise = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8)
    return Image.fromarray(noise).resize((600, 400), Image.Resampling.BICUBIC)


def _probe_for(channels: int, turned: bool = False) -> Picture:
    """Return the probe picture, with its colours repeated for a model that takes other bands."""
    picture = probe_picture().rotate(180) if turned else probe_picture()
    if channels in GREY_OR_RGB:
        return picture
    return Bands(np.asarray(picture)[..., np.arange(channels) % 3])


@dataclass(frozen=True, eq=False)
class Transform:
    """A function from a picture to the model's input. A library's is known to take `eight_bits`."""

    function: TransformCall
    channels: int  # of the pictures that it is given
    example: Tensor
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    eight_bits: bool = False

    @classmethod
    def of(cls, function: Callable[..., Any], channels: int) -> Self:
        """Return `function` as a transform, which calls it in the first way that gives an input."""
        faults = []
        for call in possible_calls(function, channels):
            try:
                example = _example(call)
            except Exception as error:
                faults.append(error)
                if isinstance(error, InputError) and call.form == "PIL image":
                    break  # it does take pictures, and might do something else to an array
                continue
            transform = cls(call, channels, example)
            probe = _probe_for(channels)
            if not all(transform.pixels(probe).equal(example) for _ in range(_REPEATS)):
                raise InputError(
                    "The transform is random. Give the one for testing, not for training."
                )
            return transform
        fault = next((each for each in faults if isinstance(each, InputError)), faults[0])
        reason = fault if isinstance(fault, InputError) else f"fails ({_root_cause(fault)})"
        raise InputError(
            f"The transform {reason}. Give one of torchvision, albumentations or MONAI, or a "
            "function of a PIL image, that returns the float tensor [C, H, W] that the model takes."
        ) from fault

    @property
    def shape(self) -> tuple[int, int, int]:
        channels, height, width = self.example.shape
        return channels, height, width

    def in_words(self) -> str:
        return f"a transform to {list(self.shape)}"

    def fingerprint(self) -> str:
        return fingerprint(self.example)

    @property
    def takes_arrays(self) -> bool:
        return self.function.form != "PIL image"

    def rounds_16_bits(self, colour: bool) -> bool:
        """Return whether it gets 16-bit pictures scaled to 8 bits, so that their white matters."""
        if self.eight_bits:
            return True
        if self.takes_arrays:
            return self.channels in GREY_OR_RGB and not self._takes_16_bits
        return colour

    @cached_property
    def _takes_16_bits(self) -> bool:
        """Whether it makes an input of a 16-bit picture, and doesn't just clip that to 8 bits."""
        if self.function.reads_files:
            return True
        grey = np.asarray(probe_picture().convert("L"), np.uint16)
        dim, bright = (self._tried(grey * gain + 256) for gain in (4, 8))
        keeps_depth = dim is not None and bright is not None and not dim.equal(bright)
        return _or_warn(keeps_depth and not (self.takes_arrays and self._divides_by_255()))

    def _divides_by_255(self) -> bool:
        """Return whether it scales by a fixed 255, as albumentations' Normalize does by default."""
        grey = np.asarray(probe_picture().convert("L"))
        shallow = _contrast(self._tried(grey))
        deep = _contrast(self._tried(grey.astype(np.uint16) * 257))
        least, most = _CONTRAST_OF_8_BITS
        return least <= shallow <= most and deep > _BLOWN_UP * shallow

    @cached_property
    def _takes_floats(self) -> bool:
        """Whether a picture from 0 to 1 keeps its contrast, and isn't divided by 255 again."""
        made = self._tried(np.asarray(probe_picture().convert("L"), np.float32) / 255)
        return _or_warn(_contrast(made) > _FAINT)

    @cached_property
    def _takes_deep_colour(self) -> bool:
        """No PIL image holds it."""
        return self._takes_16_bits if self.takes_arrays else _or_warn(False)

    def _tried(self, values: np.ndarray) -> Tensor | None:
        with suppress(Exception):
            made = self.function(Image.fromarray(values))
            if made.is_floating_point() and len(made) == len(self.example):
                return made
        return None

    def _takes_as_it_is(self, picture: Picture) -> bool:
        if self.channels not in GREY_OR_RGB:
            return True
        if self.eight_bits or (isinstance(picture, Image.Image) and not is_deep(picture)):
            return False
        if isinstance(picture, Image.Image):
            return self._takes_floats if picture.mode == "F" else self._takes_16_bits
        if self.takes_arrays and picture.values.dtype.kind == "f":
            return self.channels == 3 and self._takes_floats
        return self.channels == 3 and self._takes_deep_colour

    def pixels(self, picture: Picture) -> Tensor:
        """Float `[C, H, W]`, normalised already."""
        check_bands(band_count(picture), self.channels)
        given = picture if self._takes_as_it_is(picture) else in_8_bits(picture, self.channels)
        return _plain_floats(self.function(given))

    def pixels_of_file(self, path: Path) -> Tensor:
        """Return the same for a transform that reads the file itself."""
        return _plain_floats(self.function.of_file(path))


def _example(call: TransformCall) -> Tensor:
    """Return what `call` makes of the probe picture, if that can be a model's input."""
    probe = _probe_for(call.channels)
    made = call(probe if isinstance(probe, Bands) else in_8_bits(probe, call.channels))
    is_image = made.ndim == 3 and not made.shape[2] <= 4 < made.shape[0]
    # An array whose axes a transform takes for others comes back with one of its sides first.
    if not is_image or (call.form != "PIL image" and len(made) > max(call.channels, 4)):
        raise InputError(f"returns shape {list(made.shape)}")
    if call.form != "PIL image" and not made.is_floating_point():
        raise InputError("returns integers, so it lacks a step such as Normalize or ToFloat")
    return _plain_floats(made)


def _root_cause(error: BaseException) -> BaseException:
    """MONAI wraps a step's error in one that only names the step."""
    return _root_cause(error.__cause__) if error.__cause__ else error


def _plain_floats(made: Tensor) -> Tensor:
    return made.detach().as_subclass(Tensor).float()


def _contrast(made: Tensor | None) -> float:
    return 0.0 if made is None else float(made.flatten(1).std(1).max())


def _or_warn(takes_depth: bool) -> bool:
    if not takes_depth:
        message = "The transform can't take 16-bit pictures, so it gets them in 8 bits."
        warnings.warn(message, AuditWarning, stacklevel=2)
    return takes_depth


Preparation = Preprocessing | Transform


def probe_inputs(preparation: Preparation) -> Tensor:
    """Two inputs within the range that the model meets, which some models insist on."""
    pictures = [_probe_for(preparation.channels, turned) for turned in (False, True)]
    pixels = torch.stack([preparation.pixels(picture) for picture in pictures])
    mean, std = (
        torch.tensor(values).view(-1, 1, 1) for values in (preparation.mean, preparation.std)
    )
    return (pixels / (255 if pixels.dtype == torch.uint8 else 1) - mean) / std
