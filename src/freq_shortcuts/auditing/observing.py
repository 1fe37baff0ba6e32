"""The model's answers for images that are made like those of the other side."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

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
from freq_shortcuts.auditing.verdicts.limits import FEWEST_UNITS, PROCESSING, STANDS_OUT
from freq_shortcuts.auditing.verdicts.measures import UNEDITED
from freq_shortcuts.edits.cues import Cue, Means
from freq_shortcuts.edits.edit import Chain
from freq_shortcuts.edits.named import NamedEdit
from freq_shortcuts.edits.trials import TRIALS
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.models.devices import on_device
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.loading.user_code import imported
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.spectrum.masks import top_mask
from freq_shortcuts.utils.fingerprints import generator
from freq_shortcuts.utils.progress import quietly
from freq_shortcuts.utils.schemas import PATTERN, TRACE

Change = Callable[[Tensor], Tensor]  # of the model's inputs
Choice = str | Cue | NamedEdit  # one of the `TRIALS`, a user's cue, or a named trace
_RATED = 50  # images a side
_RATED_ONCE = 25  # for a class that doesn't stand out; it is also half of the 50 that we ask for
_CHECKED = 12  # edited images a side, whose median shows whether an edit has worked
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
    search: ClassSample,
    own: bool,
    levels: Levels,
    chosen: Sequence[Choice],
    seed: int,
    device: torch.device | str = "cpu",
) -> Iterator[Trial]:
    """Yield each chosen edit, fitted for the class's `own` images or for the others."""
    inputs = [on_device(side, torch.device(device)) for side in search.tensors()]
    source, target = map(levels.pixels, inputs[:: 1 if own else -1])

    def on_inputs(edit: Change) -> Change:
        return lambda x: levels.inputs(edit(levels.pixels(x)).clamp(0, 1)).to(x)

    @cache
    def of_chain(name: str, as_control: bool = False) -> Change:
        return on_inputs(Chain.fitted(TRIALS[name], source, source if as_control else target))

    def of_cue(cue: Cue) -> Change:
        donors = inputs[0]
        return cue.take_off if own else lambda x: cue.put_on(x, _some(donors, len(x)).to(x))

    for each in chosen:
        if isinstance(each, Cue):
            controls = (of_cue(control.cue) for control in each.controls(search, seed))
            yield Trial(each.describe(), True, of_cue(each), next(controls, None))
        elif isinstance(each, NamedEdit):
            # A trace can only be put on. The side that has it gets the edit that is fitted.
            fine = each.cause in PROCESSING
            has_it = own == each.has
            edit = of_chain("detail" if fine else "look") if has_it else on_inputs(each)
            yield Trial(TRACE, fine, edit)
        else:
            kinds = TRIALS[each]
            control = of_chain(each, True) if any(kind.damages for kind in kinds) else None
            yield Trial(each, all(kind.fine for kind in kinds), of_chain(each), control)


def _some(donors: Tensor, count: int) -> Tensor:
    return donors[torch.arange(count) % len(donors)]


def taken(evaluator: Evaluator, images: ImageSet, label: int, change: Change | None) -> np.ndarray:
    """1 where an image is taken for the class, else 0, and NaN where the model fails."""
    if change is None:
        logits = evaluator.clean(images) if images.logits is None else images.logits
    else:
        placed = evaluator.placed
        logits = evaluator.logits(len(images), lambda p: change(placed(images[p])), failures=True)
    return np.heaviside(margins(logits, label).double().numpy(), 0)


def answers_under_edits(
    evaluator: Evaluator,
    search: ClassSample,
    rated: ClassSample,
    levels: Levels,
    chosen: Sequence[Choice],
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
        for trial in trials_of(search, own, levels, chosen, seed, evaluator.device):
            found = {"edit": trial.name, "fine": trial.fine, "after": answers(trial.edit)}
            found |= {"before": answers(trial.control)} if trial.control else {}
            tables.append(pd.DataFrame(about | found))
    return pd.concat(tables, ignore_index=True)


def try_edits(
    runner: JobRunner,
    halves: tuple[ImageSet, ImageSet],
    gaps: Gaps,
    proposed: Sequence[Sequence[Choice]],
    exhaustive: bool,
    seed: int,
) -> pd.DataFrame:
    """Return the observations of the edits, which are fitted on one half and rated on the other.

    `proposed` has each class's named trace and the user's cues, which are tried beside the usual
    edits. The columns `complete`, `gap_left` and `fallback_rate` are about a row's class.
    """
    held_out = halves[1]
    device = runner.evaluator.device

    def rows(label: int) -> pd.DataFrame:
        search, rated = (ClassSample.draw(half, label, seed, gaps.apart(label)) for half in halves)
        complete = bool(exhaustive or gaps.table["gap"][label] >= STANDS_OUT)
        chosen = _chosen_edits(search, rated, gaps, proposed[label], complete, seed, device)

        def observed(fitted_on: ClassSample, rated_on: ClassSample) -> pd.DataFrame:
            some = rated_on.first(_RATED if complete else _RATED_ONCE)
            return runner.run(
                answers_under_edits, fitted_on.held(), some, gaps.levels, chosen, seed
            )

        table = observed(search, rated)
        if halves[0] is not held_out and _is_small(rated.own):
            table = pd.concat([table, _renumbered(observed(rated, search), held_out)])
        left = np.nan
        if gaps.table["gap"][label] >= STANDS_OUT and _seems_ignored(table):
            left = gap_left(search, rated, gaps.levels, chosen, seed, device)
        return table.assign(complete=complete, gap_left=left)

    table = pd.concat(runner.each_class(rows, "Trying the edits"), ignore_index=True)
    some = torch.randperm(len(held_out), generator=generator("emptied", seed))[:_EMPTIED]
    shares = runner.run(fallback_rates, held_out.subset(some), seed)
    return table.assign(fallback_rate=shares.numpy()[table["label"]])


def _chosen_edits(
    search: ClassSample,
    rated: ClassSample,
    gaps: Gaps,
    proposed: Sequence[Choice],
    complete: bool,
    seed: int,
    device: torch.device,
) -> list[Choice]:
    """Return the edits that one class is tried with."""
    gap = gaps.table["gap"][search.label]
    if np.isnan(gap) or 2 * min(len(search.own), len(search.others)) < FEWEST_IMAGES:
        return []
    if gap >= STANDS_FAR_OUT and _is_a_pattern(search, rated, gaps, seed, device):
        return [PATTERN, *proposed]
    usual = [name for name in TRIALS if name != PATTERN]
    return [*usual, *proposed] if complete else [usual[0], *proposed]


def _is_small(held_out: ImageSet) -> bool:
    """Return whether a class can be judged, but its rates would hinge on how it was halved."""
    units = len(held_out) if held_out.groups is None else len(held_out.groups.unique())
    return units >= FEWEST_UNITS and len(held_out) < _RATED_ONCE


def _renumbered(table: pd.DataFrame, held_out: ImageSet) -> pd.DataFrame:
    """Return the rows of the search half, numbered after those of the `held_out` half."""
    images = table["image"] + len(held_out)
    return table.assign(image=images, group=images if held_out.groups is None else table["group"])


def _seems_ignored(table: pd.DataFrame) -> bool:
    """Return whether no edit moves most of the answers, so that the class might be cleared."""
    moved = (table["after"] - table["before"]).abs().groupby(table["edit"]).mean()
    return bool(moved.max() < 0.5)


def gap_left(
    search: ClassSample,
    rated: ClassSample,
    levels: Levels,
    chosen: Sequence[Choice],
    seed: int,
    device: torch.device,
) -> float:
    """Return the share of the class's gap that is left after the most thorough edit.

    An edit may move the class's images to the others, or the others to the class. Either is
    measured along the direction that tells the unedited images apart. A direction that was fitted
    anew would find the edit's own marks.
    """
    unedited = [search.first(_RATED).tensors(), rated.first(_RATED).tensors()]
    own, others = (torch.cat(side) for side in zip(*unedited, strict=True))
    parts = [(own, 0), (others, 1)]
    for label, images in enumerate(rated.first(_CHECKED).tensors()):
        trials = trials_of(search, label == 0, levels, chosen, seed, device)
        placed = on_device(images, device)
        parts += [(trial.edit(placed).cpu(), label) for trial in trials]
    sizes = [len(images) for images, _ in parts]
    labels = torch.tensor([label for _, label in parts]).repeat_interleave(torch.tensor(sizes))
    pair = ImageSet.of(torch.cat([levels.pixels(images) for images, _ in parts]), labels)
    is_edited = torch.arange(len(pair)) >= len(own) + len(others)
    with quietly():
        strengths = measure_gaps(pair, seed, is_edited, device).strengths
    if not chosen or 0 not in strengths:
        return np.nan
    start, end, *edited = (float(part.median()) for part in strengths[0][1].split(sizes))
    distances = [position - end for position in edited[: len(chosen)]]
    distances += [start - position for position in edited[len(chosen) :]]
    return float(np.clip(min(distances) / max(start - end, 1e-9), 0, 1))


def _is_a_pattern(
    search: ClassSample, rated: ClassSample, gaps: Gaps, seed: int, device: torch.device
) -> bool:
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
        left = np.hypot(
            *measure_gaps(pair, seed, device=device).table.loc[0, ["detail", "surround"]]
        )
    return bool(left < min(row["gap"] / 2, STANDS_FAR_OUT))


def fallback_rates(evaluator: Evaluator, images: ImageSet, seed: int) -> Tensor:
    """`[K]`: the share of nearly empty images that each class gets."""
    grid, rng = evaluator.grid, generator("nearly empty", seed)
    lots = torch.rand(len(images), grid.count, generator=rng).index_fill(1, torch.tensor(0), 0)
    masks = top_mask(lots, grid.size_of(_NEARLY_EMPTY))
    logits = evaluator.logits(
        len(images), lambda p: filtered(evaluator.placed(images[p]), masks[p])
    )
    return torch.bincount(logits.argmax(1), minlength=logits.shape[1]).double() / len(images)
