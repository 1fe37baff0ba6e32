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

# Sizes of pictures on which two preprocessings are compared. Their margins are odd and even.
_PICTURE_SIZES = ((600, 400), (640, 427), (333, 500), (451, 300), (150, 113))
_SIDES = ("height", "width", "shortest_edge", "longest_edge")  # the keys of a processor's sizes
_MAX_MEAN_DIFFERENCE = 0.5  # in grey levels of 0 to 255, between pictures that count as the same


def faithful(ours: Preprocessing, theirs: Callable[[Image.Image], Tensor]) -> Preparation:
    """Return `ours` if it gives the same pixels as a library's transform, and else `theirs`.

    Both ways of rounding a crop's margins are tried. Our own steps are preferred, since they can
    be changed by the user, and keep pixels apart from their normalisation.
    """
    pictures = [probe_picture().resize(size) for size in _PICTURE_SIZES]
    mean = torch.tensor(ours.mean).view(-1, 1, 1)
    std = torch.tensor(ours.std).view(-1, 1, 1)
    mode = "L" if len(mean) == 1 else "RGB"
    their_pixels = [255 * (theirs(picture.convert(mode)) * std + mean) for picture in pictures]
    for rounding in ("nearest", "down"):
        candidate = ours.changed({"crop_rounding": rounding})
        pairs = zip(pictures, their_pixels, strict=True)
        if all(_same_pixels(candidate.pixels(picture), expected) for picture, expected in pairs):
            return candidate
    return replace(Transform.of(theirs, ours.channels), eight_bits=True)


def _same_pixels(ours: Tensor, theirs: Tensor) -> bool:
    """Return whether two pictures have the same shape, and differ only by rounding."""
    return ours.shape == theirs.shape and bool((ours - theirs).abs().mean() < _MAX_MEAN_DIFFERENCE)


def _processed(processor: Any, picture: Image.Image) -> Tensor:
    """Return the model's input that a Hugging Face image processor makes of one picture."""
    inputs: Tensor = processor(picture, return_tensors="pt")["pixel_values"][0]
    return inputs


def of_processor(processor: Any, changes: Mapping[str, Any] | None = None) -> Preparation:
    """Return the preprocessing of a Hugging Face image processor, as our own steps if possible.

    `changes` may give another `size`, `mean` or `std`.
    """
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
    """Return a copy of the image processor, with any `size`, `mean` and `std` in `changes`."""
    processor = copy.deepcopy(processor)
    if "size" in changes:
        _set_height(processor, changes["size"][0])
    if "mean" in changes or "std" in changes:
        _set_normalisation(processor, changes)
    return processor


def _set_height(processor: Any, height: int) -> None:
    """Scale the processor's resize and its crop alike, so that its output has this `height`."""
    factor = height / _processed(processor, probe_picture()).shape[1]
    for name in ("size", "crop_size"):
        if sides := getattr(processor, name, None):
            scaled = {key: round(factor * sides.get(key)) for key in _SIDES if sides.get(key)}
            setattr(processor, name, type(sides)(**scaled))


def _set_normalisation(processor: Any, changes: Mapping[str, Any]) -> None:
    """Make the processor normalise with the `mean` and `std` in `changes`.

    One that isn't given stays the processor's own, or is neutral if it didn't normalise before.
    """
    normalises = getattr(processor, "do_normalize", False)
    for key, neutral in (("mean", 0.0), ("std", 1.0)):
        own = getattr(processor, f"image_{key}") if normalises else None
        values = list(changes.get(key) or own or (neutral,))
        repeats = 3 // len(values)  # one value stands for all three channels
        setattr(processor, f"image_{key}", values * repeats)
    processor.do_normalize = True
