"""Images and labels as arrays: in an `.npz` file, or in a safetensors file of our own."""

import zipfile
from collections.abc import Iterator, Sequence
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

# The usual names of the arrays, in the order in which they are looked for.
_IMAGE_ARRAYS = ("images", "x", "imgs", "data", "arr_0")
_LABEL_ARRAYS = ("labels", "y", "targets", "arr_1")
_CLASS_NAME_ARRAYS = ("class_names", "classes")
_WHITE_OF_8_BITS = 255
_IMAGES_CHECKED = 100  # for pixels that are whole numbers; a round figure
_GIGABYTE = 1 << 30


def stored_images(place: Place) -> Layout | None:
    """Return the layout of a safetensors file that a pipeline wrote, or None for another place."""
    if place.path.suffix.lower() != ".safetensors":
        return None
    place.options.refuse(place.path, *ImageOptions.model_fields)
    return Layout(lambda _: ImageSet.load(place.path))


def npz_file(place: Place) -> Layout | None:
    """Return the layout of an `.npz` file, or None for another place.

    A split's arrays have its name before or after theirs, as in `x_test` or `test_images`.
    """
    path = place.path
    if path.suffix.lower() != ".npz" or path.is_dir():
        return None
    place.options.refuse(path, "image_root")
    with _open_npz(path) as file:
        splits = {word for key in file for word in key.lower().split("_") if word in SPLIT_KINDS}
    return Layout(partial(_read_split, path, place.options), splits)


@contextmanager
def _open_npz(path: Path) -> Iterator[Any]:
    """Yield the open file. One that is too large, or fails while it is read, is an `InputError`."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked_size = sum(entry.file_size for entry in archive.infolist())
        if unpacked_size > MOST_ARRAY_BYTES:
            gigabytes = MOST_ARRAY_BYTES // _GIGABYTE
            raise InputError(f"{path} is over {gigabytes} GB. Save a sample of it.")
        with np.load(path) as file:
            yield file
    except InputError:
        raise
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} can't be read ({error}). Save plain arrays of numbers or text with np.savez."
        ) from None


def _read_split(path: Path, options: ImageOptions, split: str | None) -> IndexedImages:
    """Return the labelled images of one `split` of the `.npz` file at `path`."""
    with _open_npz(path) as file:
        keys = {key.lower(): key for key in file}

        def find_array(given: str | None, usual_names: Sequence[str], setting: str) -> np.ndarray:
            """Return the array that the user has `given` in `setting`, or one of a usual name."""
            names = [given.lower()] if given else usual_names
            for name in names:
                for key in (f"{name}_{split}", f"{split}_{name}", name):
                    if key in keys:
                        return np.asarray(file[keys[key]])
            raise InputError(
                f"{path} has no array '{given or usual_names[0]}', only {listing(file)}. Name the "
                f"right one in {setting}."
            )

        pixels = _channels_last(find_array(options.path_column, _IMAGE_ARRAYS, "path_column"), path)
        labels = find_array(options.label_column, _LABEL_ARRAYS, "label_column")
        groups = None
        if options.group_column:
            groups = find_array(options.group_column, (), "group_column")
        name_keys = [keys[name] for name in _CLASS_NAME_ARRAYS if name in keys]
        class_names = _texts(file[name_keys[0]]) if name_keys else None

    if labels.size == len(pixels):
        labels = labels.ravel()
    labels_fit = labels.shape[:1] == (len(pixels),)
    groups_fit = groups is None or groups.size == len(pixels)
    if not (labels_fit and groups_fit):
        raise InputError(f"{path} has {len(pixels)} images. Give each one label, and one group.")
    classes = classes_of_values(list(labels), path, class_names, options.label)
    group_names = None if groups is None else _texts(groups)
    labelling = label_images(path, classes, options.class_names(), group_names)
    white = _white_level(pixels, path)

    def fetch(row: int) -> Picture:
        return _as_picture(pixels[row], white)

    origin = fingerprint(file_fingerprint(path), split, options.path_column)
    return IndexedImages.of(fetch, origin, labelling)


def _as_picture(pixels: np.ndarray, white: int) -> Picture:
    """Return `[H, W, C]` pixels as a Pillow image, or as `Bands` where Pillow can't hold them."""
    channels = pixels.shape[2]
    if white == WHITE_OF_16_BITS:
        deep = pixels.astype(np.uint16)
        return Image.fromarray(deep[..., 0]) if channels == 1 else Bands(deep)
    if channels not in GREY_OR_RGB:
        return Bands(pixels.astype(np.float32 if white == 1 else np.uint8))
    values = np.round(pixels * (_WHITE_OF_8_BITS / white)).astype(np.uint8)
    return Image.fromarray(values[..., 0] if channels == 1 else values)


def _texts(array: np.ndarray) -> list[str]:
    """Return the array's values as a flat list of texts."""
    values = array.ravel().tolist()
    return [to_nfc(value.decode() if isinstance(value, bytes) else value) for value in values]


def _channels_last(pixels: np.ndarray, path: Path) -> np.ndarray:
    """Return the images as `[N, H, W, C]`. Their shape tells which axis holds the channels."""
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


def _white_level(pixels: np.ndarray, path: Path) -> int:
    """Return the value that stands for white: 1, 255 or 65535. Refuse normalised images."""
    low = pixels.min()
    high = pixels.max()
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:  # uint8 or uint16
        return int(np.iinfo(pixels.dtype).max)
    if 0 <= low <= high <= 1:
        return 1
    if low >= 0 and high <= _WHITE_OF_8_BITS and (pixels[:_IMAGES_CHECKED] % 1 == 0).all():
        return _WHITE_OF_8_BITS
    raise InputError(
        f"The images in {path} run from {low:.3g} to {high:.3g}, so they seem normalised. Save "
        "pixels as uint8 or in [0, 1], or pass the tensor to fs.audit."
    )
