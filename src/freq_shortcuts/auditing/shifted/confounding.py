"""Whether the reference model may learn a shortcut from the test images, and the model has it."""

from dataclasses import dataclass

from scipy.special import expit

from freq_shortcuts.auditing.gaps import FEWEST_IMAGES, Gaps
from freq_shortcuts.auditing.observing import answers_under_edits
from freq_shortcuts.auditing.sample import split_images
from freq_shortcuts.auditing.verdicts.measures import UNEDITED, edit_effects
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.utils.records import Record

# A class is as likely as not to have a source of its own at this gap, unless its coarse shapes
# stand out by the second one, which makes the difference its subject.
_GAP = 10.0
_GAP_WIDTH = 1.5
_GAP_OF_A_SUBJECT = 7.0
_WORTH_AN_EDIT = 0.05  # the chance of that
_RATED = 25  # images a side


@dataclass(frozen=True)
class Confounding(Record):
    """Two numbers from 0 to 1, about the class that stands out most.

    Attributes:
        chance: that it has a source of its own, by which the reference model then tells it apart.
        followed: the share of the audited model's answers that change with the class's appearance.
    """

    chance: float = 0.0
    followed: float = 0.0


def confounding_of(runner: JobRunner, images: ImageSet, gaps: Gaps, seed: int) -> Confounding:
    """Return the confounding of the test `images`, which have the model's logits."""
    table = gaps.table[["gap", "shape_gap"]].fillna(0)
    label = int(table["gap"].argmax())
    gap, shape_gap = table.iloc[label]
    chance = float(expit((gap - _GAP) / _GAP_WIDTH) * expit(_GAP_OF_A_SUBJECT - shape_gap))
    if chance < _WORTH_AN_EDIT:
        return Confounding(chance)
    search, rated = (
        ClassSample.draw(half, label, seed, gaps.apart(label))
        for half in split_images(images, "held_out", seed)
    )
    if min(len(search.own), len(search.others)) < FEWEST_IMAGES:
        return Confounding(chance)
    arguments = (search.first(_RATED), rated.first(_RATED), gaps.levels, ["look"], seed)
    effects = edit_effects(runner.run(answers_under_edits, *arguments))
    edited = effects[effects["edit"] != UNEDITED]
    followed = ((edited["lost"] + edited["drawn_in"]) / 2).fillna(0).clip(0, 1).max()
    return Confounding(chance, float(followed))
