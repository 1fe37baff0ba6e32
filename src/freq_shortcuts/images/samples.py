"""A file's samples as they are stored, for the files of which Pillow would lose some.

Pillow keeps the top 8 bits of 16-bit colour, and no more than four bands.
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image

from freq_shortcuts.images.bands import WHITE_OF_16_BITS
from freq_shortcuts.utils.process_state import silenced

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # classic and BigTIFF, in each byte order
_PNG = b"\x89PNG"
_COLOUR_PPM = b"P6"
_PNG_HEADER = struct.Struct(">16xIIBB")  # width, height, bit depth and colour type
_PNG_SAMPLES = {0: 1, 2: 3, 4: 2, 6: 4}  # by colour type. Type 3 is a palette
_BAND_AXES = "SCQ"  # tifffile's letters for samples, channels, and an axis of unknown meaning
_ALPHA = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
_GREY = tifffile.PHOTOMETRIC.MINISBLACK
_RGB = tifffile.PHOTOMETRIC.RGB


@dataclass(frozen=True)
class Samples:
    """What a file's header says, and `read`, which gives its values `[H, W, count]`.

    Where a viewer shows the file, the first `colours` samples are grey or RGB. Where the samples
    are only bands, all of them count as colours.
    """

    format: str
    size: tuple[int, int]
    count: int
    colours: int
    bits: int
    read: Callable[[], np.ndarray]
    has_alpha: bool = False  # in the sample after the colours
    orientation: int = 1  # as EXIF numbers it
    pillow_reads_all: bool = False  # of what a viewer shows

    @property
    def depth(self) -> str:
        """The depth in words, such as "16-bit colour"."""
        kind = {1: "grey", 3: "colour"}.get(self.colours, f"{self.colours}-band")
        return f"{self.bits}-bit {kind}"


@contextmanager
def samples_of(stream: BinaryIO) -> Iterator[Samples | None]:
    """Yield the samples of a TIFF, PNG or PPM file, or None if it has only one for each pixel."""
    start = stream.read(_PNG_HEADER.size)
    stream.seek(0)
    if start.startswith(_TIFF):
        with silenced("tifffile"), _as_value_error(), tifffile.TiffFile(stream) as file:
            yield _tiff_samples(file)
    elif start.startswith(_PNG) and len(start) == _PNG_HEADER.size:
        with _as_value_error():
            yield _png_samples(stream, *_PNG_HEADER.unpack(start))
    elif start.startswith(_COLOUR_PPM):
        yield _ppm_samples(stream)
    else:
        yield None


@contextmanager
def _as_value_error() -> Iterator[None]:
    """Turn the errors of decoding a damaged file into a `ValueError`.

    Each codec has an error of its own, and a damaged TIFF header leads to many more.
    """
    try:
        yield
    except (RuntimeError, LookupError, TypeError, ArithmeticError, struct.error) as error:
        raise ValueError(f"it is damaged ({error})") from None


def _tiff_samples(file: tifffile.TiffFile) -> Samples | None:
    """Return the samples of a TIFF's first picture, or None if it has no axis of bands."""
    series = file.series[0]
    page: Any = series.keyframe
    shape, axis = _band_axis(series)
    if axis is None:
        return None
    count = shape[axis]
    height, width = (length for n, length in enumerate(shape) if n != axis)
    is_grey = page.photometric == _GREY
    is_rgb = page.photometric == _RGB and count <= 4
    has_alpha = count in (2, 4) and any(extra in _ALPHA for extra in page.extrasamples)
    if has_alpha:
        colours = count - 1
    elif page.photometric in (_GREY, _RGB) and not is_rgb:
        colours = count
    else:
        colours = 3  # RGB, or CMYK and the like, which Pillow turns into it
    if is_rgb or (is_grey and has_alpha and count == 2):
        pillow_reads_all = page.bitspersample <= 8
    else:
        pillow_reads_all = page.photometric not in (_GREY, _RGB)

    def read() -> np.ndarray:
        values = series.asarray() if series.size == np.prod(shape) else page.asarray()
        return np.moveaxis(values.reshape(shape), axis, 2)

    return Samples(
        format="TIFF",
        size=(width, height),
        count=count,
        colours=colours,
        bits=page.bitspersample,
        read=read,
        has_alpha=has_alpha,
        orientation=int(page.tags.valueof("Orientation", 1)),
        pillow_reads_all=pillow_reads_all,
    )


def _band_axis(series: Any) -> tuple[tuple[int, ...], int | None]:
    """Return the shape of one picture of a TIFF, and which of its axes holds the bands.

    Of a document or a film, that is the first page.
    """
    all_axes = zip(series.shape, series.axes, strict=True)
    kept = [(length, name) for length, name in all_axes if length > 1]
    shape = tuple(length for length, _ in kept)
    axes = "".join(name for _, name in kept)
    if len(shape) == 3 and "Q" in axes:  # an array that was saved with no word on its axes
        shorter_end = 0 if shape[0] < shape[2] else 2
        return shape, shorter_end
    third_axis = axes.strip("YX")
    if len(shape) == 3 and third_axis in _BAND_AXES:
        return shape, axes.index(third_axis)
    page = series.keyframe
    sample_axis = page.axes.index("S") if "S" in page.axes else None
    return page.shape, sample_axis


def _png_samples(
    stream: BinaryIO, width: int, height: int, bits: int, colour_type: int
) -> Samples | None:
    """Return the samples of a PNG file, or None if it has only one for each pixel."""
    count = _PNG_SAMPLES.get(colour_type, 1)
    if count == 1:
        return None

    def read() -> np.ndarray:
        stream.seek(0)
        return np.asarray(imagecodecs.png_decode(stream.read()))

    header = Image.open(stream)
    is_tagged = bool(header.info.keys() & {"exif", "xmp", "Raw profile type exif"})
    return Samples(
        format="PNG",
        size=(width, height),
        count=count,
        colours=1 if count == 2 else 3,
        bits=bits,
        read=read,
        has_alpha=header.has_transparency_data,
        orientation=header.getexif().get(ExifTags.Base.Orientation, 1) if is_tagged else 1,
        pillow_reads_all=bits <= 8,
    )


def _ppm_samples(stream: BinaryIO) -> Samples | None:
    """Return the samples of a colour PPM file of more than 8 bits, or None for one of 8.

    The file states its white, which becomes that of 16 bits, as Pillow makes it for grey.
    """
    header = Image.open(stream)
    tile: Any = header.tile[0]
    white = tile.args[-1] if tile.codec_name == "ppm" else 255
    if white <= 255:
        return None

    def read() -> np.ndarray:
        stream.seek(tile.offset)
        values = np.frombuffer(stream.read(), ">u2", 3 * header.width * header.height)
        scaled = np.round(values * (WHITE_OF_16_BITS / white)).astype(np.uint16)
        return scaled.reshape(header.height, header.width, 3)

    return Samples("PPM", header.size, count=3, colours=3, bits=16, read=read)
