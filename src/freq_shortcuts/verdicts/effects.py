"""The three questions that are asked of a cue, each against its controls.

`soft` gives sizes in softened margins, which are steadier to choose by, and no test.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from freq_shortcuts.verdicts.observations import Answers
from freq_shortcuts.verdicts.statistics import UNMEASURED, Effect, gain
from freq_shortcuts.verdicts.thresholds import EFFECTS

# Pairs of margins, whose differences add up, and whether they are of the class's own images.
Lead = list[tuple[np.ndarray, np.ndarray, bool]]


def leads(
    answers: Answers, wanted: list[Lead], soft: bool = False, weights: Sequence[float] = ()
) -> Effect:
    """The least of them. The images of a group count as one."""
    effects = []
    for lead in wanted:
        pairs = [(a[: len(b)], b[: len(a)], own) for a, b, own in lead]  # both saw the first images
        changes = [
            answers.by_unit(answers.softened(a) - answers.softened(b), own) for a, b, own in pairs
        ]
        if not all(map(len, changes)):
            return Effect(0.0, -1.0, 1.0, 1.0)
        size = float(sum(change.mean() for change in changes))
        flips = [
            answers.by_unit(np.heaviside(a, 0) - np.heaviside(b, 0), own) for a, b, own in pairs
        ]
        effects.append(Effect(size, size, size, 1.0) if soft else gain(flips, changes, weights))
    return Effect.weakest(effects)


def needed(answers: Answers, soft: bool = False) -> Effect:
    """The recall that removing the cue costs, beyond what removing a control costs this class,
    and beyond what removing the cue costs the other classes.
    """
    removed, theirs = answers.own("removed"), answers.theirs("removed")
    loss, controls = (answers.own("clean"), removed, True), answers.baselines("removed")
    wanted = [[loss], *([(answers.own("removed", c), removed, True)] for c in controls)]
    if len(theirs):
        wanted.append([loss, (theirs, answers.theirs("clean"), False)])
    return leads(answers, wanted, soft)


def enough(answers: Answers, soft: bool = False) -> Effect:
    """The TPR with only the cue kept, beyond that of any control."""
    if not answers.has("kept"):
        return UNMEASURED
    kept, controls = answers.own("kept"), answers.baselines("kept")
    return leads(answers, [[(kept, answers.own("kept", c), True)] for c in controls], soft)


def draws_in(answers: Answers, soft: bool = False) -> Effect:
    """The FPR when the cue is pasted into other images, beyond that of any control."""
    baselines = [answers.others("pasted", control) for control in answers.baselines("pasted")]
    baselines.append(answers.others("clean"))
    return leads(answers, [[(answers.others("pasted"), b, False)] for b in baselines], soft)


def effects_of(observations: pd.DataFrame) -> pd.DataFrame:
    """A row for each class and cue: the `EFFECTS`, each with `_low`, `_high` and `_p`."""
    rows = []
    for key, part in observations.groupby(["label", "cue", "marked"], sort=False):
        row, answers = dict(zip(("label", "cue", "marked"), key, strict=True)), Answers(part)
        for name, measure in zip(EFFECTS, (needed, enough, draws_in), strict=True):
            found = measure(answers)
            row |= {name: found.size, f"{name}_low": found.low, f"{name}_high": found.high}
            row[f"{name}_p"] = found.p
        rows.append(row)
    return pd.DataFrame(rows)
