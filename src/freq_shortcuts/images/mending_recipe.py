"""How every file of a mended copy is made."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import imagecodecs
import numpy as np
import pandas as pd
import tifffile
from PIL import Image

from freq_shortcuts.images.bands import WHITE_OF_16_BITS, Bands
from freq_shortcuts.images.confounds import file_traits
from freq_shortcuts.images.decoding import File, read_whole
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.utils.errors import InputError

_WHITES = (2**10 - 1, 2**12 - 1, 2**14 - 1, WHITE_OF_16_BITS)  # that scanners store in 16 bits
_SAMPLED = 25  # files of a class, which show its depth and its range
_BRIGHTEST = 0.98  # the quantile of a file that counts as its brightest, so that a marker doesn't
_LUMA = (0.299, 0.587, 0.114)  # ITU-R 601, as Pillow converts to grey


@dataclass(frozen=True)
class Recipe:
    """What the poorest class has.

    Attributes:
        side: the shorter side in pixels.
        quality: of JPEG, or None if no class is compressed.
        grey: whether the colour is dropped.
        dtype: of the values, which is `uint8` unless every file has the same deeper type.
        white: the value that becomes 255 where 16-bit files are mended to 8 bits.
    """

    side: int
    quality: int | None
    grey: bool
    dtype: str
    white: int

    @classmethod
    def for_files(cls, sets: list[ImageFiles]) -> Self:
        """Return the recipe that every class of the `sets` can meet."""
        traits = pd.concat([file_traits(files).assign(split=n) for n, files in enumerate(sets)])
        if traits["format"].isna().any():
            for files in sets:
                files.usual_side()  # which names the files that can't be read
        traits["path"] = np.array([path for files in sets for path in files.paths], object)
        traits["grey"] = traits["depth"].str.contains("grey|1-bit|^float$")
        classes = traits.groupby(["split", "class"])[["side", "quality", "grey"]].median()
        quality = None if classes["quality"].isna().all() else round(classes["quality"].min())
        sampled = traits.groupby(["split", "class", "depth"]).head(_SAMPLED)["path"]
        dtypes, brightest = zip(*map(_range_of, sampled), strict=True)
        deep = [value for dtype, value in zip(dtypes, brightest, strict=True) if dtype == "uint16"]
        return cls(
            side=int(classes["side"].min()),
            quality=quality,
            grey=bool(classes["grey"].max() >= 0.5),
            dtype=dtypes[0] if len(set(dtypes)) == 1 and quality is None else "uint8",
            white=next(white for white in _WHITES if max(deep, default=0) <= white),
        )

    def __str__(self) -> str:
        kinds = {"uint8": "PNG", "uint16": "16-bit PNG"}
        kind = f"JPEG at quality {self.quality}" if self.quality else kinds.get(self.dtype, "TIFF")
        return f"{'grey' if self.grey else 'colour'} {kind}, with a shorter side of {self.side} px"

    @property
    def suffix(self) -> str:
        """That of the mended files."""
        if self.quality:
            return ".jpg"
        return ".png" if self.dtype in ("uint8", "uint16") else ".tif"

    def write(self, original: File, path: Path) -> None:
        """Write the pixels alone, since a colour profile or a comment can mark a class too."""
        values = self._mended(_values_of(original))
        if self.quality:
            Image.fromarray(values).save(path, quality=self.quality)
        elif self.suffix == ".png":
            path.write_bytes(imagecodecs.png_encode(values))
        else:
            tifffile.imwrite(path, values, photometric="minisblack" if self.grey else "rgb")

    def _mended(self, stored: np.ndarray) -> np.ndarray:
        """Return `[H, W]` or `[H, W, 3]`, from the `stored` values `[H, W, 1 or 3]`."""
        values = stored.astype(np.float32)
        if stored.dtype != self.dtype:
            values *= 255 / (self.white if stored.dtype == np.uint16 else 1)
        if self.grey and values.shape[2] == 3:
            values = values @ np.array(_LUMA, np.float32)[:, None]
        height, width = (round(n * self.side / min(values.shape[:2])) for n in values.shape[:2])
        planes = [
            np.asarray(Image.fromarray(plane).resize((width, height), Image.Resampling.LANCZOS))
            for plane in values.transpose(2, 0, 1)
        ]
        resized = np.stack(planes * (1 if self.grey else 3 // len(planes)), axis=2)
        if np.dtype(self.dtype).kind == "f":
            resized = resized.clip(0, 1)
        else:
            resized = resized.round().clip(0, np.iinfo(self.dtype).max)
        return np.ascontiguousarray(resized[..., 0] if self.grey else resized, self.dtype)


def _values_of(file: File) -> np.ndarray:
    """Return `[H, W, 1 or 3]`, with every bit that the file has."""
    picture = read_whole(file)
    values = np.atleast_3d(picture.values if isinstance(picture, Bands) else np.asarray(picture))
    if values.shape[2] not in (1, 3):
        raise InputError(f"{file} has {values.shape[2]} bands. Only grey or colour can be mended.")
    return values


def _range_of(file: File) -> tuple[str, float]:
    values = _values_of(file)
    return values.dtype.name, float(np.quantile(values, _BRIGHTEST))
