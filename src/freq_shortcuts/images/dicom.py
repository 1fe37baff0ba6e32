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
_PREAMBLE_BYTES = 128  # at the start of a file, before the magic word
_MAGIC = b"DICM"
_MAX_MESSAGE_LENGTH = 200  # of an error of pydicom's that is passed on
# The columns that a header can fill, each with the keywords whose values it joins.
_COLUMNS = {
    "patient": ("PatientID",),
    "device": ("Manufacturer", "ManufacturerModelName"),
    "institution": ("InstitutionName",),
    "view": ("ViewPosition",),
}


def is_dicom(path: Path) -> bool:
    """Return whether a file is DICOM, by its extension or else by its first bytes.

    Scanners often write them with no extension, or with a number in its place.
    """
    suffix = path.suffix.lower()
    if suffix in EXTENSIONS:
        return True
    if (not suffix or suffix[1:].isdecimal()) and path.name != "DICOMDIR":
        with suppress(OSError), path.open("rb") as file:
            start = file.read(_PREAMBLE_BYTES + len(_MAGIC))
            return start[_PREAMBLE_BYTES:] == _MAGIC
    return False


@contextmanager
def _opened(path: Path, pixels: bool) -> Iterator[Any]:
    """Yield pydicom's dataset of a file, with or without its `pixels`.

    pydicom parses a value when it is asked for, and fails in many ways. So an error inside the
    `with` block becomes a `ValueError`, unless it is an `OSError` or an `InputError`.
    """
    try:
        import pydicom
    except ImportError:
        raise missing_extra(f"The DICOM file {path}", "dicom") from None
    try:
        yield pydicom.dcmread(path, stop_before_pixels=not pixels)
    except (OSError, InputError):
        raise
    except Exception as error:
        raise ValueError(" ".join(str(error).split())[:_MAX_MESSAGE_LENGTH]) from None


def outline(path: Path) -> Image.Image:
    """Return a picture of the file's size and kind, whose pixels are not read."""
    with _opened(path, pixels=False) as header:
        if "Rows" not in header:
            raise ValueError("it holds no picture")
        grey = header.PhotometricInterpretation.startswith("MONO")
        picture = Image.new("F" if grey else "RGB", (header.Columns, header.Rows), None)
        picture.format = f"DICOM ({header.file_meta.TransferSyntaxUID.name})"
        picture.info["depth"] = f"{header.get('BitsStored')}-bit {'grey' if grey else 'colour'}"
        return picture


def read_dicom(path: Path) -> Image.Image:
    """Return the file's picture in mode F, from 0 for black to 1 for white, or in RGB."""
    with _opened(path, pixels=True) as file:
        from pydicom.pixels import apply_color_lut

        frames = int(file.get("NumberOfFrames") or 1)
        if frames > 1:
            raise ValueError(f"it holds {frames} frames, and each file must be one picture")
        stored = file.pixel_array
        interpretation = file.PhotometricInterpretation
        if interpretation.startswith("MONO"):
            levels = _grey_levels(stored, file)
            if interpretation.endswith("1"):  # in MONOCHROME1, the lowest value is white
                levels = 1 - levels
            return Image.fromarray(levels.astype("float32"))
        bits = file.BitsStored
        if interpretation == "PALETTE COLOR":
            stored = apply_color_lut(stored, file)[..., :3]
            bits = 16 if stored.max() > 255 else 8  # 8-bit palettes are often stored in 16
        return Image.fromarray(np.round(stored * (255 / (2**bits - 1))).astype("uint8"))


def _grey_levels(stored: np.ndarray, file: Any) -> np.ndarray:
    """Return the `stored` values from 0 to 1, after the file's rescale and its first window.

    With no window, all that the bits hold is shown.
    """
    from pydicom.pixels import apply_windowing

    _lift_functional_groups(file)
    values, black, white = _rescaled(stored, file)
    if tables := file.get("VOILUTSequence"):
        values, white = _looked_up(values, tables[0], file, signed=black < 0)
        black = 0
    elif file.get("WindowCenter") is not None and file.get("WindowWidth") is not None:
        black, white = apply_windowing(np.array([-np.inf, np.inf]), file)
        values = apply_windowing(values, file)
    elif stored.dtype.kind == "f":
        raise ValueError("it holds floats and no window, so their scale is unknown")
    levels: np.ndarray = np.clip((values.astype(float) - black) / (white - black), 0, 1)
    return levels


def _lift_functional_groups(file: Any) -> None:
    """Copy any rescale and window from the file's functional groups to its top level."""
    for group_keyword in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        first_group = (file.get(group_keyword) or [{}])[0]
        for keyword in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
            file.update(first_group.get(keyword, [{}])[0])


def _rescaled(stored: np.ndarray, file: Any) -> tuple[np.ndarray, float, float]:
    """Return the values after the modality's table or rescale, and their black and white."""
    from pydicom.pixels import apply_modality_lut

    if tables := file.get("ModalityLUTSequence"):
        values, table_white = _looked_up(stored, tables[0], file, signed=stored.dtype.kind == "i")
        return values, 0, table_white
    bits = file.get("BitsStored", 1)
    stored_range = np.array([0, 2**bits - 1])
    # PixelRepresentation is 1 for signed values, whose range lies lower by half.
    stored_range -= file.get("PixelRepresentation", 0) * 2 ** (bits - 1)
    values = apply_modality_lut(stored, file)
    black, white = sorted(apply_modality_lut(stored_range, file))
    return values, black, white


def _looked_up(values: np.ndarray, table: Any, file: Any, signed: bool) -> tuple[np.ndarray, int]:
    """Return the `values` after a lookup table (PS3.3 C.11.1.1.1 and C.11.2.1.1), and its white.

    `signed` says whether the values can be negative. White is the most that the bits in use can
    hold, since devices declare 16 and use fewer.
    """
    declared_entries, first_mapped, _ = map(int, table.LUTDescriptor)
    n_entries = declared_entries % 2**16 or 2**16  # the standard writes 65,536 as 0
    if signed and first_mapped >= 2**15:  # a negative number that was read as unsigned
        first_mapped -= 2**16
    data = table.LUTData
    if isinstance(data, bytes):
        byte_order = "<" if file.file_meta.TransferSyntaxUID.is_little_endian else ">"
        data = np.frombuffer(data, f"{byte_order}u2")
    entries = np.atleast_1d(data).astype("<u2")
    if len(entries) < n_entries:  # 8-bit entries, two to a word
        entries = entries.view(np.uint8)
    indices = (np.round(values.astype(float)) - first_mapped).clip(0, n_entries - 1).astype(int)
    looked_up = entries[indices]
    bits_in_use = max(int(entries[:n_entries].max()).bit_length(), 8)
    return looked_up, 2**bits_in_use - 1


def header_columns(paths: Sequence[object]) -> pd.DataFrame:
    """Return a row for each file, with those of the `_COLUMNS` that any header fills."""
    with warnings.catch_warnings(action="ignore"):  # about values that we don't use
        table = pd.DataFrame(map(_header_row, paths), columns=list(_COLUMNS), dtype=str)
    return table.loc[:, table.ne("").any()]


def _header_row(path: object) -> list[str]:
    """Return a file's text for each of the `_COLUMNS`. All are empty unless it is sound DICOM."""
    if isinstance(path, Path) and is_dicom(path):
        # A file that fails here is named when its pixels are read.
        with suppress(OSError, ValueError), _opened(path, pixels=False) as header:
            row = []
            for keywords in _COLUMNS.values():
                words = [str(header.get(keyword) or "") for keyword in keywords]
                row.append(" ".join(words).strip())
            return row
    return [""] * len(_COLUMNS)
