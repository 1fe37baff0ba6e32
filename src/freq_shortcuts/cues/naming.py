"""Finding the named edit that closes the gap between a class and the rest. It needs no model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from freq_shortcuts.cues.edits import NAMED, Edit
from freq_shortcuts.cues.gauges import Gauge
from freq_shortcuts.cues.survey import Survey
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.sampling import place_in_class
from freq_shortcuts.images.traces import TRACES

_PIXELS_TRIED, _FEWEST_TRIED, _MOST_TRIED = 2**16, 8, 24
_WINDOWS = {"texture": 96, "tone": 256}  # texture shows in a part of a picture as in the whole
_FINALISTS, _ORDINARY_CLASSES = 3, 6
_LEAST_SHARE = 0.5  # of a side's images, for the trace to be that side's
_LACKING_PRICE = 0.1  # that all other classes have a trace is less likely than that one has it
_CLOSE = 0.95  # of the squared gap
_COLOURED = ("saturation", "cast", "warmth")
Classes = tuple[int, ...]


def middle(images: Tensor, side: int) -> Tensor:
    """A window of at most `side`, which starts on JPEG's grid."""
    top, left = (max(0, length - side) // 32 * 16 for length in images.shape[-2:])
    return images[..., top : top + side, left : left + side]


@dataclass(frozen=True, eq=False)
class Namer:
    """For one signature of the `images`. What an edit does to ordinary classes is found once."""

    survey: Survey
    images: ImageSet
    scale: float
    _samples: dict[Classes, tuple[Tensor, Tensor]] = field(default_factory=dict)
    _shifts: dict[tuple[Classes, str, float], Tensor] = field(default_factory=dict)

    def best_edit(self, label: int, apart: Sequence[int]) -> Edit:
        """A trace may be in only part of a side, so a fraction of an edit's effect may do.

        With more than two classes, lacking a trace needs a better fit than having one.
        """
        survey = self.survey
        gauge, (gap, chance) = survey.gauge(label, apart), survey.gap(label, apart)
        order = survey.oddness.argsort().tolist()
        rest = tuple(sorted([n for n in order if n not in (label, *apart)][:_ORDINARY_CLASSES]))
        price = _LACKING_PRICE * (len(order) > 2)

        def rated(trace: str, dose: float, has: bool, on: Classes) -> tuple[float, Edit]:
            edit = Edit(gauge, trace, dose, has, self.scale)
            shift = self._shift(edit, on) * (1 if has else -1)
            share = (gap @ shift / (shift @ shift + 1e-12)).clamp(_LEAST_SHARE, 1.05)
            closed = float(gap @ gap - (gap - share * shift).square().sum())
            explained = min(1.0, closed / max(float(gap @ gap) - chance, 1.0))
            # Of two that fit alike, the one that more of the images would have.
            worth = explained + 0.05 * float(share) - price * (not has)
            return worth, replace(edit, explained=explained)

        def best(trace: str, has: bool, stride: int, on: Classes) -> tuple[float, Edit]:
            doses = NAMED[trace][1][stride // 2 :: stride]
            return max((rated(trace, dose, has, on) for dose in doses), key=lambda found: found[0])

        def finalists(has: bool) -> list[str]:
            """By every third dose. Those include a half, which resamples like no other."""
            return sorted(self._traces(), key=lambda trace: -best(trace, has, 3, rest)[0])

        found = [best(trace, True, 1, rest) for trace in finalists(True)[:_FINALISTS]]
        worth, edit = max(found, key=lambda each: each[0])
        noisy = edit.cause == "noise"  # enough of it makes up for any detail that the rest lacks
        if noisy or worth < 1 - price - 0.05:
            traces = [trace for trace in finalists(False) if trace != edit.trace]
            rivals = (best(trace, False, 1, (label,)) for trace in traces[: 1 + noisy])
            rival_worth, rival = max(rivals, key=lambda each: each[0])
            self._samples.pop((label,), None)  # or every class's images would be held
            if rival_worth + price * (noisy and rival.explains >= _CLOSE) > worth:
                return rival
        return edit

    def _traces(self) -> list[str]:
        toned, grey = self.survey.signature == "tone", self.images.shape[0] != 3
        fitting = (trace for trace in NAMED if toned == (TRACES[trace].cause == "tone"))
        return [trace for trace in fitting if not (grey and trace in _COLOURED)]

    def _shift(self, edit: Edit, classes: Classes) -> Tensor:
        """How far it moves the images of these `classes`, in the survey's units."""
        if (key := (classes, edit.trace, edit.dose)) not in self._shifts:
            images, before = self._sample(edit.gauge, classes)
            after = edit.gauge.numbers(edit.applied(images)).mean(0)
            self._shifts[key] = (after - before) @ self.survey.whitening
        return self._shifts[key]

    def _sample(self, gauge: Gauge, classes: Classes) -> tuple[Tensor, Tensor]:
        if classes not in self._samples:
            window, labels = _WINDOWS[gauge.signature], self.images.labels
            sides = (min(side, window) * max(self.scale, 1) for side in self.images.shape[1:])
            rows = torch.isin(labels, torch.tensor(classes)).nonzero().flatten()
            rows = rows[place_in_class(labels[rows], "naming").argsort(stable=True)]
            count = min(max(int(_PIXELS_TRIED / math.prod(sides)), _FEWEST_TRIED), _MOST_TRIED)
            images = middle(self.images.inputs(rows[:count]), window)
            self._samples[classes] = images, gauge.numbers(images).mean(0)
        return self._samples[classes]
