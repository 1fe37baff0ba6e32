"""Reading one image file."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from PIL import Image, ImageFile, ImageOps
from torch import Tensor

from freq_shortcuts.images import dicom
from freq_shortcuts.images.bands import (
    GREY_OR_RGB,
    WHITE_OF_16_BITS,
    Bands,
    Picture,
    band_count,
    check_bands,
)
from freq_shortcuts.images.limits import check_picture
from freq_shortcuts.images.packed_files import PackedFile
from freq_shortcuts.images.samples import Samples, samples_of
from freq_shortcuts.images.tar_files import TarMember
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.records import Record

File = Path | PackedFile | TarMember
EXTENSIONS = dicom.EXTENSIONS | frozenset(
    ".avif .bmp .gif .jfif .jpe .jpeg .jpg .pbm .pgm .png .pnm .ppm .tif .tiff .webp".split()
)
# The extensions of formats that we know to be pictures, but can't read.
OTHER_PICTURES = frozenset(
    ".arw .cr2 .cr3 .dng .exr .heic .heif .jp2 .jxl .nef .orf .psd .raf .svg .tga".split()
)
DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)
# The axes that each of EXIF's orientations reverses, after those from 5 on have swapped the two.
_REVERSED_AXES = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}
_SWAPPING_ORIENTATIONS = (5, 6, 7, 8)
_PACKED_GREY_LEVELS = {"L;2": 4, "L;4": 16}  # by Pillow's raw mode, for PNG in 2 and 4 bits


@dataclass(frozen=True)
class Reading(Record):
    """How a file becomes pixels, where loaders differ. The default is what a viewer shows."""

    upright: bool = True  # turned as its EXIF data says
    on_white: bool = True  # or else transparency is dropped, as `convert("RGB")` drops it
    white: int = WHITE_OF_16_BITS  # in 16-bit files


AS_SHOWN = Reading()
AS_STORED = Reading(upright=False, on_white=False)


def _opened(file: File | BinaryIO) -> ImageFile.ImageFile:
    """Return the file as Pillow opens it, with its pixels not yet decoded."""
    return Image.open(file.open("rb") if isinstance(file, PackedFile | TarMember) else file)


def _stream(file: File | BinaryIO) -> AbstractContextManager[BinaryIO]:
    """Return a context with the file's bytes. A stream that is open already is left open."""
    return file.open("rb") if isinstance(file, File) else nullcontext(file)


def outline(file: File) -> Image.Image:
    """Return a picture with the file's size, mode and format. Its pixels are not read.

    Of a file that Pillow doesn't read whole, `info` has the `depth` in words, the `bits` of a
    sample, the number of `bands`, and whether it is `turned` or `transparent`.
    """
    if isinstance(file, Path) and dicom.is_dicom(file):
        return dicom.outline(file)
    with _stream(file) as stream, samples_of(stream) as samples:
        if samples is None or samples.pillow_reads_all:
            return _opened(file)
    picture = Image.new("L" if samples.colours == 1 else "RGB", samples.size, None)
    picture.format = samples.format
    picture.info.update(
        depth=samples.depth,
        bits=samples.bits,
        bands=samples.colours,
        turned=samples.orientation != 1,
        transparent=samples.has_alpha,
    )
    return picture


def outlined_bands(picture: Image.Image) -> int:
    """Return the number of bands of the file that has this `outline`, without any alpha."""
    bands_of_mode = 1 if Image.getmodebase(picture.mode) == "L" else 3
    return int(picture.info.get("bands", bands_of_mode))


def read_whole(file: File | BinaryIO, reading: Reading = AS_SHOWN, channels: int = 3) -> Picture:
    """Return a file's picture with all its bits and bands, for a model with so many `channels`.

    A model that takes neither grey nor RGB gets every sample, even one that is marked as alpha.
    """
    if isinstance(file, Path) and dicom.is_dicom(file):
        check_picture(*dicom.outline(file).size)
        return dicom.read_dicom(file)
    every_sample = channels not in GREY_OR_RGB
    with _stream(file) as stream, samples_of(stream) as samples:
        if samples is not None and (every_sample or not samples.pillow_reads_all):
            return _from_samples(samples, reading, every_sample)
    with _opened(file) as picture:
        _scale_transparent_colour(picture)
        return as_read(picture, reading)


def read_picture(file: File | BinaryIO, reading: Reading = AS_SHOWN) -> Image.Image:
    """Return a file as a PIL image. The mode is L, RGB, or for deep grey I;16 or F."""
    picture = read_whole(file, reading)
    if not isinstance(picture, Bands):
        return picture
    if picture.count != 3:
        raise InputError(f"{file} has {picture.count} bands. Give grey or colour pictures.")
    return in_8_bits(picture, 3)


def _from_samples(samples: Samples, reading: Reading, every_sample: bool) -> Picture:
    """Return a file's samples as a PIL image where one can hold them, and else as `Bands`.

    With `every_sample`, alpha is kept as one more band.
    """
    check_picture(*samples.size)
    values = samples.read()
    if reading.upright:
        values = _upright(values, samples.orientation)
    if every_sample:
        values = values[..., : samples.count]
    elif samples.has_alpha and reading.on_white:
        alpha = values[..., samples.colours, None]
        values = _on_white(values[..., : samples.colours], alpha)
    else:
        values = values[..., : samples.colours]
    if values.shape[2] == 1:
        return as_read(Image.fromarray(values[..., 0]), reading)
    if values.shape[2] == 3 and values.dtype == np.uint8:
        return Image.fromarray(values)
    return Bands(values, None if reading.white == WHITE_OF_16_BITS else reading.white)


def _upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Return `values [H, W, C]` turned and mirrored as their EXIF `orientation` says."""
    if orientation in _SWAPPING_ORIENTATIONS:
        values = values.swapaxes(0, 1)
    return np.flip(values, _REVERSED_AXES.get(orientation, ()))


def _on_white(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Return the `colours` composited on a white background, in their own dtype."""
    is_float = colours.dtype.kind == "f"
    opaque = 1 if is_float else np.iinfo(colours.dtype).max
    composited = colours * (alpha / opaque) + (opaque - alpha)
    return np.asarray(composited if is_float else composited.round(), colours.dtype)


def _scale_transparent_colour(file: ImageFile.ImageFile) -> None:
    """Scale the transparent grey of a 2-bit or 4-bit PNG to 8 bits, in place.

    Pillow scales the pixels, but leaves the transparent colour as it is stored.
    """
    transparent = file.info.get("transparency")
    if file.format != "PNG" or transparent is None or not file.tile:
        return
    raw_mode = str(file.tile[0].args)
    n_levels = _PACKED_GREY_LEVELS.get(raw_mode)
    if n_levels is not None and transparent < n_levels:
        file.info["transparency"] = transparent * 255 // (n_levels - 1)


def as_read(picture: Image.Image, reading: Reading) -> Image.Image:
    """Return the picture turned and made opaque as `reading` says, in mode L, RGB, I;16 or F."""
    check_picture(*picture.size)
    picture = ImageOps.exif_transpose(picture) if reading.upright else picture
    if picture.mode == "F" or picture.mode.startswith("I"):
        return _deep_as_read(picture, reading)
    grey = picture.mode in ("1", "L", "LA")
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        if reading.on_white:
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    return picture.convert("L" if grey else "RGB")


def _deep_as_read(picture: Image.Image, reading: Reading) -> Image.Image:
    """Return a grey picture of more than 8 bits, in mode I;16 or F.

    It stays in I;16 if its white is that of 16 bits. In mode F, white is 1.
    """
    values = np.asarray(picture, dtype=np.float64)
    white = 1.0 if picture.mode == "F" else float(WHITE_OF_16_BITS)
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(f"its values lie outside 0 to {white:g}, so their scale is unknown")
    if "transparency" in picture.info and reading.on_white:
        values = np.where(values == picture.info["transparency"], white, values)
    if picture.mode == "F":
        return Image.fromarray(values.astype(np.float32))
    if reading.white == white:
        return Image.fromarray(values.astype(np.uint16))
    return Image.fromarray(values.astype(np.float32) / reading.white)


def is_deep(picture: Picture) -> bool:
    """Return whether it is a grey PIL image of more than 8 bits."""
    return isinstance(picture, Image.Image) and picture.mode in ("F", "I;16")


def deep_levels(picture: Image.Image, white: int = WHITE_OF_16_BITS) -> Image.Image:
    """Return a grey picture of more than 8 bits in mode F, from 0 to 1."""
    full_scale = 1 if picture.mode == "F" else white
    return Image.fromarray(np.asarray(picture, np.float32) / full_scale)


def in_8_bits(picture: Picture, channels: int) -> Image.Image:
    """Return the picture in mode L or RGB. Pillow's own conversion clips deep grey images."""
    if isinstance(picture, Bands):
        picture = _rounded(picture.levels(3).values)
    elif is_deep(picture):
        picture = _rounded(np.asarray(deep_levels(picture)))
    return picture.convert("L" if channels == 1 else "RGB")


def _rounded(levels: np.ndarray) -> Image.Image:
    """Return `levels` from 0 to 1 as an 8-bit picture."""
    return Image.fromarray(np.round(255 * levels.clip(0, 1)).astype(np.uint8))


def in_channels(picture: Picture, channels: int, white: int = WHITE_OF_16_BITS) -> Picture:
    """Return the picture for a model with so many `channels`, with none of its depth lost.

    A deep picture runs from 0 to 1. If it is grey, it keeps its one band, which stands for all.
    """
    if isinstance(picture, Bands):
        return picture.levels(channels, white)
    check_bands(band_count(picture), channels)
    return deep_levels(picture, white) if is_deep(picture) else in_8_bits(picture, channels)


def picture_tensor(picture: Picture) -> Tensor:
    """Return the picture's values as `[C, H, W]`."""
    values = np.array(picture.values if isinstance(picture, Bands) else picture)
    return torch.from_numpy(np.atleast_3d(values)).permute(2, 0, 1)
