"""The estimate on arrays, against plain definitions and worlds whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import ndtr
from sklearn.preprocessing import normalize

from benchmarks.deployment.rivals import atc, cot
from freq_shortcuts.shift.answers import NO_LABEL, Answers
from freq_shortcuts.shift.calibration import Calibration
from freq_shortcuts.shift.estimation import estimated, measured
from freq_shortcuts.shift.familiarity import resembles_no_class
from freq_shortcuts.shift.gaussian_process import Gaussian, conditioned
from freq_shortcuts.shift.outcome import outcome_of
from freq_shortcuts.shift.prior import chance_of_a_new_source
from freq_shortcuts.shift.selection import Wishes, images_to_label
from freq_shortcuts.shift.signals import signals_of


def world(counts, accuracy, seed, offset=0.0, noise=0.25):
    """Classes are clusters, a source is an `offset`, and the model errs at random."""
    rng, classes = np.random.default_rng(seed), len(counts)
    labels = np.repeat(np.arange(classes), counts)
    features = np.eye(16)[labels] + noise * rng.normal(size=(len(labels), 16)) + 1
    features[:, -1] += offset
    is_right = rng.random(len(labels)) < np.broadcast_to(accuracy, classes)[labels]
    predictions = np.where(is_right, labels, (labels + 1) % classes)
    return Answers.of(classes, predictions, labels, 4 * normalize(features) - 0.9)


def hidden(answers, known=()):
    labels = np.full(len(answers), NO_LABEL)
    labels[list(known)] = answers.labels[list(known)]
    return replace(answers, labels=labels)


def estimate(test, shifted, known=(), **more):
    signals = signals_of(test, hidden(shifted), 0.0, 0.0)
    return estimated(hidden(shifted, known), signals, test.recalls(), 0, **more)


def outcome(estimation):
    return outcome_of(estimation.chances, Calibration())


TEST = world((50, 50, 50), 0.97, 0)


@given(st.integers(0, 1000))
@settings(max_examples=8)
def test_the_gaussian_process_agrees_with_plain_importance_sampling(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(5, 3))
    prior = Gaussian(rng.normal(size=5), root @ root.T / 2)
    happened = rng.random(3) < 0.5
    posterior, log_likelihood = conditioned(prior, np.arange(3), happened)

    scores = prior.mean + rng.normal(size=(200_000, 3)) @ root.T / np.sqrt(2)
    weights = ndtr(np.where(happened, 1, -1) * scores[:, :3]).prod(axis=1)
    assert log_likelihood == pytest.approx(np.log(weights.mean()), abs=0.05)
    assert posterior.mean == pytest.approx(np.average(scores, 0, weights), abs=0.05)
    assert posterior.covariance == pytest.approx(np.cov(scores.T, aweights=weights), abs=0.1)


@pytest.mark.parametrize(("right", "count"), [(20, 20), (15, 20), (300, 400)])
def test_with_every_label_the_accuracy_is_counted_and_has_jeffreys_interval(right, count):
    labels = np.arange(count) % 2
    shifted = Answers.of(2, np.where(np.arange(count) < right, labels, 1 - labels), labels)
    found = measured(shifted, np.ones(2), 0).rates.accuracy.estimate()
    ends = stats.beta(right + 0.5, count - right + 0.5).ppf([0.025, 0.975])
    assert found.value == pytest.approx(right / count)
    assert [found.low, found.high] == pytest.approx(ends, abs=0.03)


def test_copies_of_an_image_narrow_no_interval():
    once = world((10, 10), 0.8, 1)
    often = once.subset(np.tile(np.arange(20), 30))
    first, second = (
        measured(each, np.ones(2), 0).rates.accuracy.estimate() for each in (once, often)
    )
    assert vars(second) == pytest.approx(vars(first))


def test_the_drop_is_from_what_the_test_recalls_predict_for_the_shares():
    shifted = world((900, 100), (0.6, 1.0), 2)
    estimation = measured(shifted, np.array([0.6, 1.0]), 0)
    assert abs(estimation.chances.drop) < 0.03 and outcome(estimation) == ("holds", "")


@pytest.mark.parametrize("known", [(), range(0, 410, 1)])
def test_a_rare_class_that_collapses_fails_a_model_of_high_accuracy(known):
    test = world((50, 50), 1.0, 0, noise=0.1)
    shifted = world((380, 30), (1.0, 0.0), 3, noise=0.1)
    estimation = estimate(test, shifted, known)
    assert estimation.rates.accuracy.value > 0.9 and outcome(estimation)[0] != "holds"
    assert not known or outcome(estimation) == ("fails", "collapse")


@pytest.mark.parametrize("counts", [(100, 100, 100), (240, 45, 15)])
def test_a_change_of_shares_is_no_new_source_and_an_offset_is(counts):
    same, other = (hidden(world(counts, 0.97, 4, offset)) for offset in (0, 1))
    assert chance_of_a_new_source(signals_of(TEST, same, 0, 0)) < 0.3
    assert chance_of_a_new_source(signals_of(TEST, other, 0, 0)) > 0.99
    assert outcome(estimate(TEST, world(counts, 0.97, 4))) == ("holds", "")


def test_a_failure_is_found_with_no_label_and_so_is_the_class_that_takes_the_images():
    shifted = world((100, 100, 100), (0.0, 0.97, 0.97), 5, offset=1)
    estimation = estimate(TEST, shifted)
    found = estimation.rates.accuracy.estimate()
    assert outcome(estimation)[0] == "fails" and found.low <= shifted.is_right.mean() <= found.high
    assert estimation.rates.recalls.value[0] < 0.1 and estimation.rates.confusion[0].argmax() == 1


def test_neither_a_poor_reference_nor_a_model_that_it_taught_holds_without_labels():
    test, shifted = (world((60, 60), 1.0, seed, noise=5) for seed in (6, 7))
    assert outcome(estimate(test, shifted)) == ("unsettled", "reference")
    assert outcome(estimate(test, shifted, range(0, 120, 3))) == ("holds", "")
    taught = estimate(TEST, world((60, 60, 60), 1.0, 8), is_model_labelled=True)
    assert outcome(taught) == ("unsettled", "reference")


def test_as_labels_grow_a_wrong_estimate_comes_to_the_measured_accuracy():
    """The model and the reference share their mistakes, so that the first estimate is far off."""
    shifted = world((100, 100, 100), 1.0, 9, offset=1)
    is_changed = np.random.default_rng(0).random(300) < 0.4
    shifted = replace(
        shifted, labels=np.where(is_changed, (shifted.labels + 1) % 3, shifted.labels)
    )
    truth = shifted.is_right.mean()
    first = estimate(TEST, shifted)
    order = images_to_label(first.hypotheses, np.ones(300, bool), 290)
    found = [estimate(TEST, shifted, order[:n]).rates.accuracy.estimate() for n in (30, 100, 290)]
    assert first.rates.accuracy.value > truth + 0.25 and len(set(order)) == 290
    assert all(each.low <= truth <= each.high for each in found)
    assert abs(found[-1].value - truth) < 0.015
    assert found[0].high - found[0].low > found[-1].high - found[-1].low


def test_labels_of_only_the_easy_images_hide_no_failure():
    shifted = world((100, 100, 100), (0.0, 0.97, 0.97), 5, offset=1)
    easy = np.flatnonzero(shifted.is_right)[::5]
    assert outcome(estimate(TEST, shifted, easy))[0] == "fails"


def test_a_proof_asks_where_two_models_disagree_and_for_some_of_each_class():
    shifted = world((100, 100), 0.9, 10, offset=1)
    hypotheses = estimate(world((50, 50), 0.97, 0), shifted).hypotheses
    wishes = Wishes(preferred=shifted.labels == 1, classes=shifted.labels)
    chosen = images_to_label(hypotheses, np.ones(200, bool), 20, wishes)
    assert np.bincount(shifted.labels[chosen]).tolist() == [6, 14]


def test_images_of_no_known_class_are_pointed_out_and_a_new_source_is_not():
    shifted = world((60, 60, 60), 1.0, 11, offset=0.5)
    shifted.features[:5] = 4 * normalize(np.eye(16)[8:13] * 4 + 1) - 0.9
    test, shifted = (replace(each, features=normalize(each.features)) for each in (TEST, shifted))
    is_unfamiliar = resembles_no_class(test, shifted)
    assert is_unfamiliar[:5].all() and is_unfamiliar[5:].mean() <= 0.01  # the fence's own rate


def test_a_new_source_for_one_class_alone_is_not_taken_for_an_unknown_class():
    shifted = world((90, 90), 1.0, 12, noise=0.1)
    shifted.features[90:, -1] += 0.6
    test = world((50, 50), 1.0, 13, noise=0.1)
    test, shifted = (replace(each, features=normalize(each.features)) for each in (test, shifted))
    assert resembles_no_class(test, shifted).mean() <= 0.02  # near the fence's own rate


def test_the_published_estimates_on_a_case_that_can_be_worked_by_hand():
    labels = np.array([0, 0, 1, 1])
    sure = 50 * np.eye(2)
    assert cot(labels, sure[[0, 0, 0, 1]]) == pytest.approx(0.75)
    test = np.array([[3, 0], [2, 0], [0, 4], [0.5, 0]])  # one of four is wrong, and least confident
    assert atc(test, labels, np.array([[5, 0], [0.1, 0]])) == 0.5
