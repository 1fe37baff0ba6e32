"""An edit that is fitted for one class, and the model's answers under it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from freq_shortcuts.auditing.proposals import Choice
from freq_shortcuts.auditing.verdicts.limits import PROCESSING
from freq_shortcuts.edits.cues import Cue
from freq_shortcuts.edits.edit import Chain
from freq_shortcuts.edits.named import NamedEdit
from freq_shortcuts.edits.trials import TRIALS
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.models.devices import on_device
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.utils.schemas import TRACE

Change = Callable[[Tensor], Tensor]  # of the model's inputs


@dataclass(frozen=True)
class Trial:
    """An `edit` that gives one side's images the appearance of the other side's.

    Attributes:
        name: in the column `edit` of the observations.
        fine: whether it changes only detail, and leaves the tone and the outline as they are.
        control: for an edit that damages any image, the same damage without the other appearance.
    """

    name: str
    fine: bool
    edit: Change
    control: Change | None = None


def trials_of(
    search: ClassSample,
    own: bool,
    levels: Levels,
    chosen: Sequence[Choice],
    seed: int,
    device: torch.device | str = "cpu",
) -> Iterator[Trial]:
    """Yield each chosen edit, fitted on the `search` images for the class's `own` or the others."""
    own_inputs, other_inputs = (on_device(side, torch.device(device)) for side in search.tensors())
    source = levels.pixels(own_inputs if own else other_inputs)
    target = levels.pixels(other_inputs if own else own_inputs)

    def on_inputs(pixel_edit: Change) -> Change:
        return lambda x: levels.inputs(pixel_edit(levels.pixels(x)).clamp(0, 1)).to(x)

    @cache
    def fitted(name: str, as_control: bool = False) -> Change:
        return on_inputs(Chain.fitted(TRIALS[name], source, source if as_control else target))

    def of_cue(cue: Cue) -> Change:
        if own:
            return cue.take_off
        return lambda x: cue.put_on(x, _repeated(own_inputs, len(x)).to(x))

    for choice in chosen:
        if isinstance(choice, Cue):
            controls = (of_cue(control.cue) for control in choice.controls(search, seed))
            yield Trial(choice.describe(), True, of_cue(choice), next(controls, None))
        elif isinstance(choice, NamedEdit):
            # A trace can only be put on. The side that has it gets the edit that is fitted.
            fine = choice.cause in PROCESSING
            has_the_trace = own == choice.has
            edit = fitted("detail" if fine else "look") if has_the_trace else on_inputs(choice)
            yield Trial(TRACE, fine, edit)
        else:
            stages = TRIALS[choice]
            control = fitted(choice, True) if any(stage.damages for stage in stages) else None
            yield Trial(choice, all(stage.fine for stage in stages), fitted(choice), control)


def _repeated(images: Tensor, count: int) -> Tensor:
    """Return `count` of the images, starting again from the first if they run out."""
    return images[torch.arange(count) % len(images)]


def taken(evaluator: Evaluator, images: ImageSet, label: int, change: Change | None) -> np.ndarray:
    """Return 1 where a changed image is taken for the class, else 0, and NaN if the model fails."""
    if change is not None:
        logits = evaluator.logits(
            len(images), lambda part: change(evaluator.placed(images[part])), failures=True
        )
    elif images.logits is not None:
        logits = images.logits
    else:
        logits = evaluator.clean(images)
    return np.heaviside(margins(logits, label).double().numpy(), 0)
