"""DICOM files as a viewer shows them, and what their headers say of patient and device."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from freq_shortcuts.utils.errors import InputError, missing_extra

EXTENSIONS = frozenset({".dcm", ".dicom", ".ima"})
_COLUMNS = {
    "patient": ("PatientID",),
    "device": ("Manufacturer", "ManufacturerModelName"),
    "institution": ("InstitutionName",),
    "view": ("ViewPosition",),
}


def is_dicom(path: Path) -> bool:
    """Scanners often write them with no extension, or with a number in its place."""
    if (suffix := path.suffix.lower()) in EXTENSIONS:
        return True
    if (not suffix or suffix[1:].isdecimal()) and path.name != "DICOMDIR":
        with suppress(OSError), path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    return False


@contextmanager
def _opened(path: Path, pixels: bool) -> Iterator[Any]:
    """pydicom parses a value when it is asked for, and fails in many ways."""
    try:
        import pydicom
    except ImportError:
        raise missing_extra(f"The DICOM file {path}", "dicom") from None
    try:
        yield pydicom.dcmread(path, stop_before_pixels=not pixels)
    except (OSError, InputError):
        raise
    except Exception as error:
        raise ValueError(" ".join(str(error).split())[:200]) from None


def outline(path: Path) -> Image.Image:
    """A picture of the file's size and kind, whose pixels are not read."""
    with _opened(path, False) as header:
        if "Rows" not in header:
            raise ValueError("it holds no picture")
        grey = header.PhotometricInterpretation.startswith("MONO")
        picture = Image.new("F" if grey else "RGB", (header.Columns, header.Rows), None)
        picture.format = f"DICOM ({header.file_meta.TransferSyntaxUID.name})"
        picture.info["depth"] = f"{header.get('BitsStored')}-bit {'grey' if grey else 'colour'}"
        return picture


def read_dicom(path: Path) -> Image.Image:
    """In mode F from 0 for black to 1 for white, or in RGB."""
    with _opened(path, True) as file:
        from pydicom.pixels import apply_color_lut

        if (frames := int(file.get("NumberOfFrames") or 1)) > 1:
            raise ValueError(f"it holds {frames} frames, and each file must be one picture")
        stored, meaning = file.pixel_array, file.PhotometricInterpretation
        if meaning.startswith("MONO"):
            levels = _levels(stored, file)
            return Image.fromarray((1 - levels if meaning[-1] == "1" else levels).astype("float32"))
        bits = file.BitsStored
        if meaning == "PALETTE COLOR":
            stored = apply_color_lut(stored, file)[..., :3]
            bits = 16 if stored.max() > 255 else 8  # 8-bit palettes are often stored in 16
        return Image.fromarray(np.round(stored * (255 / (2**bits - 1))).astype("uint8"))


def _levels(stored: np.ndarray, file: Any) -> np.ndarray:
    """After the rescale and the first window. With no window, all that the bits hold is shown."""
    from pydicom.pixels import apply_modality_lut, apply_windowing

    for group in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
            file.update((file.get(group) or [{}])[0].get(name, [{}])[0])
    if tables := file.get("ModalityLUTSequence"):
        black, (values, white) = 0, _looked_up(stored, tables[0], file)
    else:
        ends = np.array([0, 2 ** (bits := file.get("BitsStored", 1)) - 1])
        ends -= file.get("PixelRepresentation", 0) * 2 ** (bits - 1)
        values = apply_modality_lut(stored, file)
        black, white = sorted(apply_modality_lut(ends, file))
    if tables := file.get("VOILUTSequence"):
        black, (values, white) = 0, _looked_up(values, tables[0], file, signed=black < 0)
    elif file.get("WindowCenter") is not None and file.get("WindowWidth") is not None:
        black, white = apply_windowing(np.array([-np.inf, np.inf]), file)
        values = apply_windowing(values, file)
    elif stored.dtype.kind == "f":
        raise ValueError("it holds floats and no window, so their scale is unknown")
    levels: np.ndarray = np.clip((values.astype(float) - black) / (white - black), 0, 1)
    return levels


def _looked_up(
    values: np.ndarray, table: Any, file: Any, signed: bool | None = None
) -> tuple[np.ndarray, int]:
    """The `values` after a lookup table (PS3.3 C.11.1.1.1 and C.11.2.1.1), and its white.

    White is the most that the bits in use can hold, since devices declare 16 and use fewer.
    """
    count, first, _ = map(int, table.LUTDescriptor)
    count, data = count % 2**16 or 2**16, table.LUTData
    if (values.dtype.kind == "i" if signed is None else signed) and first >= 2**15:
        first -= 2**16
    if isinstance(data, bytes):
        order = "<" if file.file_meta.TransferSyntaxUID.is_little_endian else ">"
        data = np.frombuffer(data, f"{order}u2")
    entries = np.atleast_1d(data).astype("<u2")
    if len(entries) < count:  # 8-bit entries, two to a word
        entries = entries.view(np.uint8)
    places = (np.round(values.astype(float)) - first).clip(0, count - 1).astype(int)
    return entries[places], 2 ** max(int(entries[:count].max()).bit_length(), 8) - 1


def header_columns(paths: Sequence[object]) -> pd.DataFrame:
    """A row for each file, and the columns that any header fills."""

    def row(path: object) -> list[str]:
        if isinstance(path, Path) and is_dicom(path):
            # A file that fails here is named when its pixels are read.
            with suppress(OSError, ValueError), _opened(path, False) as header:
                parts = ((str(header.get(key) or "") for key in keys) for keys in _COLUMNS.values())
                return [" ".join(words).strip() for words in parts]
        return [""] * len(_COLUMNS)

    with warnings.catch_warnings(action="ignore"):  # about values that we don't use
        table = pd.DataFrame(map(row, paths), columns=list(_COLUMNS), dtype=str)
    return table.loc[:, table.ne("").any()]
