"""The gap, against images and numbers whose answers are known."""

import pytest
import torch

from freq_shortcuts.auditing.gaps import SIGNATURES, _discriminant, _positions, measure_gaps
from freq_shortcuts.images.image_set import ImageSet
from tests.known import scenes, seeded
from tests.test_edits import stamped, striped
from tests.test_traces import blurred


def gaps_of(images, labels):
    return measure_gaps(ImageSet.of(images, labels), 0).table


def test_a_gap_is_the_mahalanobis_distance_of_gaussian_classes():
    labels = torch.arange(4000) % 2
    values = torch.randn(4000, 5, generator=seeded()).double()
    values[labels == 1, :2] += torch.tensor([3.0, 4.0]).double()
    fit = torch.arange(4000) < 2000
    scores = _discriminant(values * torch.arange(1, 6), labels, fit)
    own, rest, spread = _positions(scores[~fit], labels[~fit])
    assert ((own - rest) / spread).tolist() == pytest.approx([5, 5], rel=0.06)


@pytest.mark.parametrize(
    ("trace", "signature"), [(blurred, "detail"), (stamped, "marks"), (striped, "peaks")]
)
def test_a_traced_class_stands_out_and_a_like_one_does_not(trace, signature):
    images, labels = scenes(1, 120)[0], torch.arange(120) % 2
    assert gaps_of(images, labels)[list(SIGNATURES)].max(axis=None) < 1
    images[labels == 0] = trace(images[labels == 0])
    assert gaps_of(images, labels)[signature].min() > 3


@pytest.mark.parametrize("classes", [3, 20])
def test_one_class_that_stands_out_makes_no_other_do_so(classes):
    images, labels = scenes(1, 24 * classes)[0], torch.arange(24 * classes) % classes
    images[labels == 1] = blurred(images[labels == 1])
    gaps = gaps_of(images, labels)["gap"]
    assert gaps[1] > 6 and gaps.drop(1).max() < 3


def test_a_class_with_too_few_images_has_no_gap():
    gaps = gaps_of(scenes(1, 43)[0], torch.arange(43) // 20)["gap"]
    assert gaps.isna().tolist() == [False, False, True]
