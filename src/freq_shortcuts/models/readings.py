"""Which reading of the files gives a model the pixels that it was trained on."""

import warnings
from collections.abc import Iterator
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

_SCANNED, _TRIED = 1000, 100
_WHITES = (255, 1023, 4095, 16383)
_NEARLY_ALL = 0.95  # of a scan's pixels; a burnt-in marker may be brighter than any of them
_SUBJECTS = {
    "upright": "have an EXIF rotation",
    "on_white": "have transparency",
    "white": "use only some of their 16 bits",
}


def best_reading(
    files: ImageFiles, steps: Preparation, evaluator: Evaluator
) -> tuple[Reading, list[str]]:
    """That under which the model is right most often, and a sentence for each choice in it."""
    most = max(_SCANNED // len(files.class_names), 2)
    files = files.subset(sample_each_class(files.labels, most, "readings"))
    doubts, reading, remarks = list(map(_doubts, files.paths)), AS_SHOWN, []
    for name, subject in _SUBJECTS.items():
        rows = torch.tensor([name in found for found in doubts]).nonzero().flatten()
        some = files.subset(rows[:: len(rows) // _TRIED + 1])
        options = [reading, *_others(reading, name, some, steps)] if len(rows) else []
        sets = [replace(some, reading=option).prepared(steps) for option in options[:2]]
        if len(sets) < 2 or sets[0].fingerprint() == sets[1].fingerprint():
            continue
        sets += [replace(some, reading=option).prepared(steps) for option in options[2:]]
        right = [int((margins(evaluator.clean(s), s.labels) > 0).sum()) for s in sets]
        best, second = sorted(range(len(right)), key=lambda n: -right[n])[:2]
        reading = options[best]
        remarks.append(
            f"Some files {subject}. They are read {_words(reading, name)}: the model is then right "
            f"on {right[best]} of {len(some.paths)} such files, and on {right[second]} "
            f"{_words(options[second], name)}."
        )
    return reading, remarks


def _doubts(file: File) -> set[str]:
    """The fields of `Reading` that may change this file."""
    with (
        suppress(*DECODING_ERRORS),
        warnings.catch_warnings(action="ignore"),
        outline(file) as seen,
    ):
        tagged = seen.info.keys() & {"exif", "xmp", "Raw profile type exif"}
        turned = tagged and seen.getexif().get(ExifTags.Base.Orientation, 1) != 1
        found = {
            "upright": turned or seen.info.get("turned"),
            "on_white": seen.has_transparency_data or seen.info.get("transparent"),
            "white": seen.mode.startswith("I") or seen.info.get("bits") == 16,
        }
        return {name for name, applies in found.items() if applies}
    return set()  # the file is named when its pixels are read


def _others(
    reading: Reading, name: str, files: ImageFiles, steps: Preparation
) -> Iterator[Reading]:
    if name != "white":
        yield replace(reading, **{name: False})
    elif _white_is_open(reading, files, steps):
        level = np.quantile(list(map(_brightest, files.paths)), _NEARLY_ALL)
        yield from (replace(reading, white=white) for white in _WHITES if level <= white)


def _white_is_open(reading: Reading, files: ImageFiles, steps: Preparation) -> bool:
    """Return whether neither the user nor the transform has settled the value of white."""
    if not isinstance(steps, Transform):
        return steps.white == reading.white
    with outline(files.paths[0]) as first:
        return steps.rounds_16_bits(colour=outlined_bands(first) == 3)


def _brightest(file: File) -> float:
    with suppress(*DECODING_ERRORS):
        small = read_whole(file).resize((64, 64), Image.Resampling.NEAREST)
        values = small.values if isinstance(small, Bands) else np.asarray(small)
        return float(np.quantile(values, _NEARLY_ALL))
    return 0.0


def _words(reading: Reading, name: str) -> str:
    return {
        "upright": "turned upright" if reading.upright else "as they are stored",
        "on_white": "laid on white" if reading.on_white else "with the transparency dropped",
        "white": f"with white at {reading.white:,}",
    }[name]
