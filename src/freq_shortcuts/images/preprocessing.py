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
_8_TO_16_BITS = 257  # 255 times this is 65,535
_ROUNDING_SLACK = 1e-6  # so that a quotient that should be whole isn't rounded down by one
_MAX_COLOURS = 4  # with alpha. An axis that is no longer holds channels, and not rows or columns


class Preprocessing(Settings):
    """Resize a picture, crop its centre, and normalise it, to make a model's input.

    Attributes:
        size: The input's height and width in pixels, or one number for a square.
        mean: What is subtracted from each channel, on the scale from 0 to 1. One number stands for
            all three channels of RGB.
        std: What each channel is then divided by, given in the same way.
        crop: The share of the resized picture's side that the centre crop takes.
        squash: Whether to resize without keeping the aspect ratio.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos".
        crop_rounding: How half of an odd margin is rounded: "nearest" or "down".
        white: The value of white in 16-bit files.

    Examples:
        >>> preprocessing = Preprocessing(size=224, crop=0.875, mean=0.5, std=0.25)
        >>> preprocessing.shape
        (3, 224, 224)
        >>> preprocessing.in_words()
        'resize 256, centre crop 224 x 224 (bilinear), mean 0.5 0.5 0.5, std 0.25 0.25 0.25'
    """

    size: tuple[PositiveInt, PositiveInt]
    mean: tuple[float, ...]
    std: tuple[PositiveFloat, ...]
    crop: float = Field(default=1.0, gt=0, le=1)
    squash: bool = False  # resize without keeping the aspect ratio
    interpolation: Interpolation = "bilinear"
    crop_rounding: Literal["nearest", "down"] = "nearest"  # of an odd margin's half
    white: PositiveInt = WHITE_OF_16_BITS  # in 16-bit files

    def __init__(self, **values: Any) -> None:
        """Check the `values`, after expanding a single number for `size`, `mean` or `std`."""
        for key in ("mean", "std"):
            if isinstance(values.get(key), int | float):
                values[key] = (values[key],) * 3
        side = values.get("size")
        if isinstance(side, int):
            values["size"] = (side, side)
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise input_error(type(self), error) from None

    @model_validator(mode="after")
    def _check_channels_and_size(self) -> Self:
        """Refuse a mean and std that don't match, or a size beyond the limits."""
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
        """Return the steps as a phrase for a report."""
        side = int(min(self.size) / self.crop + _ROUNDING_SLACK)
        step = "squashed to" if self.squash and self.crop == 1 else f"resize {side}, centre crop"
        mean = " ".join(f"{value:g}" for value in self.mean)
        std = " ".join(f"{value:g}" for value in self.std)
        size = f"{self.size[0]} x {self.size[1]}"
        return f"{step} {size} ({self.interpolation}), mean {mean}, std {std}"

    def pixels(self, picture: Picture) -> Tensor:
        """Return the picture resized and cropped, but not normalised, as `[C, H, W]`.

        That is uint8, or for a picture of more than 8 bits, float from 0 to 1.
        """
        picture = in_channels(picture, self.channels, self.white)
        resampling = Image.Resampling[self.interpolation.upper()]
        picture = picture.resize(self._size_before_crop(picture), resampling)
        height, width = self.size
        to_integer = round if self.crop_rounding == "nearest" else int
        left = to_integer((picture.width - width) / 2)
        top = to_integer((picture.height - height) / 2)
        pixels = picture_tensor(picture.crop((left, top, left + width, top + height)))
        return pixels.expand(self.shape).contiguous()

    def _size_before_crop(self, picture: Picture) -> tuple[int, int]:
        """Return the width and the height that the picture is resized to."""
        height = int(self.size[0] / self.crop + _ROUNDING_SLACK)
        width = int(self.size[1] / self.crop + _ROUNDING_SLACK)
        if self.squash:
            return width, height
        picture_is_wider = height * picture.width > width * picture.height
        if picture_is_wider:
            return height * picture.width // picture.height, height
        return width, width * picture.height // picture.width


def probe_picture() -> Image.Image:
    """Return a picture of smooth noise, whose pixels change with any step of a preprocessing."""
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
    """A user's function from a picture to the model's input.

    `example` is what it makes of the probe picture. A library's transform is known to take only
    `eight_bits`; any other is probed for the depths that it takes.
    """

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
        bad_outputs = [fault for fault in faults if isinstance(fault, InputError)]
        fault = bad_outputs[0] if bad_outputs else faults[0]
        reason = str(fault) if bad_outputs else f"fails ({_root_cause(fault)})"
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
        # Every value of both is above 255, so clipping makes them equal.
        dim = self._tried(grey * 4 + 256)
        bright = self._tried(grey * 8 + 256)
        keeps_depth = dim is not None and bright is not None and not dim.equal(bright)
        if keeps_depth and self.takes_arrays:
            return _warn_unless(not self._divides_by_255())
        return _warn_unless(keeps_depth)

    def _divides_by_255(self) -> bool:
        """Return whether it scales by a fixed 255, as albumentations' Normalize does by default."""
        grey = np.asarray(probe_picture().convert("L"))
        contrast_of_8 = _contrast(self._tried(grey))
        contrast_of_16 = _contrast(self._tried(grey.astype(np.uint16) * _8_TO_16_BITS))
        low, high = _CONTRAST_OF_8_BITS
        return low <= contrast_of_8 <= high and contrast_of_16 > _BLOWN_UP * contrast_of_8

    @cached_property
    def _takes_floats(self) -> bool:
        """Whether a picture from 0 to 1 keeps its contrast, and isn't divided by 255 again."""
        output = self._tried(np.asarray(probe_picture().convert("L"), np.float32) / 255)
        return _warn_unless(_contrast(output) > _FAINT)

    @cached_property
    def _takes_deep_colour(self) -> bool:
        """Whether it takes colour in more than 8 bits, which only an array can hold."""
        return self._takes_16_bits if self.takes_arrays else _warn_unless(False)

    def _tried(self, values: np.ndarray) -> Tensor | None:
        """Return its output for a grey picture, or None if it fails or gives no model input."""
        with suppress(Exception):
            output = self.function(Image.fromarray(values))
            if output.is_floating_point() and len(output) == len(self.example):
                return output
        return None

    def _takes_as_it_is(self, picture: Picture) -> bool:
        """Return whether the picture is passed on unchanged, and not first converted to 8 bits."""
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
        """Return the model's input for a picture: float `[C, H, W]`, normalised already."""
        check_bands(band_count(picture), self.channels)
        given = picture if self._takes_as_it_is(picture) else in_8_bits(picture, self.channels)
        return _plain_floats(self.function(given))

    def pixels_of_file(self, path: Path) -> Tensor:
        """Return the model's input for a file, where the transform reads the file itself."""
        return _plain_floats(self.function.of_file(path))


def _example(call: TransformCall) -> Tensor:
    """Return what `call` makes of the probe picture, if that can be a model's input."""
    probe = _probe_for(call.channels)
    output = call(probe if isinstance(probe, Bands) else in_8_bits(probe, call.channels))
    takes_arrays = call.form != "PIL image"
    is_image = output.ndim == 3 and not output.shape[2] <= _MAX_COLOURS < output.shape[0]
    # An array whose axes a transform takes for others comes back with one of its sides first.
    if not is_image or (takes_arrays and len(output) > max(call.channels, _MAX_COLOURS)):
        raise InputError(f"returns shape {list(output.shape)}")
    if takes_arrays and not output.is_floating_point():
        raise InputError("returns integers, so it lacks a step such as Normalize or ToFloat")
    return _plain_floats(output)


def _root_cause(error: BaseException) -> BaseException:
    """Return the first error of a chain. MONAI wraps a step's in one that only names the step."""
    return _root_cause(error.__cause__) if error.__cause__ else error


def _plain_floats(output: Tensor) -> Tensor:
    return output.detach().as_subclass(Tensor).float()


def _contrast(output: Tensor | None) -> float:
    """Return the largest standard deviation of any channel, or 0 if there is no output."""
    return 0.0 if output is None else float(output.flatten(1).std(1).max())


def _warn_unless(takes_depth: bool) -> bool:
    """Return `takes_depth`, and if it is false, warn that deep pictures are cut to 8 bits."""
    if not takes_depth:
        message = "The transform can't take 16-bit pictures, so it gets them in 8 bits."
        warnings.warn(message, AuditWarning, stacklevel=2)
    return takes_depth


Preparation = Preprocessing | Transform


def probe_inputs(preparation: Preparation) -> Tensor:
    """Return two inputs within the range that the model meets, which some models insist on."""
    pictures = [_probe_for(preparation.channels, turned) for turned in (False, True)]
    pixels = torch.stack([preparation.pixels(picture) for picture in pictures])
    full_scale = 255 if pixels.dtype == torch.uint8 else 1
    mean = torch.tensor(preparation.mean).view(-1, 1, 1)
    std = torch.tensor(preparation.std).view(-1, 1, 1)
    return (pixels / full_scale - mean) / std
