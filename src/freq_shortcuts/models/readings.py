"""Which reading of the files gives a model the pixels that it was trained on."""

import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from PIL import ExifTags, Image

from freq_shortcuts.images.bands import Bands
from freq_shortcuts.images.decoding import (
    AS_SHOWN,
    DECODING_ERRORS,
    File,
    Reading,
    outline,
    outlined_bands,
    read_whole,
)
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.preprocessing import Preparation, Transform
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.outputs import margins

_FILES_SCANNED = 1000  # about this many headers are read, the same number in each class
_MIN_SCANNED_PER_CLASS = 2
_MAX_FILES_TRIED = 100  # the model compares the readings on at most this many
_WHITE_LEVELS = (255, 1023, 4095, 16383)  # the largest values of 8, 10, 12 and 14 bits
_BRIGHT_QUANTILE = 0.95  # not the maximum: a burnt-in marker may be brighter than all of a scan
_THUMBNAIL_SIZE = (64, 64)  # on which a file's brightness is measured

# The fields of `Reading`, in the order in which they are chosen, and the files that each affects.
_AFFECTED_FILES = {
    "upright": "have an EXIF rotation",
    "on_white": "have transparency",
    "white": "use only some of their 16 bits",
}


def best_reading(
    files: ImageFiles, steps: Preparation, evaluator: Evaluator
) -> tuple[Reading, list[str]]:
    """Return the reading under which the model is right most often, and a sentence on each choice.

    Its fields are chosen one after another, each on a sample of the files that it may change.
    `steps` is the model's preprocessing.
    """
    per_class = max(_FILES_SCANNED // len(files.class_names), _MIN_SCANNED_PER_CLASS)
    files = files.subset(sample_each_class(files.labels, per_class, "readings"))
    fields_by_file = [_fields_that_may_matter(path) for path in files.paths]
    reading = AS_SHOWN
    remarks = []
    for field in _AFFECTED_FILES:
        is_affected = torch.tensor([field in fields for fields in fields_by_file])
        rows = is_affected.nonzero().flatten()
        if not len(rows):
            continue
        stride = len(rows) // _MAX_FILES_TRIED + 1
        choice = _choose_field(field, reading, files.subset(rows[::stride]), steps, evaluator)
        if choice is not None:
            reading, remark = choice
            remarks.append(remark)
    return reading, remarks


def _choose_field(
    field: str, current: Reading, files: ImageFiles, steps: Preparation, evaluator: Evaluator
) -> tuple[Reading, str] | None:
    """Return `current` with the value of `field` that does best on `files`, and a sentence on it.

    A tie goes to `current`. The result is None if there is no alternative, or the first one gives
    the same images.
    """
    options = [current, *_alternatives(current, field, files, steps)]
    image_sets = [replace(files, reading=option).prepared(steps) for option in options[:2]]
    if len(image_sets) < 2 or image_sets[0].fingerprint() == image_sets[1].fingerprint():
        return None
    image_sets += [replace(files, reading=option).prepared(steps) for option in options[2:]]

    n_correct = []
    for images in image_sets:
        is_correct = margins(evaluator.clean(images), images.labels) > 0
        n_correct.append(int(is_correct.sum()))
    ranked = sorted(range(len(options)), key=lambda index: -n_correct[index])
    best, second = ranked[:2]
    remark = (
        f"Some files {_AFFECTED_FILES[field]}. They are read {_describe(options[best], field)}: "
        f"the model is then right on {n_correct[best]} of {len(files.paths)} such files, and on "
        f"{n_correct[second]} {_describe(options[second], field)}."
    )
    return options[best], remark


def _fields_that_may_matter(file: File) -> set[str]:
    """Return the fields of `Reading` that may change this file, judging by its header."""
    with (
        suppress(*DECODING_ERRORS),
        warnings.catch_warnings(action="ignore"),
        outline(file) as header,
    ):
        has_metadata = header.info.keys() & {"exif", "xmp", "Raw profile type exif"}
        # The orientation 1 means that the picture is stored upright.
        is_turned = has_metadata and header.getexif().get(ExifTags.Base.Orientation, 1) != 1
        fields = set()
        if is_turned or header.info.get("turned"):
            fields.add("upright")
        if header.has_transparency_data or header.info.get("transparent"):
            fields.add("on_white")
        if header.mode.startswith("I") or header.info.get("bits") == 16:
            fields.add("white")
        return fields
    return set()  # an unreadable file is named when its pixels are read


def _alternatives(
    reading: Reading, field: str, files: ImageFiles, steps: Preparation
) -> list[Reading]:
    """Return the readings that differ from `reading` in `field`, and could suit the files."""
    if field == "upright":
        return [replace(reading, upright=False)]
    if field == "on_white":
        return [replace(reading, on_white=False)]
    if not _white_is_open(reading, files, steps):
        return []
    level = np.quantile([_bright_level(path) for path in files.paths], _BRIGHT_QUANTILE)
    return [replace(reading, white=white) for white in _WHITE_LEVELS if level <= white]


def _white_is_open(reading: Reading, files: ImageFiles, steps: Preparation) -> bool:
    """Return whether neither the user nor the transform has settled the value of white."""
    if not isinstance(steps, Transform):
        return steps.white == reading.white
    with outline(files.paths[0]) as first:
        return steps.rounds_16_bits(colour=outlined_bands(first) == 3)


def _bright_level(file: File) -> float:
    """Return the value that nearly all of a file's pixels stay below, or 0 if it is unreadable."""
    with suppress(*DECODING_ERRORS):
        small = read_whole(file).resize(_THUMBNAIL_SIZE, Image.Resampling.NEAREST)
        values = small.values if isinstance(small, Bands) else np.asarray(small)
        return float(np.quantile(values, _BRIGHT_QUANTILE))
    return 0.0


def _describe(reading: Reading, field: str) -> str:
    """Return the words that complete "They are read ..." for one field of the reading."""
    if field == "upright":
        return "turned upright" if reading.upright else "as they are stored"
    if field == "on_white":
        return "laid on white" if reading.on_white else "with the transparency dropped"
    return f"with white at {reading.white:,}"
