import copy

import numpy as np
import pytest
import torch

import freq_shortcuts as fs
from freq_shortcuts.models.architectures import Architecture
from freq_shortcuts.spectrum.grid import grid_of
from tests import definitions
from tests.known import CUES, detector_task, seeded, small_net

LABELS = torch.tensor([2, 0, 0, 1, 0, 2, 0])  # unbalanced, and in no order


def task(height=6, width=6):
    return small_net(), torch.randn(len(LABELS), 3, height, width, generator=seeded()), LABELS


@pytest.mark.parametrize("size", [(6, 6), (7, 7), (6, 9), (5, 8)])
def test_exact_scores_match_the_definition(size):
    model, images, labels = task(*size)
    precise = copy.deepcopy(model).double()
    expected = definitions.scores(precise, images, labels)
    scores = fs.frequency_scores(precise, images.double(), labels, method="exact")
    np.testing.assert_allclose(scores.values, expected, atol=1e-12)
    np.testing.assert_allclose(
        fs.frequency_scores(model, images, labels).values, expected, atol=1e-6
    )


def test_gradient_scores_are_the_first_order_of_exact_ones():
    model, images, labels = task(7, 6)
    faint = model.double(), 1e-5 * images.double(), labels
    exact = fs.frequency_scores(*faint, method="exact").values
    gradient = fs.frequency_scores(*faint, method="gradient")
    assert (gradient.values - exact).abs().max() < 1e-4 * exact.abs().max()
    assert gradient.approximate and gradient.evaluations == 3 * len(labels)


def test_screening_keeps_its_budget_and_ends_at_the_exact_scores():
    model, images, labels = task(10, 10)
    exact = fs.frequency_scores(model, 3 * images, labels, method="exact").values
    errors = []
    for budget in (12, 80, 1000):
        scores = fs.frequency_scores(model, 3 * images, labels, method="screened", budget=budget)
        assert scores.evaluations <= 3 * budget
        errors.append(float((scores.values - exact).norm()))
    assert errors[0] > errors[1] > errors[2] and errors[2] < 1e-5


def test_auto_is_exact_while_the_budget_allows(capsys):
    sweep = 4 * 20
    assert fs.frequency_scores(*task(), budget=sweep).method == "exact"
    assert fs.frequency_scores(*task(), budget=sweep - 1).method == "screened"
    assert "screened method (approximate)" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["exact", "gradient", "screened", "bisected"])
def test_the_dfm_of_a_detector_is_what_it_detects(method):
    model, images, labels = detector_task(per_class=6)
    scores = fs.frequency_scores(model, images, labels, method, budget=300)
    mask = fs.dominant_frequency_maps(scores, top=2 / 130)[0]
    points = {(8 + sign * u, 8 + sign * v) for u, v in CUES for sign in (1, -1)}
    assert {tuple(point) for point in mask.nonzero().tolist()} == points


def test_ties_go_to_the_lower_frequency():
    masks = fs.dominant_frequency_maps(torch.zeros(2, 32, 32), top=0.05)
    assert grid_of(masks).from_map(masks)[0].nonzero().flatten().tolist() == list(range(26))


def test_class_map_picks_the_outputs():
    _, images, labels = task()
    wide = small_net(classes=7)
    mapped = fs.frequency_scores(wide, images, labels, class_map=[5, 0, 3])
    direct = fs.frequency_scores(lambda x: wide(x)[:, [5, 0, 3]], images, labels)
    torch.testing.assert_close(mapped.values, direct.values, atol=1e-6, rtol=0)


def test_the_model_and_the_images_are_left_as_they_were():
    model, images, labels = task()
    model.train()
    state, pixels = copy.deepcopy(model.state_dict()), images.clone()
    fs.frequency_scores(model, images, labels, method="screened")
    assert model.training and torch.equal(images, pixels)
    assert all(p.requires_grad and p.grad is None for p in model.parameters())
    torch.testing.assert_close(model.state_dict(), state, atol=0, rtol=0)


def test_a_cache_is_used_only_for_the_same_weights(tmp_path):
    _, images, labels = task()
    preprocessing = fs.Preprocessing(size=6, mean=(0,) * 3, std=(1,) * 3)
    architecture = Architecture(width=2)
    model = architecture.build((3, 6, 6), 3)
    fs.frequency_scores(lambda x: model.eval()(x), images, labels, cache=tmp_path)
    assert not list(tmp_path.iterdir())  # a function's weights are hidden
    classifier = fs.Classifier(model, preprocessing, "net", architecture=architecture)
    first = fs.frequency_scores(classifier, images, labels, cache=tmp_path)
    stored = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    again = fs.frequency_scores(classifier, images, labels, cache=tmp_path)
    assert stored and stored == {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert torch.equal(first.values, again.values)
    model[-1].weight.data *= 2
    changed = fs.frequency_scores(classifier, images, labels, cache=tmp_path)
    assert torch.equal(changed.values, fs.frequency_scores(classifier, images, labels).values)


def test_a_cache_notices_a_module_that_changes_without_its_weights(tmp_path):
    class Scaled(torch.nn.Module):
        net, gain = small_net(), 1.0

        def forward(self, x):
            return self.gain * self.net(x)

    _, images, labels = task()
    model = Scaled()
    first = fs.frequency_scores(model, images, labels, cache=tmp_path)
    assert list(tmp_path.iterdir())
    model.gain = 2.0
    changed = fs.frequency_scores(model, images, labels, cache=tmp_path)
    assert torch.equal(changed.values, fs.frequency_scores(model, images, labels).values)
    assert not torch.equal(changed.values, first.values)


def relu_task():
    torch.manual_seed(0)
    model = Architecture(width=4).build((3, 32, 32), 2).eval()
    images = torch.randn(6, 3, 32, 32, generator=seeded()).cumsum(2).cumsum(3) / 4
    return model, images, [0, 1] * 3


def overlaps(first, second):
    masks = [fs.dominant_frequency_maps(scores) for scores in (first, second)]
    both, one = (grid_of(m).from_map(m).sum(1) for m in (masks[0] & masks[1], masks[0]))
    return both / one


@pytest.mark.slow
def test_screening_beats_first_order_and_knows_its_error():
    exact = fs.frequency_scores(*relu_task(), method="exact", check_frequencies=100)
    rough = fs.frequency_scores(*relu_task(), method="gradient", check_frequencies=200)
    screened = fs.frequency_scores(*relu_task(), method="screened", budget=300)
    assert exact.agreement is None and screened.agreement is None
    truth = overlaps(rough, exact)
    assert overlaps(screened, exact).mean() >= max(0.9, truth.mean() + 0.05)
    _, low, high = rough.agreement.T
    assert ((low <= truth + 1e-6) & (truth <= high + 1e-6)).all()
    assert (high - low).max() < 0.5 and "of the exact top 5%" in rough.description
    census = fs.frequency_scores(*relu_task(), method="gradient", check_frequencies=5000)
    torch.testing.assert_close(census.agreement[:, 0], truth)
