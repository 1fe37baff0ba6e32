"""Which images carry a cue, and whose answers rest on it."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from freq_shortcuts.cues.cue import Cue
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator

_DONORS = 2
_SHOWN, _THUMBNAIL = 4, 96
Gallery = tuple[Tensor, Tensor]  # the images' row numbers, and their uint8 thumbnails


def strengths_of(cue: Cue, images: ImageSet) -> Tensor:
    return torch.cat([cue.measure(batch).cpu().double() for batch in images.batches()])


def resting(
    evaluator: Evaluator, images: ImageSet, opposite: ImageSet, cue: Cue, label: int, own: bool
) -> Tensor:
    """Bool `[N]`: whether each answer changes when the `images` are made like the `opposite` ones.

    They are those that are taken for the class `label`, or if not `own`, for the other class. An
    answer that donors of their own side change too is only damaged.
    """
    assert images.logits is not None
    answers = images.logits.argmax(1)

    def kept(donors: ImageSet, holding: bool) -> Tensor:
        """Only donors that are clearly of their side will do."""
        order = strengths_of(cue, donors).argsort(descending=holding, stable=True)
        clear, shares = order[: max(1, len(order) // 2)], []
        for turn in range(_DONORS if cue.replaced else 1):

            def build(part: slice, turn: int = turn) -> Tensor:
                rows = clear[(torch.arange(len(images))[part] + turn) % len(clear)]
                batch, given = images[part].to(evaluator.device), donors[rows].to(evaluator.device)
                return cue.put_on(batch, given) if holding else cue.without(batch, given)

            shares.append(evaluator.logits(len(images), build, rough=True).argmax(1) == answers)
        return torch.stack(shares).float().mean(0)

    return (kept(images, own) if cue.replaced else 1) - kept(opposite, not own) >= 0.5


def gallery_of(images: ImageSet, rows: Tensor, strengths: Tensor, label: int) -> Gallery:
    """Of the `rows`: the class's strongest and weakest images, and the others' strongest."""
    ordered = rows[strengths.argsort(descending=True, stable=True)]
    own, others = (ordered[(images.labels[ordered] == label) == side] for side in (True, False))
    shown = torch.cat([own[:_SHOWN], own[_SHOWN:][-_SHOWN:], others[:_SHOWN]])
    pixels = images.shown(images.inputs(shown).float())
    if (factor := _THUMBNAIL / max(pixels.shape[2:])) < 1:
        pixels = interpolate(pixels, scale_factor=factor, mode="bilinear", antialias=True)
    return shown, pixels


def anonymous(about: dict[str, Any]) -> dict[str, Any]:
    """What a result says `about` itself, without the names of the files that it skipped."""
    skipped = {f"file {number + 1}": "unreadable" for number in range(len(about["skipped"]))}
    return about | {"skipped": skipped, "pictures": False}
