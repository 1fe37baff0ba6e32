"""The finder of traces: broad differences in how pictures were made. It needs no model."""

from dataclasses import dataclass

import torch

from freq_shortcuts.base.progress import tracked
from freq_shortcuts.base.records import Record
from freq_shortcuts.cues.edits import Edit
from freq_shortcuts.cues.exchanges import (
    Amplitudes,
    Border,
    BroadDetail,
    Combination,
    Detail,
    Envelope,
    Exchange,
    Notches,
    Place,
    Tone,
)
from freq_shortcuts.cues.naming import Namer
from freq_shortcuts.cues.survey import Survey, standing_apart
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.levels import Levels

SMALLEST_SIDE, _FEWEST_IMAGES = 16, 3
_GAP_WORTH_A_NAME = 1.7
_COMBINED = {"texture": 2.8, "tone": 2.8, "frame": 1.8}


@dataclass(frozen=True, eq=False)
class Traces(Record):
    """Cues to try on a class, against the other classes but those that stand `apart`."""

    cues: list[Exchange | Edit]
    apart: list[int]


def traces_of(images: ImageSet, scale: float, seed: int) -> list[list[Traces]]:
    """For each class: every exchange, and the named edits that fit best.

    Tone is set against other classes than the rest is, since a class may be odd in one alone.
    """
    counts = torch.bincount(images.labels)
    if min(images.shape[1:]) < SMALLEST_SIDE or counts.max() < _FEWEST_IMAGES:
        return [[] for _ in counts]
    levels, found = Levels.of(images), []
    texture, tone, frame = (Survey.of(name, levels, images) for name in _COMBINED)
    namers = [Namer(survey, images, scale) for survey in (texture, tone)]
    aparts = zip(standing_apart(texture, frame), standing_apart(tone), strict=True)
    with tracked("Looking for traces", list(aparts)) as each:
        for label, (apart, tone_apart) in enumerate(each):
            sample, toned = (ClassSample.draw(images, label, seed, a) for a in (apart, tone_apart))
            sides = [(texture, sample, apart), (tone, toned, tone_apart), (frame, sample, apart)]
            enough = min(len(sample.own), len(sample.others), len(toned.others)) >= _FEWEST_IMAGES
            found.append(_traces(sides, namers) if enough else [])
    return found


def _traces(
    sides: list[tuple[Survey, ClassSample, list[int]]], namers: list[Namer]
) -> list[Traces]:
    """Amplitudes hold both texture and tone, so they get the gauge of the one that differs less.

    Otherwise a trace in one would be blamed for the model's use of natural differences in the
    other. A combination, which takes only the exchanges with a wide gap, is treated likewise.
    """
    sample, label = sides[0][1], sides[0][1].label
    texture, tone, frame = (survey.gauge(label, apart) for survey, _, apart in sides)
    gaps = {survey.signature: survey.distance(label, apart) for survey, _, apart in sides}
    envelope, toning, detail, border = Envelope(texture), Tone(tone), Detail(texture), Border(frame)
    weaker = min(texture, tone, key=lambda gauge: gaps[gauge.signature])
    place = Place.fitted(tone.levels, *sample.tensors())
    textures = (envelope, Notches(texture), detail, BroadDetail(texture))
    found = [
        Traces([*textures, border, Amplitudes(weaker), place], sides[0][2]),
        Traces([toning], sides[1][2]),
    ]
    wide = {name for name, gap in gaps.items() if gap >= _COMBINED[name]}
    parts = tuple(c for c in (envelope, toning, detail, border) if c.gauge.signature in wide)
    if len(parts) > 1:
        gauges = (part.gauge for part in parts if part is not border)
        found[0].cues.append(Combination(min(gauges, key=lambda g: gaps[g.signature]), parts))
    for traces, namer in zip(found, namers, strict=True):
        if gaps[namer.survey.signature] >= _GAP_WORTH_A_NAME:
            traces.cues.append(namer.best_edit(label, traces.apart))
    return found
