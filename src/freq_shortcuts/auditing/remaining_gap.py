"""How much of a class's gap an edit leaves. It needs no model."""

from collections.abc import Sequence

import numpy as np
import torch

from freq_shortcuts.auditing.gaps import STANDS_FAR_OUT, Gaps, measure_gaps
from freq_shortcuts.auditing.proposals import Choice
from freq_shortcuts.auditing.trials import trials_of
from freq_shortcuts.auditing.verdicts.limits import MOST_OF_THE_GAP, STANDS_OUT
from freq_shortcuts.edits.edit import Chain
from freq_shortcuts.edits.trials import TRIALS
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.models.devices import on_device
from freq_shortcuts.utils.progress import quietly
from freq_shortcuts.utils.schemas import PATTERN

_UNEDITED = 50  # images a side from each half, as many as an edit is rated on
_EDITED = 12  # images a side, whose median shows whether an edit has worked
_OWN = 0  # the labels of the two sides
_OTHERS = 1


def gap_left(
    search: ClassSample,
    held_out: ClassSample,
    levels: Levels,
    chosen: Sequence[Choice],
    seed: int,
    device: torch.device,
) -> float:
    """Return the share of the class's gap that the edits leave.

    The first edit is the most thorough one, so the others are tried only if it leaves most of it.
    """
    left = _least_left(search, held_out, levels, chosen[:1], seed, device)
    if left > MOST_OF_THE_GAP and len(chosen) > 1:
        return _least_left(search, held_out, levels, chosen, seed, device)
    return left


def _least_left(
    search: ClassSample,
    held_out: ClassSample,
    levels: Levels,
    chosen: Sequence[Choice],
    seed: int,
    device: torch.device,
) -> float:
    """Return the least share of the class's gap that any of the `chosen` edits leaves.

    An edit may move the class's images to the others, or the others to the class. Either is
    measured along the direction that tells the unedited images apart. A direction that was fitted
    anew would find the edit's own marks.
    """
    searched_own, searched_others = search.first(_UNEDITED).tensors()
    held_out_own, held_out_others = held_out.first(_UNEDITED).tensors()
    parts = [torch.cat([searched_own, held_out_own]), torch.cat([searched_others, held_out_others])]
    sides = [_OWN, _OTHERS]
    for side, images in zip((_OWN, _OTHERS), held_out.first(_EDITED).tensors(), strict=True):
        for trial in trials_of(search, side == _OWN, levels, chosen, seed, device):
            parts.append(trial.edit(on_device(images, device)).cpu())
            sides.append(side)
    sizes = [len(part) for part in parts]
    labels = torch.tensor(sides).repeat_interleave(torch.tensor(sizes))
    pair = ImageSet.of(levels.pixels(torch.cat(parts)), labels)
    is_edited = torch.arange(len(pair)) >= sizes[0] + sizes[1]
    with quietly():
        strengths = measure_gaps(pair, seed, is_edited, device).strengths
    if not chosen or _OWN not in strengths:
        return np.nan
    own, others, *edited = (float(part.median()) for part in strengths[_OWN][1].split(sizes))
    distances = [
        position - others if side == _OWN else own - position
        for side, position in zip(sides[2:], edited, strict=True)
    ]
    return float(np.clip(min(distances) / max(own - others, 1e-9), 0, 1))


def is_only_a_pattern(
    search: ClassSample, held_out: ClassSample, gaps: Gaps, seed: int, device: torch.device
) -> bool:
    """Return whether marks and peaks are all that the class stands out by.

    Broader edits would then only measure how far the model relies on its natural appearance.
    """
    by_signature = gaps.table.loc[search.label]
    if max(by_signature["peaks"], by_signature["marks"]) < STANDS_OUT:
        return False
    source, target = map(gaps.levels.pixels, search.first(_UNEDITED).tensors())
    own, others = map(gaps.levels.pixels, held_out.first(_UNEDITED).tensors())
    without_the_pattern = Chain.fitted(TRIALS[PATTERN], source, target)(own)
    labels = torch.tensor([_OWN] * len(own) + [_OTHERS] * len(others))
    pair = ImageSet.of(torch.cat([without_the_pattern, others]), labels)
    with quietly():
        remaining = measure_gaps(pair, seed, device=device).table.loc[_OWN, ["detail", "surround"]]
    return bool(np.hypot(*remaining) < min(by_signature["gap"] / 2, STANDS_FAR_OUT))
