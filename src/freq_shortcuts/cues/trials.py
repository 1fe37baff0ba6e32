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
            answers = self._answers(None if edit == "clean" else control.cue, edit, own)
            about = {"control": control.name, "size": control.cue.size, "edit": edit}
            about["baseline"] = edit in control.baseline_for
            count = len(answers["image"])
            parts.append({name: np.full(count, value) for name, value in about.items()} | answers)
        table = pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
        return table.assign(label=self.sample.label, marked=cue.marked)

    def _answers(self, cue: Cue | None, edit: str, own: bool) -> dict[str, Tensor]:
        sample, device, key = self.sample, self.evaluator.device, (id(cue), edit, own)
        images = sample.own if own else sample.others

        def build(part: slice) -> Tensor:
            batch, rows = images[part].to(device), torch.arange(len(images))[part]
            if cue is None:
                return batch
            drawn = cue.for_rows(rows)
            if edit == "pasted":
                return drawn.put_on(batch, sample.own[rows % len(sample.own)].to(device))
            return drawn.alone(batch) if edit == "kept" else drawn.take_off(batch)

        if key not in self._seen:
            logits = self.evaluator.logits(len(images), build)
            answers = {"image": sample.own_rows if own else sample.other_rows}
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
    bench = Bench(evaluator, sample)
    table = bench.observe(cue, (*KEPT, *REMOVED, *PASTED), controls, SPECIFIC)
    held = [
        cue.measure(b).cpu() for images in (sample.own, sample.others) for b in images.batches()
    ]
    rows = torch.cat([sample.own_rows, sample.other_rows])
    strength = table["image"].map(pd.Series(torch.cat(held).numpy(), rows.numpy()))
    return table.assign(cue=cue.describe(), strength=strength)
