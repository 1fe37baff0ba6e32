"""Which images get their class only because of its appearance."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.proposals import Choice, Proposals
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.trials import taken, trials_of
from freq_shortcuts.auditing.verdicts.limits import A_REAL_FALL
from freq_shortcuts.auditing.verdicts.measures import OTHER_SOURCE, edit_effects
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner

_MOST_CLASSES = 30  # that are followed up, which is as many as a report illustrates by default
_LEAST_GAP = 4.0  # below which a class seldom gets a shortcut


def images_that_rely(
    runner: JobRunner, sample: AuditSample, observations: pd.DataFrame, proposals: Proposals
) -> dict[int, Tensor]:
    """Return, by label, the images that the class loses to the edit that it loses most to.

    That is measured only for the classes that may get a shortcut.
    """
    gaps = proposals.gaps
    edit_names = _strongest_edits(observations, gaps.table["gap"])
    search = sample.halves[0]
    assert sample.images.logits is not None
    answers = sample.images.logits.argmax(1)

    def relying(label: int) -> Tensor | None:
        if label not in edit_names:
            return None
        rows = (answers == label).nonzero().flatten()
        edit = proposals.edit(label, edit_names[label])
        sides = ClassSample.draw(search, label, sample.seed, gaps.apart(label)).held()
        images = sample.images.subset(rows)
        return rows[runner.run(lost_to_edit, sides, images, gaps.levels, edit, sample.seed)]

    by_label = runner.each_class(relying, "Finding the predictions that depend on it")
    return {label: rows for label, rows in enumerate(by_label) if rows is not None}


def _strongest_edits(observations: pd.DataFrame, gaps: pd.Series) -> pd.Series:
    """Return, by label, the name of the edit that each class with a likely shortcut loses to."""
    effects = edit_effects(observations[observations["edit"] != OTHER_SOURCE])
    strongest = effects.sort_values("lost", ascending=False, kind="stable").drop_duplicates("label")
    strongest = strongest.set_index("label").join(gaps)
    likely = strongest[(strongest["gap"] >= _LEAST_GAP) & (strongest["lost"] >= A_REAL_FALL)]
    return likely.nlargest(_MOST_CLASSES, "gap")["edit"]


def lost_to_edit(
    evaluator: Evaluator,
    search: ClassSample,
    images: ImageSet,
    levels: Levels,
    edit: Choice,
    seed: int,
) -> Tensor:
    """Return bool `[N]`: the `images` that the class loses by the edit, and not by its control."""
    trial = next(trials_of(search, True, levels, [edit], seed, evaluator.device))
    before = taken(evaluator, images, search.label, trial.control)
    after = taken(evaluator, images, search.label, trial.edit)
    return torch.from_numpy(np.asarray(before > after))
