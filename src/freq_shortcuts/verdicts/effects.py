"""The three questions that are asked of a mask, each against its controls."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from freq_shortcuts.verdicts.statistics import Effect, gain
from freq_shortcuts.verdicts.trials import Bench, Trial

_SHARPNESS = 3.0


def softened(bench: Bench, margins: Tensor) -> Tensor:
    """Margins squeezed into (0, 1), whatever the logits' scale, so that no image dominates."""
    return torch.sigmoid(_SHARPNESS * margins / bench.typical_margin)


def _gain(bench: Bench, *pairs: tuple[Tensor, Tensor]) -> Effect:
    flips = [(first > 0).double() - (second > 0).double() for first, second in pairs]
    return gain(flips, [softened(bench, a) - softened(bench, b) for a, b in pairs])


def _soft_gain(bench: Bench, *pairs: tuple[Tensor, Tensor]) -> Effect:
    size = sum(float((softened(bench, a) - softened(bench, b)).mean()) for a, b in pairs)
    return Effect(size, size, size, 1.0)


def _measure(soft: bool) -> Callable[..., Effect]:
    return _soft_gain if soft else _gain


def needed(trial: Trial, controls: Mapping[str, Trial], soft: bool = False) -> Effect:
    """The recall that removing the mask costs, beyond what removing a control costs this class,
    and beyond what removing the mask costs the other classes.

    The low-pass is no baseline here: removing it destroys any picture. `soft` gives sizes in
    softened margins, which are steadier to choose by, and no test.
    """
    bench, measure = trial.bench, _measure(soft)
    loss = (bench.clean_own, trial.removed)
    effects = [
        measure(bench, loss),
        measure(bench, loss, (trial.removed_others, bench.clean_others)),
    ]
    for name, control in controls.items():
        if name not in ("low_pass", "other_class"):
            effects.append(measure(bench, (control.removed, trial.removed)))
    return Effect.weakest(effects)


def enough(trial: Trial, controls: Mapping[str, Trial], soft: bool = False) -> Effect:
    """The TPR with only the mask kept, beyond that of any control."""
    measure = _measure(soft)
    return Effect.weakest([measure(trial.bench, (trial.kept, c.kept)) for c in controls.values()])


def draws_in(trial: Trial, controls: Mapping[str, Trial], soft: bool = False) -> Effect:
    """The FPR when the mask's content is pasted into other images, beyond that of any control."""
    baselines = [c.pasted for name, c in controls.items() if name != "other_class"]
    baselines.append(trial.bench.clean_drawn)
    return Effect.weakest([_measure(soft)(trial.bench, (trial.pasted, b)) for b in baselines])
