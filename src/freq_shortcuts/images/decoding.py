"""Reading one image file as a viewer shows it."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile, ImageOps

from freq_shortcuts.images import dicom
from freq_shortcuts.images.limits import MOST_PIXELS

EXTENSIONS = dicom.EXTENSIONS | frozenset(
    ".avif .bmp .gif .jfif .jpe .jpeg .jpg .pbm .pgm .png .pnm .ppm .tif .tiff .webp".split()
)
OTHER_PICTURES = frozenset(
    ".arw .cr2 .cr3 .dng .exr .heic .heif .jp2 .jxl .nef .orf .psd .raf .svg .tga".split()
)
DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)


def outline(path: Path) -> Image.Image:
    """For a file's size, mode and format. Its pixels are not read."""
    return dicom.outline(path) if dicom.is_dicom(path) else Image.open(path)


def read_picture(path: Path | BinaryIO) -> Image.Image:
    """Upright, with transparency laid on white. The mode is L, RGB, or for deep grey I;16 or F."""
    if isinstance(path, Path) and dicom.is_dicom(path):
        _check_size(dicom.outline(path))
        return dicom.read_dicom(path)
    with Image.open(path) as file:
        _check_size(file)
        _scale_transparent_colour(file)
        return as_shown(file)


def _check_size(picture: Image.Image) -> None:
    if picture.width * picture.height > MOST_PIXELS:
        raise ValueError(f"it has over {MOST_PIXELS:,} pixels")


def _scale_transparent_colour(file: ImageFile.ImageFile) -> None:
    """Pillow scales a PNG's pixels to 8 bits, but leaves the transparent colour as it is stored."""
    key, layout = file.info.get("transparency"), file.tile[0].args if file.tile else None
    if file.format != "PNG" or key is None:
        return
    if layout == "RGB;16B":
        file.info["transparency"] = tuple(value >> 8 for value in key)
    elif layout in ("L;2", "L;4") and key < (levels := 2 ** int(str(layout)[2])):
        file.info["transparency"] = key * 255 // (levels - 1)


def as_shown(picture: Image.Image) -> Image.Image:
    picture = ImageOps.exif_transpose(picture)
    if picture.mode == "F" or picture.mode.startswith("I"):
        return _deep(picture)
    grey = picture.mode in ("1", "L", "LA")
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("L" if grey else "RGB")


def _deep(picture: Image.Image) -> Image.Image:
    values = np.asarray(picture, dtype=np.float64)
    white = 1.0 if picture.mode == "F" else 65535.0
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(f"its values lie outside 0 to {white:g}, so their scale is unknown")
    if "transparency" in picture.info:
        values = np.where(values == picture.info["transparency"], white, values)
    return Image.fromarray(values.astype(np.float32 if picture.mode == "F" else np.uint16))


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
