"""DICOM files as a viewer shows them, and what their headers say of patient and device."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from freq_shortcuts.base.errors import InputError, missing_extra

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
    from pydicom.pixels import apply_modality_lut, apply_voi_lut

    for group in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
            file.update((file.get(group) or [{}])[0].get(name, [{}])[0])
    values = apply_modality_lut(stored, file)
    if tables := file.get("VOILUTSequence"):
        shown = apply_voi_lut(np.round(values).astype(np.int64), file)
        return shown / (2 ** tables[0].LUTDescriptor[2] - 1)
    if file.get("WindowCenter") is not None and file.get("WindowWidth") is not None:
        black, white = apply_voi_lut(np.array([-np.inf, np.inf]), file)
        values = apply_voi_lut(values, file)
    elif stored.dtype.kind == "f":
        raise ValueError("it holds floats and no window, so their scale is unknown")
    elif tables := file.get("ModalityLUTSequence"):
        black, white = 0, 2 ** tables[0].LUTDescriptor[2] - 1
    else:
        ends = np.array([0, 2**file.BitsStored - 1])
        ends -= file.PixelRepresentation * 2 ** (file.BitsStored - 1)
        black, white = sorted(apply_modality_lut(ends, file))
    levels: np.ndarray = np.clip((values.astype(float) - black) / (white - black), 0, 1)
    return levels


def header_columns(paths: Sequence[Path]) -> pd.DataFrame:
    """A row for each file, and the columns that any header fills."""

    def row(path: Path) -> list[str]:
        if is_dicom(path):
            # A file that fails here is named when its pixels are read.
            with suppress(OSError, ValueError), _opened(path, False) as header:
                parts = ((str(header.get(key) or "") for key in keys) for keys in _COLUMNS.values())
                return [" ".join(words).strip() for words in parts]
        return [""] * len(_COLUMNS)

    with warnings.catch_warnings(action="ignore"):  # about values that we don't use
        table = pd.DataFrame(map(row, paths), columns=list(_COLUMNS), dtype=str)
    return table.loc[:, table.ne("").any()]
