"""The observations that a verdict rests on, made on the held-out images.

A first look, at a few images and in lower precision, may show that a cue can't reach the shipped
thresholds. Its rows are then marked as not `complete`. Nothing is ever confirmed by such a look, so
stopping early leaves the tests' level as it is.
"""

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.cues.cue import Candidate, Control, Cue
from freq_shortcuts.cues.masks import Mask
from freq_shortcuts.cues.trials import (
    CLEAN,
    KEPT,
    PASTED,
    REMOVED,
    SPECIFIC,
    THEIRS,
    Bench,
    painted_control,
)
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.spectrum.masks import lowest
from freq_shortcuts.verdicts.observations import BLANK, Answers
from freq_shortcuts.verdicts.stopping import gap_matters, mask_ruled_out, trace_ruled_out

_NEARLY_EMPTY = 0.01  # share of the frequencies
_FIRST_LOOK, _GLANCE = 25, 8  # images a side
_FEWEST_EDITED = 25
_ALWAYS_TRIED = "detail"  # how far a model rests on it is worth knowing in any case


def confirming(
    evaluator: Evaluator, sample: ClassSample, chosen: Candidate, seed: int, exhaustive: bool
) -> pd.DataFrame:
    """The class's searched cue, its controls, and nearly empty images."""
    cue, grid = chosen.cue, evaluator.grid
    empty = Mask.on(grid, lowest(grid, grid.size_of(_NEARLY_EMPTY))).drawn("random", sample, seed)
    controls, blank = cue.controls(sample, seed), Control(BLANK, empty, (), ("kept",))
    table = None
    if not (exhaustive or cue.marked):
        table = _first_look(Bench(evaluator, sample, rough=True), cue, controls[0], blank)
    if table is None:
        controls = [*controls, blank, *painted_control(chosen, ("kept", "removed", "pasted"))]
        asked = (*KEPT, *REMOVED, *PASTED)
        table = Bench(evaluator, sample).observe(cue, asked, controls, SPECIFIC)
    batches = (batch for images in (sample.own, sample.others) for batch in images.batches())
    strengths = torch.cat([cue.measure(batch).cpu() for batch in batches])
    return _described(table, cue, sample, strengths).assign(bulk=cue.bulk(sample))


def _first_look(bench: Bench, cue: Cue, closest: Control, blank: Control) -> pd.DataFrame | None:
    """Controls can only lower an effect, so they wait until there is one."""
    for controls, alone in (([], CLEAN), ([closest], SPECIFIC)):
        table = bench.observe(cue, (*REMOVED, *PASTED), controls, alone, _FIRST_LOOK)
        if mask_ruled_out(Answers(table)):
            shown = bench.observe(cue, KEPT[:1], [closest, blank], (), _GLANCE)
            rest = bench.observe(cue, KEPT[1:], [blank], () if controls else THEIRS, _GLANCE)
            return pd.concat([table, shown, rest]).assign(complete=False)
    return None


def trying(
    evaluator: Evaluator,
    sample: ClassSample,
    traces: list[tuple[Cue, Tensor]],
    seed: int,
    exhaustive: bool,
) -> pd.DataFrame:
    """Each of the `traces`, which come with their strengths in the sample's images."""
    quick, bench = Bench(evaluator, sample, rough=True), Bench(evaluator, sample)
    most, classes = max(len(sample.own), _FEWEST_EDITED), len(sample.own.class_names)

    def observed(cue: Cue, strengths: Tensor) -> pd.DataFrame:
        controls = cue.controls(sample, seed)
        if not exhaustive:
            seen = _described(quick.observe(cue, ()), cue, sample, strengths)
            matters = gap_matters(Answers(seen), classes)
            if not (matters or cue.kind == _ALWAYS_TRIED):
                return seen.assign(complete=False)
            table = quick.observe(cue, cue.trials, controls, most=_GLANCE)
            if not matters or trace_ruled_out(Answers(table)):
                return _described(table, cue, sample, strengths).assign(complete=False)
        table = bench.observe(cue, cue.trials, controls, most=most)
        return _described(table, cue, sample, strengths)

    return pd.concat(observed(*trace) for trace in traces)


def _described(
    table: pd.DataFrame, cue: Cue, sample: ClassSample, strengths: Tensor
) -> pd.DataFrame:
    rows = pd.Index(torch.cat([sample.own_rows, sample.other_rows]).numpy())
    strength = strengths.numpy()[rows.get_indexer(pd.Index(table["image"]))]
    return table.assign(cue=cue.describe(), strength=strength)
