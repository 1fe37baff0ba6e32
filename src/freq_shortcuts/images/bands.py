"""Pictures that no mode of Pillow holds: colour in more than 8 bits, or any number of bands."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image

from freq_shortcuts.utils.errors import InputError

WHITE_OF_16_BITS = 65535
GREY_OR_RGB = (1, 3)  # the numbers of channels that Pillow converts between
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # of ITU-R BT.601, as Pillow makes grey


class UnfitPicture(InputError):
    """A sound picture can't become this model's input. The message lacks the picture's name."""


@dataclass(frozen=True, eq=False)
class Bands:
    """A picture of any depth and number of bands, with the few methods of a PIL image that we use.

    `values [H, W, C]` are as they are stored. `white` is the value of white in 16 bits, where the
    model's answers have decided it.
    """

    values: np.ndarray
    white: int | None = None

    @property
    def count(self) -> int:
        return int(self.values.shape[2])

    @property
    def height(self) -> int:
        return int(self.values.shape[0])

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def resize(self, size: tuple[int, int], resample: Image.Resampling) -> Self:
        """Return the bands at another size, as floats."""
        planes = self.values.astype(np.float32).transpose(2, 0, 1)
        resized = [np.asarray(Image.fromarray(plane).resize(size, resample)) for plane in planes]
        return replace(self, values=np.stack(resized, axis=2))

    def crop(self, box: tuple[int, int, int, int]) -> Self:
        """Return the part of the picture inside `box`, which is (left, top, right, bottom)."""
        left, top, right, bottom = box
        return replace(self, values=self.values[top:bottom, left:right])

    def levels(self, channels: int, white: int = WHITE_OF_16_BITS) -> "Bands":
        """Return the picture in so many `channels`, as floats from 0 for black to 1 for white.

        One channel of a multi-band picture is only a preview, by which its copies are found.
        """
        if channels == 1 and self.count not in GREY_OR_RGB:
            return self._preview()
        check_bands(self.count, channels)
        levels = self.values.astype(np.float32) / self._full_scale(white)
        if self.count == 3 and channels == 1:
            levels = (levels @ _LUMA)[..., None]
        return Bands(np.broadcast_to(levels, (self.height, self.width, channels)))

    def _full_scale(self, white: int) -> int:
        """Return the stored value that stands for white. `white` is the default for 16 bits."""
        if self.values.dtype == np.uint8:
            return 255
        if self.values.dtype.kind == "f":
            self._check_range(1)
            return 1
        self._check_range(WHITE_OF_16_BITS)
        return self.white or white

    def _check_range(self, top: int) -> None:
        """Refuse a picture whose values lie outside 0 to `top`."""
        if not 0 <= self.values.min() <= self.values.max() <= top:
            raise UnfitPicture(
                f"Its values lie outside 0 to {top:,}, so their scale is unknown. Give a transform "
                "(--transform), which gets them as they are stored, in an array [H, W, bands]."
            )

    def _preview(self) -> "Bands":
        """Return the mean of the bands, stretched to run from 0 to 1."""
        mean = np.nan_to_num(self.values.astype(np.float32)).mean(axis=2, keepdims=True)
        return Bands((mean - mean.min()) / (np.ptp(mean) or 1))


Picture = Image.Image | Bands


def band_count(picture: Picture) -> int:
    return picture.count if isinstance(picture, Bands) else len(picture.getbands())


def check_bands(count: int, channels: int) -> None:
    """Refuse a picture of `count` bands that can't be converted to so many `channels`."""
    if count != channels and not (count in GREY_OR_RGB and channels in GREY_OR_RGB):
        raise UnfitPicture(
            f"Its number of bands is {count}, and the model is given {channels}. Set channels "
            f"(--channels) to {count}. If the model takes other bands, also give a transform "
            "(--transform) that makes them from an array [H, W, bands]."
        )
