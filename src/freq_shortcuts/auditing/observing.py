"""The model's answers for images that are made like those of the other side."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.gaps import (
    FEWEST_IMAGES,
    STANDS_FAR_OUT,
    Gaps,
    measure_gaps,
)
from freq_shortcuts.auditing.verdicts.measures import UNEDITED
from freq_shortcuts.auditing.verdicts.rule import STANDS_OUT
from freq_shortcuts.edits.cues import Cue, Means
from freq_shortcuts.edits.edit import Chain
from freq_shortcuts.edits.trials import TRIALS
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.loading.user_code import imported
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.spectrum.masks import top_mask
from freq_shortcuts.utils.fingerprints import generator
from freq_shortcuts.utils.progress import quietly
from freq_shortcuts.utils.schemas import PATTERN

Change = Callable[[Tensor], Tensor]  # of the model's inputs
_RATED, _RATED_ONCE = 50, 25  # images a side, and for a class that doesn't stand out
_NEARLY_EMPTY, _EMPTIED = 0.01, 40  # a share of the frequencies, and a number of images


@dataclass(frozen=True)
class Trial:
    """What makes one side's images like the other's, and for an edit that damages, its control."""

    name: str
    fine: bool
    edit: Change
    control: Change | None = None


def find_cues(
    runner: JobRunner, search_images: ImageSet, finders: tuple[str, ...], seed: int
) -> list[list[Cue]]:
    """For each class, the cues that the user's own `finders` propose."""

    def find(label: int) -> list[Cue]:
        arguments = (ClassSample.draw(search_images, label, seed), Means(runner, seed))
        return [candidate.cue for name in finders for candidate in imported(name)(*arguments)]

    return [find(label) if finders else [] for label in range(len(search_images.class_names))]


def trials_of(
    search: ClassSample, own: bool, levels: Levels, chosen: Sequence[str | Cue], seed: int
) -> Iterator[Trial]:
    """For the class's `own` images or the others. Each is one of the `TRIALS`, or a user's cue."""
    inputs = search.tensors()
    source, target = map(levels.pixels, inputs[:: 1 if own else -1])

    def of_chain(name: str, target: Tensor) -> Change:
        chain = Chain.fitted(TRIALS[name], source, target)
        return lambda x: levels.inputs(chain(levels.pixels(x))).to(x)

    def of_cue(cue: Cue) -> Change:
        donors = inputs[0]
        return cue.take_off if own else lambda x: cue.put_on(x, _some(donors, len(x)).to(x))

    for each in chosen:
        if isinstance(each, Cue):
            controls = (of_cue(control.cue) for control in each.controls(search, seed))
            yield Trial(each.describe(), True, of_cue(each), next(controls, None))
        else:
            control = of_chain(each, source) if any(k.damages for k in TRIALS[each]) else None
            yield Trial(each, all(k.fine for k in TRIALS[each]), of_chain(each, target), control)


def _some(donors: Tensor, count: int) -> Tensor:
    return donors[torch.arange(count) % len(donors)]


def taken(evaluator: Evaluator, images: ImageSet, label: int, change: Change | None) -> np.ndarray:
    """1 where an image is taken for the class, else 0, and NaN where the model fails."""
    if change is None:
        logits = evaluator.clean(images) if images.logits is None else images.logits
    else:
        device = evaluator.device
        logits = evaluator.logits(len(images), lambda p: change(images[p].to(device)), False, True)
    return np.heaviside(margins(logits, label).double().numpy(), 0)


def answers_under_edits(
    evaluator: Evaluator,
    search: ClassSample,
    rated: ClassSample,
    levels: Levels,
    chosen: Sequence[str | Cue],
    seed: int,
) -> pd.DataFrame:
    """A row for each image and edit: whether it is taken for the class `before` and `after`."""
    tables = []
    for own, images, rows in (
        (True, rated.own, rated.own_rows),
        (False, rated.others, rated.other_rows),
    ):
        answers = partial(taken, evaluator, images, search.label)
        plain, groups = answers(None), rows if images.groups is None else images.groups
        about = {"label": search.label, "own": own, "image": rows.numpy(), "group": groups.numpy()}
        about |= {"truth": images.labels.numpy(), "fine": False, "before": plain}
        tables.append(pd.DataFrame(about | {"edit": UNEDITED, "after": plain}))
        for trial in trials_of(search, own, levels, chosen, seed):
            found = {"edit": trial.name, "fine": trial.fine, "after": answers(trial.edit)}
            found |= {"before": answers(trial.control)} if trial.control else {}
            tables.append(pd.DataFrame(about | found))
    return pd.concat(tables, ignore_index=True)


def try_edits(
    runner: JobRunner,
    search_images: ImageSet,
    held_out_images: ImageSet,
    gaps: Gaps,
    cues: list[list[Cue]],
    exhaustive: bool,
    seed: int,
) -> pd.DataFrame:
    """Edits are fitted on the search images, and rated on the held-out ones."""

    def rows(label: int) -> pd.DataFrame:
        search, rated = (
            ClassSample.draw(half, label, seed, gaps.apart(label))
            for half in (search_images, held_out_images)
        )
        gap = gaps.table["gap"][label]
        complete = bool(exhaustive or gap >= STANDS_OUT)
        names = [name for name in TRIALS if name != PATTERN][: None if complete else 1]
        if gap >= STANDS_FAR_OUT and _is_a_pattern(search, rated, gaps, seed):
            names = [PATTERN]
        chosen: list[str | Cue] = [*names, *cues[label]]
        if np.isnan(gap) or 2 * min(len(search.own), len(search.others)) < FEWEST_IMAGES:
            chosen = []
        arguments = (search.held(), rated.first(_RATED if complete else _RATED_ONCE), gaps.levels)
        return runner.run(answers_under_edits, *arguments, chosen, seed).assign(complete=complete)

    table = pd.concat(runner.each_class(rows, "Trying the edits"), ignore_index=True)
    some = torch.randperm(len(held_out_images), generator=generator("emptied", seed))[:_EMPTIED]
    shares = runner.run(fallback_rates, held_out_images.subset(some), seed)
    return table.assign(fallback_rate=shares.numpy()[table["label"]])


def _is_a_pattern(search: ClassSample, rated: ClassSample, gaps: Gaps, seed: int) -> bool:
    """Whether marks and peaks are all that the class stands out by.

    Broader edits would then only measure how far the model rests on the class's natural look.
    """
    row = gaps.table.loc[search.label]
    if max(row["peaks"], row["marks"]) < STANDS_OUT:
        return False
    fitted, pixels = (map(gaps.levels.pixels, s.first(_RATED).tensors()) for s in (search, rated))
    own, others = pixels
    images = torch.cat([Chain.fitted(TRIALS[PATTERN], *fitted)(own), others])
    pair = ImageSet.of(images, (torch.arange(len(images)) >= len(own)).long())
    with quietly():
        left = np.hypot(*measure_gaps(pair, seed).table.loc[0, ["detail", "surround"]])
    return bool(left < min(row["gap"] / 2, STANDS_FAR_OUT))


def fallback_rates(evaluator: Evaluator, images: ImageSet, seed: int) -> Tensor:
    """`[K]`: the share of nearly empty images that each class gets."""
    grid, rng = evaluator.grid, generator("nearly empty", seed)
    lots = torch.rand(len(images), grid.count, generator=rng).index_fill(1, torch.tensor(0), 0)
    masks = top_mask(lots, grid.size_of(_NEARLY_EMPTY))
    logits = evaluator.logits(
        len(images), lambda p: filtered(images[p].to(evaluator.device), masks[p]), rough=True
    )
    return torch.bincount(logits.argmax(1), minlength=logits.shape[1]).double() / len(images)
