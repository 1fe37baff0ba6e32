"""How each class that stands out differs from the rest. It needs no model."""

import pandas as pd

from freq_shortcuts.auditing.gaps import Gaps
from freq_shortcuts.auditing.verdicts.limits import STANDS_OUT
from freq_shortcuts.edits.causes import Difference, difference, plain_difference
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.utils.progress import tracked

_MOST_NAMED = 12  # classes, for which the named edits are tried
_WORTH_A_NAME = 3.5  # a gap


def name_differences(
    images: ImageSet, gaps: Gaps, scale: float, seed: int
) -> dict[int, Difference]:
    """By label. `scale` is the size of the files over that of the `images`."""
    rows, found = gaps.table[gaps.table["gap"] >= STANDS_OUT], {}
    widest = rows["gap"].nlargest(_MOST_NAMED)
    with tracked("Naming the differences", rows.index.tolist()) as labels:
        for label in labels:
            sample = ClassSample.draw(images, label, seed, gaps.apart(label))
            own, others = map(gaps.levels.pixels, sample.tensors())
            if widest.get(label, 0) >= _WORTH_A_NAME:
                found[label] = difference(
                    own, others, rows.loc[label].to_dict(), scale, len(gaps.table) == 2
                )
            else:
                found[label] = plain_difference(own, others)
    return found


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
