"""What a model does with one class's sample when a cue is kept, removed or pasted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.cues.cue import Candidate, Control, Cue
from freq_shortcuts.cues.masks import Mask
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.spectrum.masks import lowest
from freq_shortcuts.verdicts.observations import BLANK, ITSELF

Asked = Sequence[tuple[str, bool]]  # edits, each on the class's own images or on the others
KEPT: Asked = (("kept", True), ("kept", False))
REMOVED: Asked = (("removed", True),)
PASTED: Asked = (("pasted", False),)
CLEAN: Asked = (("clean", True), ("clean", False))
SPECIFIC: Asked = (*CLEAN, ("removed", False))  # to tell whether only this class is hurt
_NEARLY_EMPTY = 0.01  # share of the frequencies


@dataclass(frozen=True, eq=False)
class Bench:
    """Gives rows of the observations. Nothing is evaluated twice."""

    evaluator: Evaluator
    sample: ClassSample
    _seen: dict[Any, tuple[Cue | None, dict[str, Tensor]]] = field(default_factory=dict)

    def observe(
        self, cue: Cue, asked: Asked, controls: Iterable[Control] = (), alone: Asked = CLEAN
    ) -> pd.DataFrame:
        """What is `asked`, under `cue` and its `controls`, and what is asked of it `alone`."""
        trials = [(Control(ITSELF, cue, ()), *each) for each in (*asked, *alone)]
        trials += [(c, edit, own) for c in controls for edit, own in asked if edit in c.edits]
        parts = []
        for control, edit, own in trials:
            answers = self._answers(None if edit == "clean" else control, edit, own)
            about = {"control": control.name, "size": control.cue.size, "edit": edit}
            about["baseline"] = edit in control.baseline_for
            count = len(answers["image"])
            parts.append({name: np.full(count, value) for name, value in about.items()} | answers)
        columns: dict[str, Any] = {n: np.concatenate([part[n] for part in parts]) for n in parts[0]}
        columns |= {
            "label": self.sample.label,
            "name": self.sample.own.class_names[self.sample.label],
        }
        columns |= {"kind": cue.kind, "cause": cue.cause, "explained": cue.explains}
        return pd.DataFrame(columns | {"marked": cue.marked})

    def _answers(self, control: Control | None, edit: str, own: bool) -> dict[str, Tensor]:
        cue, own_side = (control.cue, control.own_side) if control else (None, False)
        sample, device, key = self.sample, self.evaluator.device, (id(cue), own_side, edit, own)
        images = sample.own if own else sample.others
        donors = sample.own if own == own_side else sample.others

        def build(part: slice) -> Tensor:
            batch, rows = images[part].to(device), torch.arange(len(images))[part]
            if cue is None:
                return batch
            drawn = cue.for_rows(rows)
            if edit == "kept":
                return drawn.alone(batch)
            given = donors[(rows + own_side * len(donors) // 2) % len(donors)].to(device)
            return drawn.put_on(batch, given) if edit == "pasted" else drawn.without(batch, given)

        if key not in self._seen:
            logits = self.evaluator.logits(len(images), build)
            answers = {"image": sample.own_rows if own else sample.other_rows}
            answers["group"] = answers["image"] if images.groups is None else images.groups
            answers |= {"truth": images.labels, "predicted": logits.argmax(1)}
            answers["margin"] = margins(logits, sample.label)
            answers["truth_margin"] = margins(logits, images.labels)
            self._seen[key] = cue, answers  # the cue is held, so that its id stays its own
        return self._seen[key][1]


def painted_control(candidate: Candidate, edits: tuple[str, ...]) -> list[Control]:
    return (
        [Control("other_class", candidate.painted, ("kept",), edits)] if candidate.painted else []
    )


def confirming(
    evaluator: Evaluator, sample: ClassSample, chosen: Candidate, seed: int
) -> pd.DataFrame:
    """All that a verdict rests on: the cue, its controls, and nearly empty images."""
    cue, grid = chosen.cue, evaluator.grid
    blank = Mask.on(grid, lowest(grid, grid.size_of(_NEARLY_EMPTY))).drawn("random", sample, seed)
    controls = [*cue.controls(sample, seed), Control(BLANK, blank, (), ("kept",))]
    controls += painted_control(chosen, ("kept", "removed", "pasted"))
    table = Bench(evaluator, sample).observe(cue, (*KEPT, *REMOVED, *PASTED), controls, SPECIFIC)
    return _with_strengths(table, cue, sample, {})


def trying(evaluator: Evaluator, sample: ClassSample, traces: list[Cue], seed: int) -> pd.DataFrame:
    """Each of the `traces`, and its controls, on the images that show its use."""
    bench, known = Bench(evaluator, sample), dict[object, Tensor]()
    tables = ((cue, bench.observe(cue, cue.trials, cue.controls(sample, seed))) for cue in traces)
    return pd.concat(_with_strengths(table, cue, sample, known) for cue, table in tables)


def _with_strengths(
    table: pd.DataFrame, cue: Cue, sample: ClassSample, known: dict[object, Tensor]
) -> pd.DataFrame:
    """Cues that share a gauge are measured once."""
    if (key := getattr(cue, "gauge", None)) not in known:
        batches = (batch for images in (sample.own, sample.others) for batch in images.batches())
        known[key] = torch.cat([cue.measure(batch).cpu() for batch in batches])
    rows = torch.cat([sample.own_rows, sample.other_rows])
    strength = table["image"].map(pd.Series(known[key].numpy(), rows.numpy()))
    return table.assign(cue=cue.describe(), strength=strength)
