"""Images and labels in an `.npz` file."""

import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.fingerprints import file_fingerprint, fingerprint
from freq_shortcuts.base.tables import composed
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.labelling import label_images
from freq_shortcuts.images.limits import MOST_ARRAY_BYTES
from freq_shortcuts.images.one_hot import flagged_classes, is_flags
from freq_shortcuts.images.options import SPLIT_KINDS, ImageOptions, Purpose

_IMAGES = ("images", "x", "imgs", "data", "arr_0")
_LABELS = ("labels", "y", "targets", "arr_1")
_NAMES = ("class_names", "classes")


def npz_images(path: Path, options: ImageOptions, purpose: Purpose) -> IndexedImages:
    """A split's arrays have its name before or after theirs, as in `x_test` or `test_images`."""
    options.refuse(path, "image_root")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_ARRAY_BYTES:
                raise InputError(
                    f"{path} is over {MOST_ARRAY_BYTES >> 30} GB. Save a sample of it."
                )
        with np.load(path) as file:
            keys = {key.lower(): key for key in file}
            splits = {word for key in keys for word in key.split("_") if word in SPLIT_KINDS}
            split = options.chosen_split(path, splits, purpose)

            def array(given: str | None, names: tuple[str, ...], setting: str) -> np.ndarray:
                for name in [given.lower()] if given else names:
                    for key in (f"{name}_{split}", f"{split}_{name}", name):
                        if key in keys:
                            return np.asarray(file[keys[key]])
                raise InputError(
                    f"{path} has no array '{given or names[0]}', only {listing(file)}. Name the "
                    f"right one in {setting}."
                )

            pixels = array(options.path_column, _IMAGES, "path_column")
            labels = array(options.label_column, _LABELS, "label_column")
            groups = (
                array(options.group_column, (), "group_column") if options.group_column else None
            )
            known = next((file[keys[name]] for name in _NAMES if name in keys), None)
    except InputError:
        raise
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} can't be read ({error}). Save plain arrays of numbers or text with np.savez."
        ) from None
    pixels = _channels_last(pixels, path)
    labels = np.array(flagged_classes(labels, path)) if is_flags(labels) else labels
    if any(a is not None and a.size != len(pixels) for a in (labels, groups)):
        raise InputError(f"{path} has {len(pixels)} images. Give each one label, and one group.")
    names = _texts(labels.astype(int) if labels.dtype == bool else labels)
    classes = None if known is None else _texts(known)
    if classes and labels.dtype.kind in "iuf":
        if not 0 <= labels.min() <= labels.max() < len(classes):
            raise InputError(f"{path} names {len(classes)} classes. Number its labels from 0.")
        names = [classes[int(label)] for label in labels.flat]
    if classes and (unknown := set(names) - set(classes)):
        raise InputError(f"{path} has labels that its class names lack: {listing(unknown)}.")
    members = None if groups is None else _texts(groups)
    chosen = label_images(path, names, options.class_names(), members, classes)
    white = _white(pixels, path)

    def fetch(row: int) -> Image.Image:
        if white == 65535 and pixels.shape[3] == 1:
            return Image.fromarray(pixels[row, ..., 0].astype(np.uint16))
        values = np.round(pixels[row] * (255 / white)).astype(np.uint8)
        return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)

    origin = fingerprint(file_fingerprint(path), split, options.path_column)
    return IndexedImages.of(fetch, origin, chosen)


def _texts(values: np.ndarray) -> list[str]:
    return [composed(v.decode() if isinstance(v, bytes) else v) for v in values.ravel().tolist()]


def _channels_last(pixels: np.ndarray, path: Path) -> np.ndarray:
    if pixels.ndim == 3:
        return pixels[..., None]
    if pixels.ndim == 4 and pixels.shape[3] in (1, 3):
        return pixels
    if pixels.ndim == 4 and pixels.shape[1] in (1, 3):
        return pixels.transpose(0, 2, 3, 1)
    raise InputError(
        f"The images in {path} have the shape {list(pixels.shape)}. Save [N, H, W], or 1 or 3 "
        "channels as [N, H, W, C] or [N, C, H, W]."
    )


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
