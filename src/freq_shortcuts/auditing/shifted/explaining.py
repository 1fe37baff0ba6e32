"""How the shifted images differ from the test images, and whether that explains a drop."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.differences import name_differences
from freq_shortcuts.auditing.explaining import decibels
from freq_shortcuts.auditing.gaps import FEWEST_IMAGES, measure_gaps
from freq_shortcuts.auditing.proposals import Choice
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.shifted.estimating import ShiftEvidence
from freq_shortcuts.auditing.shifted.pictures import pictures_of
from freq_shortcuts.auditing.shifted.predictions import ShiftedPredictions
from freq_shortcuts.auditing.shifted.result import Rate, Shift, ShiftCause
from freq_shortcuts.auditing.trials import Change, trials_of
from freq_shortcuts.auditing.verdicts.limits import A_REAL_FALL
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.joining import joined
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.sampling import place_in_class
from freq_shortcuts.images.unlabelled import relabelled
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.utils.statistics import Estimate, paired_change

_COMPARED = 100  # images of each side
_ENOUGH = 20  # images, for some classes to be compared without the others
_ALPHA = 0.05


def explain_shift(
    evidence: ShiftEvidence,
    model: BoundModel,
    images: ImageSets,
    sample: AuditSample,
    predictions: ShiftedPredictions,
) -> ShiftEvidence:
    """Return the evidence with the difference between the two sets, and the pictures to show."""
    shift = evidence.shift
    if shift is None:
        return evidence
    pictures = pictures_of(shift, model, images["shifted"], sample)
    rated = predictions.rated.assign(label=shift.images["label"].to_numpy())
    rated = rated[_to_explain(shift)]
    fallen = _fallen_classes(shift)
    if len(fallen):
        rated = rated[rated["label"].isin(fallen["label"])]
    shifted_rows, test_rows = _matched(rated, sample)
    cause = None
    if len(test_rows) >= 2 * FEWEST_IMAGES:
        shifted = predictions.decoded(model, images, shifted_rows)
        test = sample.images.subset(test_rows)
        has_dropped = shift.outcome != "holds" or shift.fails_somewhere
        cause = _cause(shifted, test, model, sample, has_dropped)
        cause = replace(cause, classes=tuple(fallen["class"]))
    return ShiftEvidence(replace(shift, cause=cause, pictures=pictures))


def _fallen_classes(shift: Shift) -> pd.DataFrame:
    """Return the rows of the classes whose recall falls, unless that is all of them or too few.

    A class that has kept its source would hide the change of another's.
    """
    by_class = shift.by_class[shift.by_class["share"] > 0]
    fallen = by_class[by_class["test_recall"] - by_class["recall"] >= A_REAL_FALL]
    n_images = shift.images["label"].isin(fallen["label"]).sum()
    is_telling = shift.outcome != "holds" and len(fallen) < len(by_class) and n_images >= _ENOUGH
    return fallen if is_telling else fallen.head(0)


def _to_explain(shift: Shift) -> np.ndarray:
    """Return which rated images are compared: all, or those of the parts that alone fail."""
    if shift.outcome == "holds" and shift.fails_somewhere:
        return shift.images["part"].isin(shift.failing_parts["part"]).to_numpy()
    return np.ones(len(shift.images), bool)


def _matched(rated: pd.DataFrame, sample: AuditSample) -> tuple[pd.DataFrame, Tensor]:
    """Return some of the `rated` rows and as many audited images of each class.

    Without that, a change in the classes' shares would look like a change of source.
    """
    labels = torch.tensor(rated["label"].to_numpy())
    test_labels = sample.images.labels
    places = place_in_class(labels, "matched", sample.seed)
    has_a_match = places < torch.bincount(test_labels)[labels]
    evenly = (places / torch.bincount(labels)[labels]).argsort(stable=True)
    chosen = evenly[has_a_match[evenly]][:_COMPARED]
    counts = torch.bincount(labels[chosen], minlength=len(sample.images.class_names))
    is_matched = place_in_class(test_labels, "matched", sample.seed) < counts[test_labels]
    return rated.iloc[chosen.numpy()], is_matched.nonzero().flatten()


def _cause(
    shifted: ImageSet, test: ImageSet, model: BoundModel, sample: AuditSample, has_dropped: bool
) -> ShiftCause:
    """Return the difference. It is named and tried on the model only if that `has_dropped`."""
    sides = torch.arange(2).repeat_interleave(torch.tensor([len(shifted), len(test)]))
    pair = relabelled(joined([shifted, test]), sides, ("shifted", "test"))
    gaps = measure_gaps(pair, sample.seed, device=model.compute.device)
    drawn = ClassSample.draw(pair, 0, sample.seed)
    own, others = map(gaps.levels.pixels, drawn.tensors())
    gap = float(np.nan_to_num(gaps.table["gap"][0]))
    found = ShiftCause(gap, "", "", decibels(own) - decibels(others))
    if not has_dropped or not gap:
        return found
    only_shifted = replace(gaps, table=gaps.table.assign(gap=[gap, 0.0]))
    difference = name_differences(replace(sample, images=pair), only_shifted).differences.get(0)
    chosen: list[Choice] = ["look"]
    if difference:
        found = replace(found, cause=difference.cause, words=difference.words)
        chosen += [difference.named] if difference.named and difference.named.has else []
    with model.running() as runner:
        drop = runner.run(drop_under_edits, drawn.held(), test, gaps.levels, chosen, sample.seed)
    return replace(found, drop=drop)


def drop_under_edits(
    evaluator: Evaluator,
    sides: ClassSample,
    test: ImageSet,
    levels: Levels,
    chosen: list[Choice],
    seed: int,
) -> Rate:
    """Return the largest loss of accuracy when `test` is edited to match the shifted images."""

    def is_right(change: Change) -> np.ndarray:
        return (margins(evaluator.edited(test, change), test.labels) > 0).double().numpy()

    assert test.logits is not None
    unedited = (margins(test.logits, test.labels) > 0).double().numpy()
    drops: list[Estimate] = []
    for trial in trials_of(sides, False, levels, chosen, seed, evaluator.device):
        before = is_right(trial.control) if trial.control else unedited
        drops.append(paired_change(before - is_right(trial.edit), _ALPHA))
    return Rate.of(max(drops, key=lambda drop: drop.value))
