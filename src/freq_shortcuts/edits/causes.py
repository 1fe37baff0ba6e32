"""How a class's images differ from the others', in words. It needs no model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from freq_shortcuts.edits import signatures
from freq_shortcuts.edits.cues import Cue
from freq_shortcuts.edits.donors import from_the_middle
from freq_shortcuts.edits.edit import ROUNDING, t_statistic
from freq_shortcuts.edits.filters import blurred
from freq_shortcuts.edits.marks import Marks
from freq_shortcuts.edits.named import OF_DETAIL, OF_TONE, NamedEdit, best_named_edit
from freq_shortcuts.edits.peaks import prominence, standing_out
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.spectrum.spikes import spikes
from freq_shortcuts.utils.records import Record

_SURE, _LIKELY = 0.8, 0.65  # of the squared distance, which a named edit closes
_LEADING = 0.5  # of the class's widest gap, which another must reach to give the cause
_SOME_TONE = 2.5  # the gap in tone from which the named edits of tone are tried
_WINDOW = 64  # detail shows in a part of a picture as in the whole
_MOST_SPIKES, _FILLED = 64, 0.3  # the share of its rings that a band fills
_LOCAL = 0.15  # of a side: the standard deviation of the places in one mark
_CLEAR = 1.0  # standard deviations
# Straight edges and textures raise many frequencies a little: in aerial photos and X-rays, none by
# over 1.8 times. Planted stripes raise a few of them by 2 times or far more.
_STRIPE_PROMINENCE = 1.75
_FEW_FREQUENCIES = 12


@dataclass(frozen=True, eq=False)
class Difference(Record):
    """Of the `fake` images, the `words` may be "are sharper than", and the `likeness` "soft sharp".

    The rest is what a remedy needs: the `named` edit, the bool `region [H, W]` of an overlay, the
    bool `frequencies [H, W]` of a pattern, centred, or the user's own `cue`.
    """

    cause: str
    words: str
    likeness: str = ""
    named: NamedEdit | None = None
    region: Tensor | None = None
    frequencies: Tensor | None = None
    cue: Cue | None = None


def _sharpness(images: Tensor) -> Tensor:
    grey = images.mean(1, keepdim=True)
    fine, coarse = (x - blurred(x, 1) for x in (grey, avg_pool2d(grey, 2)))
    return (
        fine.square().mean((1, 2, 3)) / (coarse.square().mean((1, 2, 3)) + ROUNDING) + 1e-3
    ).log()


def _corners(images: Tensor) -> Tensor:
    return images.mean(1)[:, from_the_middle(*images.shape[2:]) > 1].mean(1)


# For each plain measure: its cause, and the words and the likeness for more of it and for less.
_PLAIN: dict[Callable[[Tensor], Tensor], tuple[str, str, str, str]] = {
    _sharpness: ("spectrum", "are sharper than", "are softer than", "soft sharp"),
    _corners: ("tone", "have brighter corners than", "have darker corners than", ""),
    lambda x: x.mean((1, 2, 3)): ("tone", "are brighter than", "are darker than", "dark bright"),
    lambda x: (x.mean(1).std((1, 2)) + 1e-3).log(): (
        ("tone", "have more contrast than", "have less contrast than", "")
    ),
    lambda x: (x.std(1, correction=0).mean((1, 2)) + 1e-3).log(): (
        ("tone", "are more colourful than", "are greyer than", "grey colourful")
    ),
    lambda x: (x[:, 0] - x[:, -1]).mean((1, 2)): ("tone", "are redder than", "are bluer than", ""),
}


def plain_difference(own: Tensor, others: Tensor, toned: bool = True) -> Difference:
    """By the plain measure that differs most. Those of the tone count only if it is `toned`."""
    scale = (1 / len(own) + 1 / len(others)) ** 0.5
    measures = (of for of, (cause, *_) in _PLAIN.items() if toned or cause != "tone")
    leads = {of: float(t_statistic(of(others), of(own))) * scale for of in measures}
    measure = max(leads, key=lambda of: abs(leads[of]))
    cause, more, less, likeness = _PLAIN[measure]
    if abs(leads[measure]) < _CLEAR:
        return Difference("spectrum", "differ in their fine detail from")
    if leads[measure] > 0:
        return Difference(cause, more, likeness)
    return Difference(cause, less, " ".join(likeness.split()[::-1]))


def difference(
    own: Tensor, others: Tensor, gaps: Mapping[Any, Any], scale: float, pair: bool
) -> Difference:
    """The first account that fits the pixels. `gaps` has the class's in each signature."""
    widest = max(gaps[name] for name in ("detail", "surround", "peaks", "marks"))
    leading = {name for name in ("tone_gap", "peaks", "marks") if gaps[name] >= _LEADING * widest}
    top, left = (max(0, side - _WINDOW) // 32 * 16 for side in own.shape[2:])  # on JPEG's grid
    first, second = (x[..., top : top + _WINDOW, left : left + _WINDOW] for x in (own, others))
    fine = best_named_edit(first, second, signatures.detail, OF_DETAIL, scale, pair)
    best = fine
    if gaps["tone_gap"] >= _SOME_TONE:
        small = [avg_pool2d(x, max(1, min(x.shape[2:]) // _WINDOW)) for x in (own, others)]
        tone = best_named_edit(small[0], small[1], _tone_and_detail, OF_TONE, 1.0, pair)
        best = max(fine, tone, key=lambda edit: edit.explained)
    peaked_noise = best.cause == "noise" and gaps["peaks"] == widest  # true noise has no peaks
    if best.explained >= _SURE and not peaked_noise:
        return _named(best)
    if overlay := _overlay(own, others, gaps["marks"] / widest, "peaks" in leading):
        return overlay
    if leading & {"peaks", "marks"} and (pattern := _pattern(own, others)):
        return pattern
    if fine.explained >= _LIKELY:
        return replace(_named(fine), cause="spectrum")
    return plain_difference(own, others, "tone_gap" in leading)


def _tone_and_detail(images: Tensor) -> Tensor:
    return torch.cat([signatures.tone(images), signatures.detail(images)], 1)


def _named(edit: NamedEdit) -> Difference:
    what = "something like " * (edit.explained < _SURE) + edit.describe()
    return Difference(edit.cause, f"{'show' if edit.has else 'lack'} {what}, unlike", named=edit)


def _overlay(own: Tensor, others: Tensor, thin: float, regular: bool) -> Difference | None:
    """A frame is at the edge, a label is `thin` lines, and a `regular` pattern lies all over.

    `thin` is the gap in marks over the widest. A small label needs less of it than a large one.
    """
    region = (Marks.fitted(own, others).gain != 1)[0]
    middle = from_the_middle(*region.shape) < 0.7
    edges = torch.stack(
        [side.float().mean() for side in (region[1], region[-2], region[:, 1], region[:, -2])]
    )
    framed = edges.max() >= 0.8 and region[middle].float().mean() < 0.1
    if region.sum() < 2 or region[middle].float().mean() > 0.4:
        return None
    places = region.nonzero() / torch.tensor(region.shape)
    narrow = places.std(0) < _LOCAL
    label = thin >= _LEADING / (1 + narrow.all()) and (not regular or narrow.any())
    if not (framed or label):
        return None
    down, across = places.mean(0)
    place = ("top", "middle", "bottom")[int(3 * down)], ("left", "centre", "right")[int(3 * across)]
    where = " ".join(place).replace("middle centre", "centre" if region[middle].any() else "edge")
    return Difference("overlay", f"differ by a fixed mark around the {where} from", region=region)


def narrow_frequencies(own: Tensor, others: Tensor) -> Tensor:
    """bool `[F]`: the narrow parts of the spectrum where the `own` images have more."""
    t, grid = t_statistic(prominence(others), prominence(own)), grid_of(own)
    louder = grid.from_map(torch.fft.fftshift(standing_out(t) & (t > 0)))
    return louder | (spikes(own, others, _MOST_SPIKES) > 0)


def _are_stripes(own: Tensor, others: Tensor, mask: Tensor) -> bool:
    """Return whether a few frequencies of the `mask` tower, and hold most of its excess."""
    if not mask.any():
        return False
    ratio = prominence(own).median(0).values / prominence(others).median(0).values
    ratios = grid_of(own).from_map(torch.fft.fftshift(ratio))[mask]
    excess = (ratios - 1).clamp(min=0).square().sort(descending=True).values
    is_concentrated = excess[:_FEW_FREQUENCIES].sum() >= excess.sum() / 2
    return bool(ratios.max() >= _STRIPE_PROMINENCE and is_concentrated)


def _pattern(own: Tensor, others: Tensor) -> Difference | None:
    """Return the band or the stripes that one side has, if there are any."""
    grid = grid_of(own)
    mask = narrow_frequencies(own, others)
    count = int(mask.sum())
    if count >= _FEW_FREQUENCIES:
        low, high = grid.radius[mask].quantile(torch.tensor([0.1, 0.9]).double()).tolist()
        ring = int(((grid.radius >= low - 0.5) & (grid.radius <= high + 0.5)).sum())
        if count >= _FILLED * ring:
            periods = f"{2 * grid.nyquist / high:.2g} to {2 * grid.nyquist / low:.2g} px"
            words = f"have more detail with periods of {periods} than"
            return Difference("band", words, frequencies=grid.to_map(mask))
    if _are_stripes(own, others, mask):
        noun = "frequency" if count == 1 else "frequencies"
        words = f"have regular stripes at {count:,} {noun}, unlike"
        return Difference("pattern", words, frequencies=grid.to_map(mask))
    if _are_stripes(others, own, narrow_frequencies(others, own)):
        return Difference("pattern", "lack some regular stripes, unlike")
    return None
