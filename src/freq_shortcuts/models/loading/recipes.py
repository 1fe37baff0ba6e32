"""A library's own preprocessing: as our steps where they give the same, and else as it is."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from freq_shortcuts.images.preprocessing import Preparation, Preprocessing, Transform, probe_picture
from freq_shortcuts.utils.errors import InputError

_SHAPES = ((600, 400), (640, 427), (333, 500), (451, 300), (150, 113))  # margins odd and even
_SIDES = ("height", "width", "shortest_edge", "longest_edge")


def faithful(ours: Preprocessing, theirs: Callable[[Image.Image], Tensor]) -> Preparation:
    """Our own steps can be changed by the user, and keep pixels apart from their normalisation."""
    pictures = [probe_picture().resize(shape) for shape in _SHAPES]
    mean, std = (torch.tensor(values).view(-1, 1, 1) for values in (ours.mean, ours.std))
    wanted = [
        255 * (theirs(p.convert("L" if len(mean) == 1 else "RGB")) * std + mean) for p in pictures
    ]
    for rounding in ("nearest", "down"):
        steps = ours.changed({"crop_rounding": rounding})
        pairs = zip(map(steps.pixels, pictures), wanted, strict=True)
        if all(a.shape == b.shape and (a - b).abs().mean() < 0.5 for a, b in pairs):  # grey levels
            return steps
    return replace(Transform.of(theirs, ours.channels), eight_bits=True)


def _processed(processor: Any, picture: Image.Image) -> Tensor:
    inputs: Tensor = processor(picture, return_tensors="pt")["pixel_values"][0]
    return inputs


def of_processor(processor: Any, changes: Mapping[str, Any] | None = None) -> Preparation:
    """Of a Hugging Face image processor, with any `changes` to its size, mean and std."""
    processor = _changed(processor, changes or {})
    if _processed(processor, probe_picture()).ndim != 3:
        raise InputError(
            f"{type(processor).__name__} cuts images into patches, and an audit needs them whole. "
            "Use a checkpoint of a fixed size, not a NaFlex one."
        )
    theirs = replace(Transform.of(partial(_processed, processor), 3), eight_bits=True)
    size = theirs.shape[1:]
    try:
        shortest = processor.size.get("shortest_edge")
        resized = shortest or min(processor.size["height"], processor.size["width"])
        ours = Preprocessing(
            size=size,
            crop=getattr(processor, "crop_pct", None) or min(size) / resized,
            squash=not shortest,
            mean=processor.image_mean,
            std=processor.image_std,
            interpolation=Image.Resampling(int(processor.resample)).name.lower(),
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        return theirs
    return faithful(ours, theirs.function)


def _changed(processor: Any, changes: Mapping[str, Any]) -> Any:
    """A new size scales the resize and the crop alike."""
    processor = copy.deepcopy(processor)
    if "size" in changes:
        factor = changes["size"][0] / _processed(processor, probe_picture()).shape[1]
        for name in ("size", "crop_size"):
            if sides := getattr(processor, name, None):
                scaled = {key: round(factor * sides.get(key)) for key in _SIDES if sides.get(key)}
                setattr(processor, name, type(sides)(**scaled))
    if changes.keys() & {"mean", "std"}:
        for key, neutral in (("mean", 0.0), ("std", 1.0)):
            own = (
                getattr(processor, f"image_{key}")
                if getattr(processor, "do_normalize", 0)
                else None
            )
            values = list(changes.get(key) or own or (neutral,))
            setattr(processor, f"image_{key}", values * (3 // len(values)))
        processor.do_normalize = True
    return processor
