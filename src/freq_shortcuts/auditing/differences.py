"""How each class's images differ from the rest. It needs no model."""

from dataclasses import dataclass

import pandas as pd

from freq_shortcuts.auditing.gaps import Gaps, measure_gaps
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.verdicts.limits import STANDS_OUT
from freq_shortcuts.edits.causes import Difference, difference, plain_difference
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.utils.progress import tracked
from freq_shortcuts.utils.records import Record

# Fitting the named traces takes seconds for each class, so only those that stand out most get it.
_MOST_NAMED = 12  # classes
_WORTH_A_NAME = 3.5  # a gap


@dataclass(frozen=True, eq=False)
class Appearance(Record):
    """How far each class stands out, and by label, the `differences` of those that do."""

    gaps: Gaps
    differences: dict[int, Difference]


def gaps_of(sample: AuditSample, device: str = "cpu") -> Gaps:
    """Return how far each class's images lie from the others' in how they were made."""
    return measure_gaps(sample.images, sample.seed, device=device)


def name_differences(sample: AuditSample, gaps: Gaps) -> Appearance:
    """Return the gaps, with the cause in words for each class that stands out."""
    standing_out = gaps.table[gaps.table["gap"] >= STANDS_OUT]
    widest_gaps = standing_out["gap"].nlargest(_MOST_NAMED)
    is_pair = len(gaps.table) == 2
    differences = {}
    with tracked("Naming the differences", standing_out.index.tolist()) as labels:
        for label in labels:
            sides = ClassSample.draw(sample.images, label, sample.seed, gaps.apart(label))
            own, others = map(gaps.levels.pixels, sides.tensors())
            if widest_gaps.get(label, 0) >= _WORTH_A_NAME:
                by_signature = standing_out.loc[label].to_dict()
                differences[label] = difference(own, others, by_signature, sample.scale, is_pair)
            else:
                differences[label] = plain_difference(own, others)
    return Appearance(gaps, differences)


def in_words(differences: dict[int, Difference], classes: int) -> pd.DataFrame:
    """Return a row for each class, with its `cause`, its `difference` and its `likeness`.

    `trace` is the cause of the named trace that fits best, if any fits, and `explained` the share
    of the difference that it accounts for.
    """
    slight = Difference("spectrum", "differ a little from")
    rows = []
    for label in range(classes):
        found = differences.get(label, slight)
        rows.append(
            {
                "cause": found.cause,
                "difference": found.words,
                "likeness": found.likeness,
                "trace": found.named.cause if found.named else "",
                "explained": found.named.explained if found.named else 0.0,
            }
        )
    return pd.DataFrame(rows)
