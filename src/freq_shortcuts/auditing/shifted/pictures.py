"""The shifted images that a report shows, or that a user is asked to label."""

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.shifted.features import are_pictures, with_white_of
from freq_shortcuts.auditing.shifted.result import Shift
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.models.binding import BoundModel

_SHOWN = 12  # images in a gallery
_GALLERY_SIDE = 96  # px, at most
_LABELLING_SIDE = 448


def probably_wrong(shift: Shift) -> pd.DataFrame:
    """Return the images that are most likely misclassified, with each kind of mistake in turn."""
    images = shift.images
    wrong = images[(images["chance_wrong"] > 0.5) & (images["class"] != images["predicted"])]
    wrong = wrong.sort_values("chance_wrong", ascending=False, kind="stable")
    turn = wrong.groupby(["class", "predicted"]).cumcount()
    return wrong.iloc[turn.argsort(kind="stable")].head(_SHOWN)


def unfamiliar(shift: Shift) -> pd.DataFrame:
    """Return some of the images that resemble no known class."""
    return shift.images[shift.images["unfamiliar"]].head(_SHOWN)


def pictures_of(
    shift: Shift, model: BoundModel, shifted: ImageSource, sample: AuditSample
) -> dict[int, Tensor]:
    """Return uint8 `[C, H, W]` for each such image, by its number among the `shifted` ones."""
    sides = dict.fromkeys(
        [*probably_wrong(shift)["image"], *unfamiliar(shift)["image"]], _GALLERY_SIDE
    )
    if len(shift.listed):
        sides |= dict.fromkeys(shift.to_label["image"], _LABELLING_SIDE)
    return {
        int(number): _picture(shifted.subset(torch.tensor([number])), side, model, sample)
        for number, side in sides.items()
    }


def _picture(one: ImageSource, longest: int, model: BoundModel, sample: AuditSample) -> Tensor:
    """Return the whole picture if it can be read so, and else the model's input."""
    shape = one.native_shape()
    if shape and are_pictures(one, sample):
        steps = Preprocessing(size=_shrunk(shape[1:], longest), mean=0, std=1, squash=True)
        images = model.read(one).prepared(with_white_of(model, steps))
    else:
        images = model.prepare(one)
    pixels = images.shown(images.inputs().float())
    size = _shrunk(tuple(pixels.shape[2:]), longest)
    return interpolate(pixels, size, mode="bilinear", antialias=True)[0]


def _shrunk(size: tuple[int, ...], longest: int) -> tuple[int, ...]:
    scale = min(longest / max(size), 1)
    return tuple(max(round(side * scale), 1) for side in size)
