"""The model's answers for images that are made like those of the other side."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.base.fingerprints import fingerprint
from freq_shortcuts.edits.edit import Chain, Edit
from freq_shortcuts.edits.trials import TRIALS
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.images.sampling import search_half
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.questions.gaps import SIGNATURES, class_gaps

Trials = Mapping[str, Sequence[type[Edit]]]
_RATED = 40  # images a side
_STANDS_OUT = 2.0  # the gap below which a class gets only the first trial


def in_order_of_content(images: ImageSet) -> ImageSet:
    """So that the order in which they came changes nothing. Groups are numbered anew too."""
    digests = [fingerprint(image) for batch in images.batches() for image in batch]
    ordered = images.subset(torch.tensor(sorted(range(len(images)), key=digests.__getitem__)))
    groups = torch.arange(len(images)) if ordered.groups is None else ordered.groups
    return replace(ordered, groups=torch.from_numpy(pd.factorize(groups.numpy())[0]))


def observed(
    runner: JobRunner, images: ImageSet, seed: int = 0, trials: Trials = TRIALS
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The classes' gaps, and the observations. Edits are fitted on a half that is not rated."""
    images = in_order_of_content(images)
    assert images.groups is not None
    levels, fitted = Levels.of(images), search_half(images.labels, images.groups, seed)
    gaps = class_gaps(map(levels.pixels, images.batches()), images.labels, images.groups, seed)
    halves = images.subset(fitted), images.subset(~fitted)

    def rows(label: int) -> pd.DataFrame:
        search, held_out = (ClassSample.draw(half, label, seed) for half in halves)
        count = None if gaps.loc[label, list(SIGNATURES)].max() >= _STANDS_OUT else 1
        chosen = dict(list(trials.items())[:count])
        return runner.run(observe, search.held(), held_out.first(_RATED), levels, chosen)

    return gaps, pd.concat(runner.each_class(rows, "Testing the edits"), ignore_index=True)


def observe(
    evaluator: Evaluator, search: ClassSample, held_out: ClassSample, levels: Levels, trials: Trials
) -> pd.DataFrame:
    """A row for each image and edit: whether it is taken for the class `before` and `after`.

    The images are the class's `own`, or the others'. Before an edit that does damage, they get the
    same edit from their own side.
    """
    ours, theirs = map(levels.pixels, search.tensors())
    tables = []
    for own, images, source, target in (
        (True, held_out.own, ours, theirs),
        (False, held_out.others, theirs, ours),
    ):
        taken = partial(_taken, evaluator, images, levels, search.label)
        plain = taken(torch.clone)
        assert images.groups is not None
        about = {"label": search.label, "own": own, "group": images.groups.numpy()}
        for name, kinds in trials.items():
            damages = any(kind.damages for kind in kinds)
            before = taken(Chain.fitted(kinds, source, source)) if damages else plain
            answers = {"before": before, "after": taken(Chain.fitted(kinds, source, target))}
            edit = {"edit": name, "fine": all(kind.fine for kind in kinds)}
            tables.append(pd.DataFrame(about | edit | answers))
    return pd.concat(tables, ignore_index=True)


def _taken(
    evaluator: Evaluator,
    images: ImageSet,
    levels: Levels,
    label: int,
    edit: Callable[[Tensor], Tensor],
) -> list[bool]:
    logits = evaluator.edited(images, lambda x: levels.inputs(edit(levels.pixels(x))).to(x))
    return (logits.argmax(1) == label).tolist()
