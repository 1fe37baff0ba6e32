"""Images and labels in an `.npz` file."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from freq_shortcuts.images.bands import GREY_OR_RGB, WHITE_OF_16_BITS, Bands, Picture
from freq_shortcuts.images.flags import classes_of_values
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.labelling import label_images
from freq_shortcuts.images.layouts.layout import Layout, Place
from freq_shortcuts.images.limits import MOST_ARRAY_BYTES
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.splits import SPLIT_KINDS
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.fingerprints import file_fingerprint, fingerprint
from freq_shortcuts.utils.tables import to_nfc

_IMAGES = ("images", "x", "imgs", "data", "arr_0")
_LABELS = ("labels", "y", "targets", "arr_1")
_NAMES = ("class_names", "classes")


def stored_images(place: Place) -> Layout | None:
    """The safetensors file that a pipeline wrote."""
    if place.path.suffix.lower() != ".safetensors":
        return None
    place.options.refuse(place.path, *ImageOptions.model_fields)
    return Layout(lambda _: ImageSet.load(place.path))


def npz_file(place: Place) -> Layout | None:
    """A split's arrays have its name before or after theirs, as in `x_test` or `test_images`."""
    if (path := place.path).suffix.lower() != ".npz" or path.is_dir():
        return None
    place.options.refuse(path, "image_root")
    with _arrays(path) as file:
        splits = {word for key in file for word in key.lower().split("_") if word in SPLIT_KINDS}
    return Layout(partial(_split_images, path, place.options), splits)


@contextmanager
def _arrays(path: Path) -> Iterator[Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > MOST_ARRAY_BYTES:
            raise InputError(f"{path} is over {MOST_ARRAY_BYTES >> 30} GB. Save a sample of it.")
        with np.load(path) as file:
            yield file
    except InputError:
        raise
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} can't be read ({error}). Save plain arrays of numbers or text with np.savez."
        ) from None


def _split_images(path: Path, options: ImageOptions, split: str | None) -> IndexedImages:
    with _arrays(path) as file:
        keys = {key.lower(): key for key in file}

        def array(given: str | None, names: tuple[str, ...], setting: str) -> np.ndarray:
            for name in [given.lower()] if given else names:
                for key in (f"{name}_{split}", f"{split}_{name}", name):
                    if key in keys:
                        return np.asarray(file[keys[key]])
            raise InputError(
                f"{path} has no array '{given or names[0]}', only {listing(file)}. Name the "
                f"right one in {setting}."
            )

        pixels = _channels_last(array(options.path_column, _IMAGES, "path_column"), path)
        labels = array(options.label_column, _LABELS, "label_column")
        groups = array(options.group_column, (), "group_column") if options.group_column else None
        known = next((_texts(file[keys[name]]) for name in _NAMES if name in keys), None)
    labels = labels.ravel() if labels.size == len(pixels) else labels
    if labels.shape[:1] != (len(pixels),) or (groups is not None and groups.size != len(pixels)):
        raise InputError(f"{path} has {len(pixels)} images. Give each one label, and one group.")
    classes = classes_of_values(list(labels), path, known, options.label)
    members = None if groups is None else _texts(groups)
    chosen = label_images(path, classes, options.class_names(), members)
    white = _white(pixels, path)

    def fetch(row: int) -> Picture:
        if white == WHITE_OF_16_BITS:
            deep = pixels[row].astype(np.uint16)
            return Image.fromarray(deep[..., 0]) if deep.shape[2] == 1 else Bands(deep)
        if pixels.shape[3] not in GREY_OR_RGB:
            return Bands(pixels[row].astype(np.float32 if white == 1 else np.uint8))
        values = np.round(pixels[row] * (255 / white)).astype(np.uint8)
        return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)

    origin = fingerprint(file_fingerprint(path), split, options.path_column)
    return IndexedImages.of(fetch, origin, chosen)


def _texts(values: np.ndarray) -> list[str]:
    return [to_nfc(v.decode() if isinstance(v, bytes) else v) for v in values.ravel().tolist()]


def _channels_last(pixels: np.ndarray, path: Path) -> np.ndarray:
    if pixels.ndim == 3:
        return pixels[..., None]
    if pixels.ndim != 4:
        raise InputError(
            f"The images in {path} have the shape {list(pixels.shape)}. Save [N, H, W], "
            "[N, H, W, C] or [N, C, H, W]."
        )
    _, first, _, last = pixels.shape
    if last in GREY_OR_RGB or (first not in GREY_OR_RGB and last <= first):
        return pixels
    return pixels.transpose(0, 2, 3, 1)


def _white(pixels: np.ndarray, path: Path) -> int:
    low, high = pixels.min(), pixels.max()
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return int(np.iinfo(pixels.dtype).max)
    if 0 <= low <= high <= 1:
        return 1
    if low >= 0 and high <= 255 and (pixels[:100] % 1 == 0).all():
        return 255
    raise InputError(
        f"The images in {path} run from {low:.3g} to {high:.3g}, so they seem normalised. Save "
        "pixels as uint8 or in [0, 1], or pass the tensor to fs.audit."
    )
