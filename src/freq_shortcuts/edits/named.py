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
    "sharpening": (
        "sharpening (an unsharp mask of strength about {:g})",
        (0.5, 0.75, 1, 1.5, 2, 3, 4.5, 6, 9),
    ),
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
_EVERY_THIRD_DOSE = slice(1, None, 3)
_FINALIST_CAUSES = 2  # the traces of so many of the best causes are then tried at every dose
_SMALLEST_FILE = 8  # px a side, which is one block of JPEG

# Each edit is tried on about so many pixels, and on a number of images between these limits.
_PIXELS_TRIED = 2**15
_FEWEST_TRIED = 6
_MOST_TRIED = 24

_LEAST_SHARE = 0.5  # of a side's images, for the trace to be that side's
_MOST_SHARE = 1.05  # the most by which the effect of a dose is scaled up to fit
# Of two edits that fit alike, the one that more of the images would have wins, by this bonus.
_SHARE_BONUS = 0.05
_FULL_BONUS_SHARE = 0.9
_SURELY_LACKING = 0.85  # of the squared distance, for all other classes to be said to have a trace
_LEAST_SPREAD = 0.03  # or a background that never varies would make any change of it enormous
_WHITENING_RIDGE = 0.01  # added to each variance, so that no direction is stretched without bound


@dataclass(frozen=True)
class NamedEdit(Record):
    """A known trace, such as JPEG or a blur, at one dose. It can only be put on images.

    Attributes:
        trace: its name in `TRACES`.
        dose: its strength, in the trace's own unit.
        has: whether the class has the trace. If not, the others have.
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
        """Return words such as "JPEG compression at about quality 30"."""
        words, _ = {**OF_DETAIL, **OF_TONE}[self.trace]
        return words.format(self.dose)

    def __call__(self, pixels: Tensor) -> Tensor:
        """Return the `pixels [N, C, H, W]` with the trace, which is put on at the files' size.

        Only the change is resized back, so that resizing does the pictures no harm.
        """
        trace = TRACES[self.trace]
        size = pixels.shape[2:]
        file_size = [max(_SMALLEST_FILE, round(self.scale * side)) for side in size]
        files = eight_bits(resized(pixels, file_size))
        seed = derived_seed(files[0, :, :4, :4])
        change = traced(files, trace, self.dose, seed).float() - files
        # A filter acts on what the model's resize has left. Noise has yet to pass through that.
        if trace.cause == "noise":
            change = interpolate(change, size, mode="bilinear", antialias=True)
        return pixels + resized(change, size) / 255


@dataclass(frozen=True)
class _RatedEdit:
    """An edit with its `explained` filled in, and the score by which edits are compared."""

    edit: NamedEdit
    score: float


class _EditRater:
    """Rates named edits by how much they close of the distance between two sides' signatures.

    The arguments are those of `best_named_edit`. Distances are measured after whitening.
    """

    def __init__(
        self,
        own: Tensor,
        others: Tensor,
        signature: Callable[[Tensor], Tensor],
        scale: float,
        pair: bool,
    ) -> None:
        self._own = own
        self._others = others
        self._signature = signature
        self._pair = pair
        self._own_features = signature(own).double()
        self._other_features = signature(others).double()
        both_sides = [self._own_features, self._other_features]

        reference_sides = both_sides if pair else [self._other_features]
        self._whitening = _whitening(torch.cat([side - side.mean(0) for side in reference_sides]))
        self._gap = (self._own_features.mean(0) - self._other_features.mean(0)) @ self._whitening
        # The squared distance that sampling alone would put between the two means.
        self._chance = sum(
            float((side @ self._whitening).var(0).sum()) / len(side) for side in both_sides
        )
        affordable = int(_PIXELS_TRIED / own[0, 0].numel() / max(scale, 1) ** 2)
        self._n_tried = min(max(affordable, _FEWEST_TRIED), _MOST_TRIED)

    def rate(self, edit: NamedEdit) -> _RatedEdit:
        """Return the `edit` with the share of the squared distance that it explains, and a score.

        A trace may be in only part of a side, so the fraction of its effect that fits best counts.
        """
        gap = self._gap
        effect = self._effect(edit)
        share = (gap @ effect / (effect @ effect + 1e-12)).clamp(_LEAST_SHARE, _MOST_SHARE)
        closed = float(gap @ gap - (gap - share * effect).square().sum())
        explained = min(1.0, closed / max(float(gap @ gap) - self._chance, 1.0))

        score = explained + _SHARE_BONUS * min(float(share), _FULL_BONUS_SHARE)
        blames_several_classes = not edit.has and not self._pair
        if blames_several_classes and explained < _SURELY_LACKING:
            score -= 1
        return _RatedEdit(replace(edit, explained=explained), score)

    def _effect(self, edit: NamedEdit) -> Tensor:
        """Return the whitened gap, class less others, that the `edit` alone would cause.

        It is measured by putting the trace on a few images of the side that is without it.
        """
        images = self._others if edit.has else self._own
        before = self._other_features if edit.has else self._own_features
        after = self._signature(edit(images[: self._n_tried])).double()
        shift = (after - before[: self._n_tried]).mean(0) @ self._whitening
        return shift if edit.has else -shift


def best_named_edit(
    own: Tensor,
    others: Tensor,
    signature: Callable[[Tensor], Tensor],
    doses: Doses,
    scale: float,
    pair: bool,
) -> NamedEdit:
    """Return the trace and dose that best explain how a class's `own` images differ from `others`.

    Args:
        signature: from images to the numbers `[N, numbers]` in which the two sides are compared.
        doses: the traces to try.
        scale: the size of the files over that of these images.
        pair: whether there are only two classes. Then either is as likely to have the trace.
    """
    rate = cache(_EditRater(own, others, signature, scale, pair).rate)
    in_class = _best_on_one_side(rate, doses, scale, has=True)
    # Enough noise makes up for any detail that the others lack.
    if in_class.edit.explained >= _SURELY_LACKING and in_class.edit.cause != "noise":
        return in_class.edit
    in_others = _best_on_one_side(rate, doses, scale, has=False)
    return in_others.edit if in_others.score > in_class.score else in_class.edit


def _best_on_one_side(
    rate: Callable[[NamedEdit], _RatedEdit], doses: Doses, scale: float, has: bool
) -> _RatedEdit:
    """Return the best edit among those that the class `has`, or else among those that it lacks.

    Every trace is tried at a few doses, and those of the best causes then at all of theirs.
    """

    def at_best_dose(trace: str, tried: slice) -> _RatedEdit:
        _, strengths = doses[trace]
        ratings = [rate(NamedEdit(trace, dose, has, scale)) for dose in strengths[tried]]
        return max(ratings, key=lambda rating: rating.score)

    traces = sorted(doses, key=lambda trace: -at_best_dose(trace, _EVERY_THIRD_DOSE).score)
    causes = list(dict.fromkeys(TRACES[trace].cause for trace in traces))
    finalists = [
        at_best_dose(trace, slice(None))
        for trace in traces
        if TRACES[trace].cause in causes[:_FINALIST_CAUSES]
    ]
    return max(finalists, key=lambda rating: rating.score)


def _whitening(residuals: Tensor) -> Tensor:
    """Return the matrix after which `residuals [N, numbers]` vary by about 1, and independently."""
    spread = residuals.square().mean(0).sqrt().clamp(min=_LEAST_SPREAD)
    estimate, _ = ledoit_wolf(residuals / spread, assume_centered=True)
    covariance = torch.from_numpy(estimate)
    missing_variance = torch.diag(1 - covariance.diag()).clamp(min=0)  # each is raised to 1
    variances, axes = torch.linalg.eigh(covariance + missing_variance)
    whitening: Tensor = axes / (variances.clamp(min=0) + _WHITENING_RIDGE).sqrt() / spread[:, None]
    return whitening
