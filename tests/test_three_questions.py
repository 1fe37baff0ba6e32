"""The gap, the two effects and the rule, against models and numbers whose answers are known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.questions.expected_accuracy import expected_accuracy
from freq_shortcuts.questions.gaps import _discriminant, _distances, class_gaps
from freq_shortcuts.questions.measures import class_measures, edit_effects
from freq_shortcuts.questions.observing import observed
from freq_shortcuts.questions.rule import Thresholds, verdicts_of
from freq_shortcuts.questions.tuning import Budget, tuned
from tests.known import detector_task, scenes, seeded
from tests.test_edits import stamped, striped
from tests.test_traces import blurred, roughness, task

LEAST = Thresholds(
    far=5, moved=0.3, beyond_shapes=2, followed=0.4, subject=7, doubtful=3.5, ignored=0.2
)


def measured(model, images, labels, normalised=False):
    images = replace(ImageSet.of(images, labels), normalised=normalised)
    runner = JobRunner(Evaluator(model, images[:2], images.class_names))
    return class_measures(*observed(runner, images)).assign(near_chance=False)


def test_a_gap_is_the_mahalanobis_distance_of_gaussian_classes():
    labels = torch.arange(4000) % 2
    values = torch.randn(4000, 5, generator=seeded()).double()
    values[labels == 1, :2] += torch.tensor([3.0, 4.0]).double()
    fit = torch.arange(4000) < 2000
    scores = _discriminant(values * torch.arange(1, 6), labels, fit)
    assert _distances(scores[~fit], labels[~fit]).tolist() == pytest.approx([5, 5], rel=0.06)


@pytest.mark.parametrize(
    ("trace", "signature"), [(blurred, "detail"), (stamped, "marks"), (striped, "peaks")]
)
def test_a_traced_class_stands_out_and_a_like_one_does_not(trace, signature):
    images, labels = scenes(1, 120)[0], torch.arange(120) % 2
    assert class_gaps([images], labels, torch.arange(120), 0).max(axis=None) < 1
    images[labels == 0] = trace(images[labels == 0])
    assert class_gaps([images], labels, torch.arange(120), 0)[signature].min() > 3


@pytest.fixture(scope="module")
def detected():
    return measured(*detector_task(), normalised=True)


def test_a_model_that_knows_a_class_by_its_blur_or_its_frequencies_has_a_shortcut(detected):
    blur = measured(*task(blurred, roughness))
    assert list(verdicts_of(blur, LEAST)) == ["shortcut", "none", "none"]
    assert verdicts_of(detected, LEAST)[0] == "shortcut"
    assert all(min(found["lost"][0], found["drawn_in"][0]) > 0.8 for found in (blur, detected))


@pytest.mark.xfail(strict=True, reason="a sharp edge in one place is taken for a mark")
def test_a_subject_that_always_lies_in_the_same_place_is_no_shortcut(detected):
    assert "shortcut" not in verdicts_of(detected, LEAST)[1:]


def test_a_trace_that_the_model_ignores_is_no_shortcut():
    images, labels = scenes(3, 160)
    images, labels = images[labels > 0], labels[labels > 0] - 1
    images[labels == 0] = blurred(images[labels == 0])

    def sides(x):
        return x[..., 8:24, 8:24].mean((1, 2)).view(-1, 2, 8).mean(2)

    found = measured(sides, images, labels)
    assert found["gap"].min() > 5 and found["by_detail"].max() < 0.1
    assert "shortcut" not in verdicts_of(found, LEAST)


def test_the_order_of_the_images_changes_nothing():
    model, images, labels = task(blurred, roughness)
    order = torch.randperm(len(labels), generator=seeded())
    shuffled = measured(model, images[order], labels[order])
    pd.testing.assert_frame_equal(measured(model, images, labels), shuffled, check_exact=True)


def test_a_group_counts_once_in_an_effect_and_its_interval():
    rows = pd.DataFrame({"own": [True] * 10 + [False] * 10, "group": range(20)})
    rows = rows.assign(
        label=0, edit="e", fine=True, before=rows["own"], after=rows["group"] % 5 == 0
    )
    found = edit_effects(rows)
    assert found[["lost", "drawn_in", "units"]].iloc[0].tolist() == [0.8, 0.2, 10]
    pd.testing.assert_frame_equal(edit_effects(pd.concat([rows, *[rows[:3]] * 5])), found)


USUAL = {"gap": 1, "shape_gap": 1, "lost": 0, "drawn_in": 0, "by_detail": 0, "reach": 0.1}
USUAL |= {"units": 25, "near_chance": False}
FOLLOWED = {"lost": 0.9, "drawn_in": 0.9, "reach": 1}


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        (FOLLOWED, "none"),  # its natural look
        ({"gap": 9}, "none"),
        ({"gap": 9, "reach": 0.3}, "inconclusive"),
        ({"gap": 9} | FOLLOWED, "shortcut"),
        ({"gap": 9, "shape_gap": 8} | FOLLOWED, "inconclusive"),
        ({"gap": 2.5, "by_detail": 0.9} | FOLLOWED, "shortcut"),
        ({"gap": 9, "units": 3} | FOLLOWED, "inconclusive"),
        ({"near_chance": True}, "inconclusive"),
    ],
)
def test_the_rule(changes, verdict):
    assert verdicts_of(pd.DataFrame([USUAL | changes]), LEAST) == [verdict]


def test_a_larger_budget_of_false_alarms_lowers_the_thresholds():
    gaps = np.concatenate([np.linspace(1, 6, 50), np.linspace(4, 9, 50)])
    cases = pd.DataFrame([USUAL | FOLLOWED] * 100).assign(gap=gaps, case=range(100), family="real")
    cases["confounded"] = cases["case"] >= 50
    for share, far in ((0, 6), (0.4, 4)):
        found = tuned(cases, {"real": Budget(false_alarms=share, stopped=1)}, trials=90)
        assert found.far == pytest.approx(far, abs=0.3)


def test_a_model_that_knows_only_the_look_is_expected_to_be_at_chance():
    classes = pd.DataFrame([USUAL] * 2).assign(lost=1, drawn_in=1, recall=1.0, n_units=50)
    assert expected_accuracy(classes.assign(verdict="shortcut")).value == 0.5
    doubted = expected_accuracy(classes.assign(verdict="inconclusive"))
    assert (doubted.value, doubted.low < 0.5) == (1, True)
    assert expected_accuracy(classes.assign(verdict="none")).low > 0.95
