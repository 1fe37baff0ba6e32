"""The model's answers for images that have been given the appearance of the other side."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.gaps import FEWEST_IMAGES, STANDS_FAR_OUT, Gaps
from freq_shortcuts.auditing.proposals import Choice, Proposals
from freq_shortcuts.auditing.remaining_gap import gap_left, is_only_a_pattern
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.trials import taken, trials_of
from freq_shortcuts.auditing.verdicts.limits import FEWEST_UNITS, MOST_ANSWERS, STANDS_OUT
from freq_shortcuts.auditing.verdicts.measures import UNEDITED
from freq_shortcuts.edits.trials import TRIALS
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.spectrum.masks import top_mask
from freq_shortcuts.utils.fingerprints import generator
from freq_shortcuts.utils.schemas import PATTERN

_RATED = 50  # images a side
_RATED_ONCE = 25  # for a class that doesn't stand out; it is also half of the 50 that we ask for
_NEARLY_EMPTY = 0.01  # the share of the frequencies that an emptied image keeps
_EMPTIED = 40  # images, which show the class that the model falls back on


def try_edits(
    runner: JobRunner, sample: AuditSample, proposals: Proposals, exhaustive: bool
) -> pd.DataFrame:
    """Return the observations of the edits, which are fitted on one half and rated on the other.

    A class that doesn't stand out gets only one edit, unless the audit is `exhaustive`. The
    columns `complete`, `gap_left` and `fallback_rate` are about a row's class.
    """
    search_half, held_out_half = sample.halves
    gaps = proposals.gaps
    seed = sample.seed
    device = runner.evaluator.device

    def observations_of(label: int) -> pd.DataFrame:
        search = ClassSample.draw(search_half, label, seed, gaps.apart(label))
        held_out = ClassSample.draw(held_out_half, label, seed, gaps.apart(label))
        stands_out = bool(gaps.table["gap"][label] >= STANDS_OUT)
        complete = exhaustive or stands_out
        chosen: list[Choice] = [*_usual_edits(search, held_out, gaps, complete, seed, device)]
        if chosen:
            chosen += proposals.edits_for(label)

        def observed(fitted_on: ClassSample, rated_on: ClassSample) -> pd.DataFrame:
            rated = rated_on.first(_RATED if complete else _RATED_ONCE)
            arguments = (fitted_on.held(), rated, gaps.levels, chosen, seed)
            return runner.run(answers_under_edits, *arguments)

        table = observed(search, held_out)
        if sample.protocol == "held_out" and _is_small(held_out.own):
            table = pd.concat([table, _renumbered(observed(held_out, search), held_out_half)])
        left = np.nan
        if stands_out and _seems_ignored(table):
            left = gap_left(search, held_out, gaps.levels, chosen, seed, device)
        return table.assign(complete=complete, gap_left=left)

    table = pd.concat(runner.each_class(observations_of, "Trying the edits"), ignore_index=True)
    emptied = torch.randperm(len(held_out_half), generator=generator("emptied", seed))[:_EMPTIED]
    shares = runner.run(fallback_rates, held_out_half.subset(emptied), seed)
    return table.assign(fallback_rate=shares.numpy()[table["label"]])


def answers_under_edits(
    evaluator: Evaluator,
    search: ClassSample,
    rated: ClassSample,
    levels: Levels,
    chosen: Sequence[Choice],
    seed: int,
) -> pd.DataFrame:
    """Return a row for each `rated` image and edit, with its answer `before` and `after`.

    An answer is 1 if the image is taken for the class. Where an edit has a control, `before` is the
    answer under that control.
    """
    label = search.label
    sides = {True: (rated.own, rated.own_rows), False: (rated.others, rated.other_rows)}
    tables = []
    for own, (images, rows) in sides.items():
        groups = rows if images.groups is None else images.groups
        columns = {"image": rows.numpy(), "group": groups.numpy(), "truth": images.labels.numpy()}
        table = pd.DataFrame(columns).assign(label=label, own=own)
        unedited = taken(evaluator, images, label, None)
        tables.append(table.assign(edit=UNEDITED, fine=False, before=unedited, after=unedited))
        for trial in trials_of(search, own, levels, chosen, seed, evaluator.device):
            after = taken(evaluator, images, label, trial.edit)
            before = taken(evaluator, images, label, trial.control) if trial.control else unedited
            tables.append(
                table.assign(edit=trial.name, fine=trial.fine, before=before, after=after)
            )
    return pd.concat(tables, ignore_index=True)


def fallback_rates(evaluator: Evaluator, images: ImageSet, seed: int) -> Tensor:
    """Return `[K]`: the share of nearly empty images that each class gets."""
    grid = evaluator.grid
    priorities = torch.rand(len(images), grid.count, generator=generator("nearly empty", seed))
    priorities[:, 0] = 0  # the mean colour is never kept
    masks = top_mask(priorities, grid.size_of(_NEARLY_EMPTY))
    logits = evaluator.logits(
        len(images), lambda part: filtered(evaluator.placed(images[part]), masks[part])
    )
    return torch.bincount(logits.argmax(1), minlength=logits.shape[1]).double() / len(images)


def _usual_edits(
    search: ClassSample,
    held_out: ClassSample,
    gaps: Gaps,
    complete: bool,
    seed: int,
    device: torch.device,
) -> list[str]:
    """Return the names of the `TRIALS` for one class, or none if it has too few images."""
    gap = gaps.table["gap"][search.label]
    if np.isnan(gap) or 2 * min(len(search.own), len(search.others)) < FEWEST_IMAGES:
        return []
    if gap >= STANDS_FAR_OUT and is_only_a_pattern(search, held_out, gaps, seed, device):
        return [PATTERN]
    names = [name for name in TRIALS if name != PATTERN]
    return names if complete else names[:1]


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
    return bool(moved.max() < MOST_ANSWERS)
