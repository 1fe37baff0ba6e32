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

# Shares of the squared distance between the two sides, which a named edit closes.
_SURELY_EXPLAINED = 0.8
_LIKELY_EXPLAINED = 0.65
_LEADING = 0.5  # of the class's widest gap, which another must reach to give the cause
_SOME_TONE = 2.5  # the gap in tone from which the named edits of tone are tried
_WINDOW = 64  # px: detail shows in a part of a picture as in the whole
_JPEG_GRID = 16  # px: the side of JPEG's blocks of colour
_CLEAR_EFFECT = 1.0  # standard deviations, by which a plain measure must differ to be named
_LOG_FLOOR = 1e-3  # keeps the logarithm of a plain measure finite

# An overlay.
_MIDDLE = 0.7  # half sides: the radius of an image's middle
_MOST_OF_MIDDLE = 0.4  # the share of the middle that an overlay may cover
_FRAME_MOST_OF_MIDDLE = 0.1  # the same for a frame
_FRAME_LEAST_OF_EDGE = 0.8  # the share of one edge that a frame covers
_LOCAL_SPREAD = 0.15  # of a side: the standard deviation of the places in one mark

# A pattern.
_MOST_SPIKES = 64  # single frequencies that are looked for
_BAND_FILL = 0.3  # the share of its rings that a band fills
# Straight edges and textures raise many frequencies a little: in aerial photos and X-rays, none by
# over 1.8 times. Planted stripes raise a few of them by 2 times or far more.
_STRIPE_PROMINENCE = 1.75
_FEW_FREQUENCIES = 12  # stripes lie mostly in so many, and a band has at least so many


@dataclass(frozen=True, eq=False)
class Difference(Record):
    """How one class's images differ from the others', and what a remedy needs to know of that.

    Attributes:
        cause: the kind of difference, such as `tone`, `overlay` or `pattern`.
        words: what stands between the class and the others, such as "are sharper than".
        likeness: a word for the others' look and one for the class's, such as "soft sharp".
        named: the named edit that accounts for it.
        region: bool `[H, W]`, where an overlay lies.
        frequencies: bool `[H, W]`, centred: those of a pattern.
        cue: the user's own cue.
        lacks: whether it is the others that have the trace or the stripes, and not the class.
    """

    cause: str
    words: str
    likeness: str = ""
    named: NamedEdit | None = None
    region: Tensor | None = None
    frequencies: Tensor | None = None
    cue: Cue | None = None
    lacks: bool = False


def _sharpness(images: Tensor) -> Tensor:
    """Return `[N]`: the log of the finest detail's energy over that of the detail at half size."""
    grey = images.mean(1, keepdim=True)
    halved = avg_pool2d(grey, 2)
    fine = (grey - blurred(grey, 1)).square().mean((1, 2, 3))
    coarse = (halved - blurred(halved, 1)).square().mean((1, 2, 3))
    return (fine / (coarse + ROUNDING) + _LOG_FLOOR).log()


def _corner_brightness(images: Tensor) -> Tensor:
    """Return `[N]`: the mean brightness outside the ellipse that touches the edges."""
    is_corner = from_the_middle(*images.shape[2:]) > 1
    return images.mean(1)[:, is_corner].mean(1)


def _brightness(images: Tensor) -> Tensor:
    return images.mean((1, 2, 3))


def _contrast(images: Tensor) -> Tensor:
    """Return `[N]`: the log of the brightness's standard deviation."""
    return (images.mean(1).std((1, 2)) + _LOG_FLOOR).log()


def _colourfulness(images: Tensor) -> Tensor:
    """Return `[N]`: the log of the mean spread between a pixel's channels."""
    return (images.std(1, correction=0).mean((1, 2)) + _LOG_FLOOR).log()


def _redness(images: Tensor) -> Tensor:
    """Return `[N]`: the mean of red less blue."""
    return (images[:, 0] - images[:, -1]).mean((1, 2))


@dataclass(frozen=True)
class _PlainMeasure:
    """A number for each image, and the words for a class that has `more` of it or `less`."""

    measure: Callable[[Tensor], Tensor]
    cause: str
    more: str
    less: str
    looks: tuple[str, ...] = ()  # a word for images with little of it, and one for those with much


_PLAIN_MEASURES = (
    _PlainMeasure(_sharpness, "spectrum", "are sharper than", "are softer than", ("soft", "sharp")),
    _PlainMeasure(
        _corner_brightness, "tone", "have brighter corners than", "have darker corners than"
    ),
    _PlainMeasure(_brightness, "tone", "are brighter than", "are darker than", ("dark", "bright")),
    _PlainMeasure(_contrast, "tone", "have more contrast than", "have less contrast than"),
    _PlainMeasure(
        _colourfulness, "tone", "are more colourful than", "are greyer than", ("grey", "colourful")
    ),
    _PlainMeasure(_redness, "tone", "are redder than", "are bluer than"),
)


def plain_difference(own: Tensor, others: Tensor, toned: bool = True) -> Difference:
    """Return the difference in the plain measure, such as brightness, that differs most.

    The measures of tone count only if `toned` is true.
    """
    t_to_effect_size = (1 / len(own) + 1 / len(others)) ** 0.5
    effect_sizes = {
        plain: float(t_statistic(plain.measure(others), plain.measure(own))) * t_to_effect_size
        for plain in _PLAIN_MEASURES
        if toned or plain.cause != "tone"
    }
    largest = max(effect_sizes, key=lambda plain: abs(effect_sizes[plain]))
    if abs(effect_sizes[largest]) < _CLEAR_EFFECT:
        return Difference("spectrum", "differ in their fine detail from")
    if effect_sizes[largest] > 0:
        return Difference(largest.cause, largest.more, " ".join(largest.looks))
    return Difference(largest.cause, largest.less, " ".join(reversed(largest.looks)))


def difference(
    own: Tensor, others: Tensor, gaps: Mapping[Any, Any], scale: float, pair: bool
) -> Difference:
    """Return the first account that fits of how a class's `own` images differ from the `others`.

    In order, those are a named edit that surely fits, an overlay, a pattern, a named edit of detail
    that likely fits, and a plain measure.

    Args:
        gaps: the class's gap in each signature.
        scale: the size of the files over that of these images.
        pair: whether there are only two classes.
    """
    widest = max(gaps[name] for name in ("detail", "surround", "peaks", "marks"))
    leading = {name for name in ("tone_gap", "peaks", "marks") if gaps[name] >= _LEADING * widest}

    detail_edit = best_named_edit(
        _central_window(own), _central_window(others), signatures.detail, OF_DETAIL, scale, pair
    )
    best_edit = detail_edit
    if gaps["tone_gap"] >= _SOME_TONE:
        tone_edit = best_named_edit(
            _shrunk(own), _shrunk(others), _tone_and_detail, OF_TONE, 1.0, pair
        )
        best_edit = max(detail_edit, tone_edit, key=lambda edit: edit.explained)
    # True noise has no peaks.
    is_false_noise = best_edit.cause == "noise" and gaps["peaks"] == widest
    if best_edit.explained >= _SURELY_EXPLAINED and not is_false_noise:
        return _named_difference(best_edit)

    if overlay := _overlay(own, others, gaps["marks"] / widest, "peaks" in leading):
        return overlay
    if leading & {"peaks", "marks"}:
        pattern = _pattern(own, others)
        if pattern:
            return pattern
    if detail_edit.explained >= _LIKELY_EXPLAINED:
        return replace(_named_difference(detail_edit), cause="spectrum")
    return plain_difference(own, others, "tone_gap" in leading)


def _central_window(images: Tensor) -> Tensor:
    """Return a square of at most `_WINDOW` px near the middle, which starts on JPEG's grid."""
    height, width = images.shape[2:]
    top = max(0, height - _WINDOW) // 2 // _JPEG_GRID * _JPEG_GRID
    left = max(0, width - _WINDOW) // 2 // _JPEG_GRID * _JPEG_GRID
    return images[..., top : top + _WINDOW, left : left + _WINDOW]


def _shrunk(images: Tensor) -> Tensor:
    """Return the images shrunk by the largest whole factor that leaves `_WINDOW` px a side."""
    return avg_pool2d(images, max(1, min(images.shape[2:]) // _WINDOW))


def _tone_and_detail(images: Tensor) -> Tensor:
    return torch.cat([signatures.tone(images), signatures.detail(images)], 1)


def _named_difference(edit: NamedEdit) -> Difference:
    """Return the difference that the class shows or lacks the trace of the `edit`."""
    trace = edit.describe()
    if edit.explained < _SURELY_EXPLAINED:
        trace = f"something like {trace}"
    verb = "show" if edit.has else "lack"
    return Difference(edit.cause, f"{verb} {trace}, unlike", named=edit, lacks=not edit.has)


def _overlay(own: Tensor, others: Tensor, marks_share: float, has_peaks: bool) -> Difference | None:
    """Return the frame or the label by which the two sides differ, if there is one.

    Args:
        marks_share: the class's gap in marks over its widest gap.
        has_peaks: whether its gap in peaks is a leading one too.
    """
    region = (Marks.fitted(own, others).gain != 1)[0]
    in_middle = region[from_the_middle(*region.shape) < _MIDDLE]
    share_of_middle = in_middle.float().mean()
    if region.sum() < 2 or share_of_middle > _MOST_OF_MIDDLE:
        return None
    places = region.nonzero() / torch.tensor(region.shape)
    is_frame = _covers_an_edge(region) and share_of_middle < _FRAME_MOST_OF_MIDDLE
    if not (is_frame or _is_label(places, marks_share, has_peaks)):
        return None
    where = _name_place(places, touches_middle=bool(in_middle.any()) and not is_frame)
    return Difference("overlay", f"differ by a fixed mark around the {where} from", region=region)


def _covers_an_edge(region: Tensor) -> bool:
    """Return whether the bool `region [H, W]` covers most of a line just inside one edge."""
    lines = (region[1], region[-2], region[:, 1], region[:, -2])
    return any(line.float().mean() >= _FRAME_LEAST_OF_EDGE for line in lines)


def _is_label(places: Tensor, marks_share: float, has_peaks: bool) -> bool:
    """Return whether the pixels at `places [n, 2]`, in shares of the sides, are a label.

    A label is thin lines, so the gap in marks must reach a share of the widest gap: `marks_share`.
    A small label needs less of it than a large one. What `has_peaks` in the spectrum and lies all
    over the image is a regular pattern instead.
    """
    is_narrow = places.std(0) < _LOCAL_SPREAD  # down, and across
    needed_share = _LEADING / 2 if is_narrow.all() else _LEADING
    is_pattern = has_peaks and not is_narrow.any()
    return marks_share >= needed_share and not is_pattern


def _name_place(places: Tensor, touches_middle: bool) -> str:
    """Return words such as "top left" for the mean of `places [n, 2]`, in shares of the sides."""
    down, across = places.mean(0)
    row = ("top", "middle", "bottom")[int(3 * down)]
    column = ("left", "centre", "right")[int(3 * across)]
    if (row, column) != ("middle", "centre"):
        return f"{row} {column}"
    return "centre" if touches_middle else "edge"  # a frame has its mean in the centre too


def narrow_frequencies(own: Tensor, others: Tensor) -> Tensor:
    """Return bool `[F]`: the narrow parts of the spectrum where the `own` images have more."""
    t = t_statistic(prominence(others), prominence(own))
    louder = grid_of(own).from_map(torch.fft.fftshift(standing_out(t) & (t > 0)))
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
        inner, outer = grid.radius[mask].quantile(torch.tensor([0.1, 0.9]).double()).tolist()
        in_rings = (grid.radius >= inner - 0.5) & (grid.radius <= outer + 0.5)
        if count >= _BAND_FILL * int(in_rings.sum()):
            periods = f"{2 * grid.nyquist / outer:.2g} to {2 * grid.nyquist / inner:.2g} px"
            words = f"have more texture that repeats every {periods} than"
            return Difference("band", words, frequencies=grid.to_map(mask))
    if _are_stripes(own, others, mask):
        noun = "frequency" if count == 1 else "frequencies"
        words = f"have regular stripes at {count:,} {noun}, unlike"
        return Difference("pattern", words, frequencies=grid.to_map(mask))
    if _are_stripes(others, own, narrow_frequencies(others, own)):
        return Difference("pattern", "lack some regular stripes, unlike", lacks=True)
    return None
