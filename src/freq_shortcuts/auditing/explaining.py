"""The step that shows what was found: example images, frequencies, marks and patterns."""

from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.outcome import by_urgency, telling_kind
from freq_shortcuts.base.progress import tracked
from freq_shortcuts.base.schemas import FREQUENCIES
from freq_shortcuts.cues.completion import find_pattern
from freq_shortcuts.cues.cue import Candidate, Cue
from freq_shortcuts.cues.marks import find_marks
from freq_shortcuts.cues.traces import Traces
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet, eight_bits
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.verdicts.observations import SEARCHED
from freq_shortcuts.verdicts.traces import SURE

_EXAMPLES, _CLEAR_GAP = 3, 3.5


def explain(
    verdicts: pd.DataFrame,
    findings: pd.DataFrame,
    cues: list[Candidate],
    traces: list[list[Traces]],
    audited_images: ImageSet,
    held_out_images: ImageSet,
    illustrated: int,
    paper: bool,
    seed: int,
) -> dict[str, Any]:
    """These fields of the result come from all the audited images, which show more than half.

    Without the paper's measures, a class with no finding gets no figure, and no second
    search for marks.
    """
    grid, patterns, rows = frequency_grid(*audited_images.shape[1:]), {}, []
    marks = torch.zeros(len(cues), grid.count, dtype=torch.bool)
    confirmed = set(findings[findings["confirmed"]].set_index(["label", "kind"]).index)
    with tracked("Looking for marks", audited_images.class_names) as names:
        for label, name in enumerate(names):
            sample, cue = ClassSample.draw(audited_images, label, seed), cues[label].cue
            suspect = cue.marked or verdicts["verdict"][label] in ("shortcut", "inconclusive")
            for mark in find_marks(sample, seed) if paper or suspect else ():
                assert mark.cue.frequencies is not None
                marks[label] |= mark.cue.frequencies
            if (label, SEARCHED) not in confirmed:
                continue
            rows += [{"class": name, "label": label} | row for row in cue.components(sample)]
            if marks[label].any() and cue.frequencies is not None:
                found = find_pattern(cue.frequencies | marks[label], *sample.tensors())
                shared = grid.from_map(found.mask) & cue.frequencies
                if shared.any():  # or the model doesn't use it
                    patterns[label] = found
    shown = by_urgency(verdicts)["label"][:illustrated].tolist()
    urgent = [n for n in shown if verdicts["verdict"][n] in ("shortcut", "inconclusive")]
    leading = {label: telling_kind(verdicts, findings, label) for label in urgent}
    shown = shown if paper else urgent
    clear = findings[(findings["explained"] >= SURE) & (findings["gap"] >= _CLEAR_GAP)]
    return {
        "traces": _among(traces, confirmed),
        "spare_traces": _among(traces, set(clear.set_index(["label", "kind"]).index) - confirmed),
        "trace_examples": {
            label: _trace_examples(ClassSample.draw(held_out_images, label, seed, tried.apart), cue)
            for label, kind in leading.items()
            for tried in traces[label]
            for cue in tried.cues
            if cue.kind == kind
        },
        "frequencies": FREQUENCIES.of(rows),
        "marks": grid.to_map(marks),
        "patterns": patterns,
        "examples": {c: _examples(held_out_images.of_class(c), cues[c].cue) for c in shown},
    }


def _among(traces: list[list[Traces]], wanted: set[tuple[int, str]]) -> dict[int, dict[str, Cue]]:
    found: dict[int, dict[str, Cue]] = {
        label: {c.kind: c for t in tried for c in t.cues if (label, c.kind) in wanted}
        for label, tried in enumerate(traces)
    }
    return {label: kinds for label, kinds in found.items() if kinds}


def _examples(images: ImageSet, cue: Cue) -> Tensor:
    """The class's first held-out images, and not its most telling ones."""
    whole = images.inputs(slice(_EXAMPLES)).float()
    views = torch.stack([whole, cue.alone(whole), cue.take_off(whole)])
    return _pictures(images, views, cue.draw(whole))


def _trace_examples(sample: ClassSample, cue: Cue) -> Tensor:
    """A trace that can only be put on is shown on the other classes' images."""
    count = min(_EXAMPLES, len(sample.own), len(sample.others))
    own, others = (images.inputs(slice(count)).float() for images in (sample.own, sample.others))
    if ("removed", True) in cue.trials:
        views = torch.stack([own, cue.without(own, others)])
    else:
        views = torch.stack([cue.put_on(others, own), others])
    change = views[0] - views[1]
    return _pictures(
        sample.own, views, 0.5 + change / (2 * change.abs().amax((1, 2, 3), True) + 1e-12)
    )


def _pictures(images: ImageSet, inputs: Tensor, drawn: Tensor) -> Tensor:
    views = images.shown(inputs, inputs[0])
    return torch.cat([views, eight_bits(drawn[None, :, : views.shape[2]])])
