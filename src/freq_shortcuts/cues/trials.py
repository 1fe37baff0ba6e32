"""What a model does with one class's sample when a cue is kept, removed or pasted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.cues.cue import Candidate, Control, Cue
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.verdicts.observations import ITSELF

Asked = Sequence[tuple[str, bool]]  # edits, each on the class's own images or on the others
KEPT: Asked = (("kept", True), ("kept", False))
REMOVED: Asked = (("removed", True),)
PASTED: Asked = (("pasted", False),)
CLEAN: Asked = (("clean", True), ("clean", False))
THEIRS: Asked = (("removed", False),)  # to tell whether only this class is hurt
SPECIFIC: Asked = (*CLEAN, *THEIRS)


@dataclass(frozen=True, eq=False)
class Bench:
    """Gives rows of the observations. Nothing is evaluated twice.

    With `rough`, the model runs in lower precision where that is faster.
    """

    evaluator: Evaluator
    sample: ClassSample
    rough: bool = False
    _seen: dict[Any, tuple[Cue | None, Tensor]] = field(default_factory=dict)

    def observe(
        self,
        cue: Cue,
        asked: Asked,
        controls: Iterable[Control] = (),
        alone: Asked = CLEAN,
        most: int | None = None,
    ) -> pd.DataFrame:
        """What is `asked`, under `cue` and its `controls`, and what is asked of it `alone`.

        Edits are made to the first `most` images of each side.
        """
        trials = [(Control(ITSELF, cue, ()), *each) for each in (*asked, *alone)]
        trials += [(c, edit, own) for c in controls for edit, own in asked if edit in c.edits]
        parts = []
        for control, edit, own in trials:
            answers = self._answers(None if edit == "clean" else control, edit, own, most)
            about = {"control": control.name, "size": control.cue.size, "edit": edit}
            about["baseline"] = edit in control.baseline_for
            count = len(answers["image"])
            parts.append({name: np.full(count, value) for name, value in about.items()} | answers)
        columns: dict[str, Any] = {n: np.concatenate([part[n] for part in parts]) for n in parts[0]}
        label = self.sample.label
        columns |= {"label": label, "name": self.sample.own.class_names[label]}
        columns |= {"kind": cue.kind, "cause": cue.cause, "explained": cue.explains}
        return pd.DataFrame(
            columns | {"marked": cue.marked, "lacking": cue.lacking, "complete": True}
        )

    def logits(self, control: Control | None, edit: str, own: bool, most: int | None) -> Tensor:
        cue, own_side = (control.cue, control.own_side) if control else (None, False)
        sample, device, key = self.sample, self.evaluator.device, (id(cue), own_side, edit, own)
        images = sample.own if own else sample.others
        donors = sample.own if own == own_side else sample.others
        if cue is None and images.logits is not None:
            return images.logits.double()
        count = len(images) if cue is None or most is None else min(most, len(images))
        known = self._seen.get(key, (cue, torch.empty(0)))[1]
        wanted = torch.arange(count)[len(known) :]

        def build(part: slice) -> Tensor:
            batch = images[rows := wanted[part]].to(device)
            if cue is None:
                return batch
            drawn = cue.for_rows(rows)
            if edit == "kept":
                return drawn.alone(batch)
            if edit == "removed" and not drawn.replaced:
                return drawn.take_off(batch)
            given = donors[(rows + own_side * len(donors) // 2) % len(donors)].to(device)
            return drawn.put_on(batch, given)

        if len(wanted):
            known = torch.cat([known, self.evaluator.logits(len(wanted), build, self.rough, True)])
            self._seen[key] = cue, known  # the cue is held, so that its id stays its own
        return known[:count]

    def _answers(
        self, control: Control | None, edit: str, own: bool, most: int | None
    ) -> dict[str, Tensor]:
        logits, sample = self.logits(control, edit, own, most), self.sample
        images, rows = (sample.own, sample.own_rows) if own else (sample.others, sample.other_rows)
        groups, labels = rows if images.groups is None else images.groups, images.labels
        count = len(logits)
        return {
            "image": rows[:count],
            "group": groups[:count],
            "truth": labels[:count],
            "predicted": logits.argmax(1),
            "margin": margins(logits, sample.label),
            "truth_margin": margins(logits, labels[:count]),
        }


def painted_control(candidate: Candidate, edits: tuple[str, ...]) -> list[Control]:
    return (
        [Control("other_class", candidate.painted, ("kept",), edits)] if candidate.painted else []
    )
