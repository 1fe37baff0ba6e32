"""Reading one image file."""

from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile, ImageOps

from freq_shortcuts.images import dicom
from freq_shortcuts.images.limits import check_picture
from freq_shortcuts.images.packed_files import PackedFile
from freq_shortcuts.utils.records import Record

File = Path | PackedFile
EXTENSIONS = dicom.EXTENSIONS | frozenset(
    ".avif .bmp .gif .jfif .jpe .jpeg .jpg .pbm .pgm .png .pnm .ppm .tif .tiff .webp".split()
)
OTHER_PICTURES = frozenset(
    ".arw .cr2 .cr3 .dng .exr .heic .heif .jp2 .jxl .nef .orf .psd .raf .svg .tga".split()
)
DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)


@dataclass(frozen=True)
class Reading(Record):
    """How a file becomes pixels, where loaders differ. The default is what a viewer shows."""

    upright: bool = True  # turned as its EXIF data says
    on_white: bool = True  # or else transparency is dropped, as `convert("RGB")` drops it
    white: int = 65535  # in 16-bit files


AS_SHOWN, AS_STORED = Reading(), Reading(upright=False, on_white=False)


def _opened(file: File | BinaryIO) -> ImageFile.ImageFile:
    return Image.open(file.open("rb") if isinstance(file, PackedFile) else file)


def outline(file: File) -> Image.Image:
    """For a file's size, mode and format. Its pixels are not read."""
    return dicom.outline(file) if isinstance(file, Path) and dicom.is_dicom(file) else _opened(file)


def read_picture(file: File | BinaryIO, reading: Reading = AS_SHOWN) -> Image.Image:
    """The mode is L, RGB, or for deep grey I;16 or F."""
    if isinstance(file, Path) and dicom.is_dicom(file):
        check_picture(*dicom.outline(file).size)
        return dicom.read_dicom(file)
    with _opened(file) as picture:
        _scale_transparent_colour(picture)
        return as_read(picture, reading)


def _scale_transparent_colour(file: ImageFile.ImageFile) -> None:
    """Pillow scales a PNG's pixels to 8 bits, but leaves the transparent colour as it is stored."""
    key, layout = file.info.get("transparency"), file.tile[0].args if file.tile else None
    if file.format != "PNG" or key is None:
        return
    if layout == "RGB;16B":
        file.info["transparency"] = tuple(value >> 8 for value in key)
    elif layout in ("L;2", "L;4") and key < (levels := 2 ** int(str(layout)[2])):
        file.info["transparency"] = key * 255 // (levels - 1)


def as_read(picture: Image.Image, reading: Reading) -> Image.Image:
    check_picture(*picture.size)
    picture = ImageOps.exif_transpose(picture) if reading.upright else picture
    if picture.mode == "F" or picture.mode.startswith("I"):
        return _deep(picture, reading)
    grey = picture.mode in ("1", "L", "LA")
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        if reading.on_white:
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    return picture.convert("L" if grey else "RGB")


def _deep(picture: Image.Image, reading: Reading) -> Image.Image:
    values = np.asarray(picture, dtype=np.float64)
    white = 1.0 if picture.mode == "F" else 65535.0
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(f"its values lie outside 0 to {white:g}, so their scale is unknown")
    if "transparency" in picture.info and reading.on_white:
        values = np.where(values == picture.info["transparency"], white, values)
    if picture.mode == "F":
        return Image.fromarray(values.astype(np.float32))
    if reading.white == white:
        return Image.fromarray(values.astype(np.uint16))
    return Image.fromarray(values.astype(np.float32) / reading.white)


def is_deep(picture: Image.Image) -> bool:
    return picture.mode in ("F", "I;16")


def deep_levels(picture: Image.Image, white: int = 65535) -> Image.Image:
    """A deep picture in mode F, from 0 to 1."""
    return Image.fromarray(np.asarray(picture, np.float32) / (1 if picture.mode == "F" else white))


def in_8_bits(picture: Image.Image, channels: int) -> Image.Image:
    """Pillow's own conversion clips deep grey images instead of scaling them."""
    if is_deep(picture):
        picture = Image.fromarray(np.round(255 * np.asarray(deep_levels(picture))).astype(np.uint8))
    return picture.convert("L" if channels == 1 else "RGB")
