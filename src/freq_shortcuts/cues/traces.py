"""The finder of traces: broad differences in how pictures were made. It needs no model."""

from dataclasses import dataclass

import torch

from freq_shortcuts.base.progress import progress
from freq_shortcuts.base.records import Record
from freq_shortcuts.cues.cue import Cue
from freq_shortcuts.cues.edits import best_edit
from freq_shortcuts.cues.exchanges import (
    Amplitudes,
    Border,
    Combination,
    Detail,
    Envelope,
    Place,
    Tone,
)
from freq_shortcuts.cues.gauges import Levels
from freq_shortcuts.cues.survey import Survey
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet

_SMALLEST_SIDE, _FEWEST_IMAGES = 16, 3
_GAP_WORTH_A_NAME, _ODD, _COMBINED = 2.0, 2.3, 3.0


@dataclass(frozen=True, eq=False)
class Traces(Record):
    """The cues to try on a class, against the other classes but those that stand `apart`."""

    cues: list[Cue]
    apart: list[int]


def traces_of(images: ImageSet, scale: float, seed: int) -> list[Traces]:
    """For each class: every exchange, and the named edits that fit best.

    A class with a trace of its own would make every other class seem to lack it. So the oddest
    classes, up to about two thirds of them, are nobody's yardstick.
    """
    counts = torch.bincount(images.labels)
    if min(images.shape[1:]) < _SMALLEST_SIDE or counts.max() < _FEWEST_IMAGES:
        return [Traces([], []) for _ in counts]
    levels, found = Levels.of(images), []
    surveys = [Survey.of(signature, levels, images) for signature in ("texture", "tone", "frame")]
    oddness = torch.stack([survey.oddness() for survey in surveys]).amax(0)
    odd = [label for label in oddness.argsort(descending=True).tolist() if oddness[label] >= _ODD]
    with progress("Looking for traces", len(counts)) as advance:
        for label, count in enumerate(counts):
            apart = sorted([other for other in odd if other != label][: (2 * len(counts) - 3) // 3])
            sample = ClassSample.draw(images, label, seed, apart)
            enough = min(count, len(sample.others)) >= _FEWEST_IMAGES
            found.append(Traces(_cues(surveys, sample, apart, scale) if enough else [], apart))
            advance(1)
    return found


def _cues(surveys: list[Survey], sample: ClassSample, apart: list[int], scale: float) -> list[Cue]:
    """Amplitudes hold both texture and tone, so they get the gauge of the one that differs less.

    Otherwise a trace in one would be blamed for the model's use of natural differences in the
    other. A combination, which takes only the exchanges with a wide gap, is treated likewise.
    """
    texture, tone, frame = (survey.gauge(sample.label, apart) for survey in surveys)
    gaps = {survey.signature: survey.distance(sample.label, apart) for survey in surveys}
    single = [Envelope(texture), Tone(tone), Detail(texture), Border(frame)]
    weaker = min(texture, tone, key=lambda gauge: gaps[gauge.signature])
    cues: list[Cue] = [*single, Amplitudes(weaker), Place.fitted(tone.levels, *sample.tensors())]
    if len(parts := tuple(c for c in single if gaps[c.gauge.signature] >= _COMBINED)) > 1:
        weakest = min((part.gauge for part in parts), key=lambda gauge: gaps[gauge.signature])
        cues.append(Combination(weakest, parts))
    wide = (survey for survey in surveys[:2] if gaps[survey.signature] >= _GAP_WORTH_A_NAME)
    return [*cues, *(best_edit(survey, sample, apart, scale) for survey in wide)]
