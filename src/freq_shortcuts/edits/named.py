"""The named edit, and its dose, that best makes one group of images like another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache

import torch
from sklearn.covariance import ledoit_wolf
from torch import Tensor
from torch.nn.functional import interpolate

from freq_shortcuts.images.image_set import eight_bits
from freq_shortcuts.images.traces import TRACES, traced
from freq_shortcuts.spectrum.cosines import resized
from freq_shortcuts.utils.fingerprints import derived_seed
from freq_shortcuts.utils.records import Record

Doses = Mapping[str, tuple[str, tuple[float, ...]]]  # for each trace, its words and its doses
_BLURS = ("a blur of about σ {:g} px", (0.4, 0.5, 0.6, 0.8, 1.0, 1.4, 2.0, 3.0))
_NOISES = ("noise of about {:g} grey levels", (2, 3, 4.5, 6, 8, 12, 16, 24, 34, 48))
_CASTS = (-30, -20, -14, -10, -7, 7, 10, 14, 20, 30)
# Every third dose is tried first. Those include a half, which resamples like no other.
_SCALES = tuple(n / 100 for n in (90, 85, 80, 75, 70, 65, 55, 50, 60, 47, 44, 40, 35, 30, 25, 20))
OF_DETAIL: Doses = {
    "jpeg": ("JPEG compression at about quality {:g}", (90, 80, 70, 60, 50, 40, 30, 20, 14, 9, 5)),
    "blur": _BLURS,
    "box_blur": _BLURS,
    "sharpening": ("sharpening by an amount of about {:g}", (0.5, 0.75, 1, 1.5, 2, 3, 4.5, 6, 9)),
    "noise": _NOISES,
    "grain": _NOISES,
    "resampling": ("resampling from about {:.0%} of the size (bilinear)", _SCALES),
    "cubic_resampling": ("resampling from about {:.0%} of the size (bicubic)", _SCALES),
    "pixelation": ("resampling from about {:.0%} of the size (nearest)", _SCALES),
}
OF_TONE: Doses = {
    "gamma": ("a gamma of about {:g}", (0.4, 0.55, 0.7, 1.4, 1.8, 2.5)),
    "contrast": ("a contrast of about {:.0%}", (0.3, 0.45, 0.6, 0.75, 1.4, 2)),
    "saturation": ("a colour saturation of about {:.0%}", (0, 0.1, 0.25, 0.5, 2)),
    "cast": ("a cast of about {:+g} grey levels from green to magenta", _CASTS),
    "warmth": ("a cast of about {:+g} grey levels from blue to orange", _CASTS),
    "vignette": ("corners that are darker by about {:.0%}", (0.3, 0.45, 0.6, 0.75, 0.95)),
    "frame": ("a black frame of about {:.0%} of the side", (0.03, 0.06, 0.1, 0.15)),
}
_PIXELS_TRIED, _FEWEST_TRIED, _MOST_TRIED = 2**15, 6, 24
_LEAST_SHARE = 0.5  # of a side's images, for the trace to be that side's
_SURELY_LACKING = 0.85  # of the squared distance, for all other classes to be said to have a trace
_LEAST_SPREAD = 0.03  # or a background that never varies would make any change of it enormous


@dataclass(frozen=True)
class NamedEdit(Record):
    """The class `has` the `trace`, or else the others have. It can only be put on images.

    Attributes:
        scale: the size of the files over that of the model's input. The edit is made at the
            files' size, as it was before the model's resize.
        explained: the share of the squared distance between the two sides that it closes.
    """

    trace: str
    dose: float
    has: bool
    scale: float = 1.0
    explained: float = 0.0

    @property
    def cause(self) -> str:
        return TRACES[self.trace].cause

    def describe(self) -> str:
        return {**OF_DETAIL, **OF_TONE}[self.trace][0].format(self.dose)

    def __call__(self, pixels: Tensor) -> Tensor:
        """Only the change is resized back, so that resizing does the pictures no harm."""
        trace, own = TRACES[self.trace], pixels.shape[2:]
        files = eight_bits(resized(pixels, [max(8, round(self.scale * side)) for side in own]))
        change = traced(files, trace, self.dose, derived_seed(files[0, :, :4, :4])).float() - files
        # A filter acts on what the model's resize has left. Noise has yet to pass through that.
        if trace.cause == "noise":
            change = interpolate(change, own, mode="bilinear", antialias=True)
        return pixels + resized(change, own) / 255


def best_named_edit(
    own: Tensor,
    others: Tensor,
    signature: Callable[[Tensor], Tensor],
    doses: Doses,
    scale: float,
    pair: bool,
) -> NamedEdit:
    """A trace may be in only part of a side, so a fraction of an edit's effect may do.

    Of a `pair` of classes, either is as likely to have it.
    """
    numbers = {has: signature(side).double() for has, side in ((False, own), (True, others))}
    plain = [n - n.mean(0) for has, n in numbers.items() if has or pair]
    whitening = _whitening(torch.cat(plain))
    gap = (numbers[False].mean(0) - numbers[True].mean(0)) @ whitening
    chance = sum(float((n @ whitening).var(0).sum()) / len(n) for n in numbers.values())
    count = int(_PIXELS_TRIED / own[0, 0].numel() / max(scale, 1) ** 2)
    count = min(max(count, _FEWEST_TRIED), _MOST_TRIED)

    @cache
    def rated(edit: NamedEdit) -> tuple[float, NamedEdit]:
        after = signature(edit((others if edit.has else own)[:count])).double()
        shift = (after - numbers[edit.has][:count]).mean(0) @ whitening * (1 if edit.has else -1)
        share = (gap @ shift / (shift @ shift + 1e-12)).clamp(_LEAST_SHARE, 1.05)
        closed = float(gap @ gap - (gap - share * shift).square().sum())
        explained = min(1.0, closed / max(float(gap @ gap) - chance, 1.0))
        # Of two that fit alike, it is the one that more of the images would have.
        unlikely = not (edit.has or pair) and explained < _SURELY_LACKING
        return explained + 0.05 * min(float(share), 0.9) - unlikely, replace(
            edit, explained=explained
        )

    def best(kind: tuple[str, bool], stride: int) -> tuple[float, NamedEdit]:
        trace, has = kind
        edits = (NamedEdit(trace, d, has, scale) for d in doses[trace][1][stride // 2 :: stride])
        return max(map(rated, edits), key=lambda found: found[0])

    def best_of_a_side(has: bool) -> tuple[float, NamedEdit]:
        kinds = sorted(((trace, has) for trace in doses), key=lambda kind: -best(kind, 3)[0])
        causes = list(dict.fromkeys(TRACES[trace].cause for trace, _ in kinds))
        finalists = [kind for kind in kinds if TRACES[kind[0]].cause in causes[:2]]
        return max((best(kind, 1) for kind in finalists), key=lambda found: found[0])

    worth, edit = best_of_a_side(True)
    # Enough noise makes up for any detail that the others lack.
    if edit.explained >= _SURELY_LACKING and edit.cause != "noise":
        return edit
    rival_worth, rival = best_of_a_side(False)
    return rival if rival_worth > worth else edit


def _whitening(residuals: Tensor) -> Tensor:
    """After it, the numbers of one side vary by about 1, and independently."""
    spread = residuals.square().mean(0).sqrt().clamp(min=_LEAST_SPREAD)
    covariance = torch.from_numpy(ledoit_wolf(residuals / spread, assume_centered=True)[0])
    values, axes = torch.linalg.eigh(covariance + torch.diag(1 - covariance.diag()).clamp(min=0))
    whitening: Tensor = axes / (values.clamp(min=0) + 0.01).sqrt() / spread[:, None]
    return whitening
