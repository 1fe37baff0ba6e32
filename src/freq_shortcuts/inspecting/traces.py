"""The traces that set a class's images apart, fitted on half of a sample and tested on the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.base.progress import progress
from freq_shortcuts.cues.exchanges import Border, Envelope, Place, Tone
from freq_shortcuts.cues.gauges import Gauge, Readings
from freq_shortcuts.cues.naming import Namer
from freq_shortcuts.cues.survey import Survey, standing_apart
from freq_shortcuts.cues.traces import SMALLEST_SIDE
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.copies import units_of
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.images.sampling import sample_of, search_half
from freq_shortcuts.inspecting.views import Views
from freq_shortcuts.verdicts.decision import FEWEST_IMAGES
from freq_shortcuts.verdicts.findings import presence
from freq_shortcuts.verdicts.traces import NAMING, SURE

# With no model to follow a trace, the gap alone must be beyond that of natural classes.
_LEAST_GAP = {"texture": 5.0, "tone": 3.75, "frame": 2.5, "relief": 7.0}
_LEAST_NAMED_GAP = {"texture": 2.25, "tone": 3.0}
_DOUBTFUL, _LACKING, _GAP_WORTH_A_NAME = 0.75, 0.9, 2.0
_IN_ALL, _FEWEST, _MOST, _OTHERS = 6000, 40, 200, 200  # images that are sampled
_COLUMNS = "label kind cause description named lacking explained present present_p gap units"


@dataclass(frozen=True, eq=False)
class Sides:
    """One view of the sample."""

    search: ImageSet
    held_out: ImageSet
    read: Readings


def trace_findings(
    views: Views, alpha: float, seed: int
) -> tuple[pd.DataFrame, dict[tuple[int, str], Gauge]]:
    """A row for each class and signature, and the gauges by label and signature."""
    whole, classes = views.whole, len(views.whole.class_names)
    rows = sample_of(whole.labels, whole.groups, min(max(_IN_ALL // classes, _FEWEST), _MOST), seed)
    labels, units = whole.labels[rows], units_of(whole.subset(rows))
    searched, found, gauges = search_half(labels, units, seed), [], {}

    def sides(images: ImageSet) -> Sides:
        sample = replace(images.subset(rows), groups=units)
        return Sides(sample.subset(searched), held := sample.subset(~searched), Readings(held))

    if min(whole.shape[1:]) >= SMALLEST_SIDE and torch.bincount(labels).min() >= 4:
        for label, gauge, row in _each_trace(sides(views.fine), sides(whole), seed):
            gauges[label, gauge.signature] = gauge
            found.append(row | {"label": label, "kind": gauge.signature})
    table = pd.DataFrame(found, columns=_COLUMNS.split())
    least = table["kind"].map(_LEAST_GAP)
    least = least.mask(table["explained"] >= SURE, table["kind"].map(_LEAST_NAMED_GAP))
    wide = (table["gap"] / least).astype(float)
    certain = (table["present_p"] * len(table) <= alpha) & (table["units"] >= FEWEST_IMAGES)
    return table.assign(
        wide=wide, confirmed=(wide >= 1) & certain, doubtful=wide >= _DOUBTFUL
    ), gauges


def _each_trace(
    fine: Sides, whole: Sides, seed: int
) -> Iterator[tuple[int, Gauge, dict[str, Any]]]:
    levels = Levels.of(whole.search)
    views = {"texture": fine, "tone": whole, "frame": whole}
    surveys = {name: Survey.of(name, levels, sides.search) for name, sides in views.items()}
    namers = {name: Namer(surveys[name], views[name].search, 1.0) for name in _LEAST_NAMED_GAP}
    aparts = dict.fromkeys(views, standing_apart(surveys["texture"], surveys["frame"]))
    aparts["tone"], classes = standing_apart(surveys["tone"]), len(whole.search.class_names)
    with progress("Looking for traces", classes) as advance:
        for label in range(classes):
            for (name, survey), kind in zip(surveys.items(), (Envelope, Tone, Border), strict=True):
                gauge = survey.gauge(label, apart := aparts[name][label])
                row = {"cause": kind.cause, "description": kind.words, "named": False}
                row |= _presence(views[name], gauge, label, apart, seed)
                if name in namers and survey.distance(label, apart) >= _GAP_WORTH_A_NAME:
                    edit = namers[name].best_edit(label, apart)
                    if edit.explains >= (_LACKING if edit.lacking and name != "tone" else NAMING):
                        row |= {"cause": edit.cause, "description": edit.describe(), "named": True}
                        row |= {"explained": edit.explains, "lacking": edit.lacking}
                yield label, gauge, {"lacking": False} | row
            apart = aparts["frame"][label]
            place = Place.fitted(
                levels, *ClassSample.draw(whole.search, label, seed, apart).tensors()
            )
            row = {"cause": place.cause, "description": place.describe(), "named": False}
            row |= _presence(whole, place.gauge, label, apart, seed)
            yield label, place.gauge, {"lacking": False} | row
            advance(1)


def _presence(
    sides: Sides, gauge: Gauge, label: int, apart: list[int], seed: int
) -> dict[str, Any]:
    sample = ClassSample.draw(sides.held_out, label, seed, apart, _OTHERS)

    def by_unit(rows: Tensor) -> np.ndarray:
        groups, values = sides.held_out.groups, pd.Series(sides.read(gauge, rows).numpy())
        return values.groupby((rows if groups is None else groups[rows]).numpy()).mean().to_numpy()

    own = by_unit(sample.own_rows)
    return presence(own, by_unit(sample.other_rows)) | {"units": len(own)}
