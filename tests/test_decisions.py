"""From a verdict to a decision: the cost, the images behind it, the advice and the refit."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from torch import nn

import freq_shortcuts as fs
from freq_shortcuts.auditing.verdicts.advice import data_advice
from freq_shortcuts.auditing.verdicts.columns import associations
from freq_shortcuts.report.comparison_exhibits import accuracy_grid
from freq_shortcuts.report.summary import audit_summary
from freq_shortcuts.utils.schemas import COLUMNS
from tests.known import detector_task, scenes, seeded
from tests.test_traces import (
    QUICK,
    audit,
    blurred,
    chroma_roughness,
    compressed,
    in_8_bits,
    roughness,
    task,
)


def balanced(model, images, labels):
    hits = (model(images).argmax(1) == labels).double()
    return float((torch.bincount(labels, hits) / torch.bincount(labels)).mean())


@pytest.mark.parametrize("classes", [2, 3])
def test_the_expected_accuracy_is_that_where_the_trace_is_spread_evenly(classes):
    model, images, labels = task(blurred, roughness, classes)
    even, truth = scenes(classes, 300, seed=1)
    even[::classes] = blurred(even[::classes])
    measured = balanced(model, in_8_bits(even), truth)
    result = audit(model, images, labels)
    expected = result.expected_accuracy
    assert result.about["accuracy"] == 1 and measured < 0.6
    assert expected.value == pytest.approx(measured, abs=0.07)
    assert expected.low < measured < expected.high


def test_with_no_cue_the_expected_accuracy_is_the_tests_own():
    model, images, labels = task(lambda x: x, roughness)
    result = audit(lambda x: model(x)[:, 1:], images[labels > 0], labels[labels > 0] - 1)
    assert result.expected_accuracy.value == result.about["accuracy"] == 1
    assert result.images.empty and audit_summary(result).status == "go"
    grid = accuracy_grid(fs.compare({"a": result, "b": result}))
    assert grid["images"].tolist() == ["clean", "clean", "expected", "expected"]


@pytest.fixture(scope="module")
def partly():
    """Three in five images of the first class are blurred, and only those are recognised."""
    model, images, labels = task(blurred, roughness)
    carries = (labels == 0) & (torch.arange(150) % 5 < 3)
    images[~carries] = in_8_bits(scenes(3, 50)[0])[~carries]
    return audit(model, images, labels, illustrated=3), carries.numpy()


def test_the_images_that_carry_a_cue_and_rest_on_it_are_listed(partly):
    result, carries = partly
    rows = result.images
    truth = carries[rows["file"].astype(int)]
    assert len(rows) == 150 and set(rows["cause"]) == {"blur"}
    assert roc_auc_score(truth, rows["strength"]) == 1
    assert (rows["relies"] == truth).all() and ((rows["predicted"] == "cat") == truth).all()


def test_a_pattern_has_its_images_and_its_cost_too(known_result):
    rows = known_result.images
    assert (rows["relies"] == (rows["label"] == 0)).all()
    # A third of the first class keeps its pattern, and a third of the others get it.
    assert known_result.expected_accuracy.value == pytest.approx((1 + 2 + 2) / 9, abs=0.03)


@pytest.mark.usefixtures("no_figures")
def test_a_stored_result_has_them_and_can_leave_the_pictures_out(partly, tmp_path):
    result = partly[0]
    result.save(tmp_path / "with")
    loaded = fs.load(tmp_path / "with")
    pd.testing.assert_frame_equal(loaded.images, result.images)
    assert (
        loaded.expected_accuracy == result.expected_accuracy and len(loaded.galleries[0][1]) == 12
    )
    assert len(pd.read_csv(tmp_path / "with" / "images.csv")) == 150
    page = result.save(tmp_path / "without", pictures=False).read_text(encoding="utf-8")
    bare = fs.load(tmp_path / "without")
    views = [*bare.examples.values(), *bare.samples.values()]
    assert views and not any(pixels.numel() for pixels in views)
    assert not bare.galleries and "<figure>" not in page


def test_a_fall_on_the_shifted_images_stands_in_the_headline():
    model, images, labels = detector_task()
    two = images[labels > 0], labels[labels > 0] - 1
    mirrored = torch.utils.data.TensorDataset(two[0].flip(3), two[1])
    result = fs.audit(
        lambda x: model(x)[:, 1:], *two, shifted_images=mirrored, paper=False, settings=QUICK
    )
    summary = audit_summary(result)
    assert (
        summary.status == "stop" and summary.accuracies[next(iter(summary.accuracies))].value == 0
    )


@given(st.integers(0, 99))
def test_a_columns_tie_to_a_class_is_the_adjusted_r_squared(seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(120) % 3
    site = np.where(rng.random(120) < 0.8, labels == 0, rng.integers(4, size=120))
    design = np.eye(4)[site]
    left = labels == 0
    residual = left - design @ np.linalg.lstsq(design, left.astype(float))[0]
    expected = 1 - residual.var() / left.var() * 119 / (120 - len(set(site)))
    table = associations(pd.DataFrame({"site": site.astype(str)}), labels, "abc", {})
    assert table["with_label"][0] == pytest.approx(expected)


def test_dates_are_binned_and_ids_and_the_labels_own_numbers_are_passed_over():
    labels, rng = np.arange(200) // 100, np.random.default_rng(0)
    columns = {
        "date": pd.date_range("2020-01-01", periods=200).strftime("%Y-%m-%d"),
        "id": [f"p{n}" for n in range(200)],
        "label_id": labels.astype(str),
        "ward": rng.choice(list("xyz"), 200),
    }
    strength = pd.Series(labels + rng.normal(0, 0.2, 200))
    table = associations(pd.DataFrame(columns), labels, "ab", {0: strength}).query("label == 0")
    assert table["column"].tolist() == ["date", "ward"]
    assert table["with_label"].tolist() == [1, 0] and (table["with_cue"] > 0.8).tolist() == [
        True,
        False,
    ]
    assert table["value"].iloc[0] == "2020-01-01 to 2020-02-19"


def test_classes_that_need_the_same_step_share_it():
    flagged = pd.DataFrame({"label": [0, 1], "class": ["a", "b"], "cause": ["spectrum", "pattern"]})
    (step,) = data_advice(flagged, COLUMNS.of())
    assert "`a`" in step and "`b`" in step


class TwoFeatures(nn.Module):
    """It reads which side is bright, and the roughness, but its last layer uses only the second."""

    def __init__(self, middle):
        super().__init__()
        self.middle, self.head = middle, nn.Linear(2, 1)
        self.head.weight.data, self.head.bias.data = torch.tensor([[0.0, 2.0]]), torch.zeros(1)

    def forward(self, x):
        side = (x[..., :16] - x[..., 16:]).mean((1, 2, 3))
        return self.head(torch.stack([side, roughness(x) - self.middle], 1))


def test_a_refit_turns_the_last_layer_from_the_trace_to_the_content():
    clean, labels = (part[100:] for part in scenes(3, 100))
    labels, images = labels - 1, in_8_bits(clean)
    images[labels == 0] = in_8_bits(blurred(clean[labels == 0]))
    model = TwoFeatures(float(roughness(images).mean()))
    result = fs.audit(model, images, labels, paper=False, settings=QUICK)
    fitted = fs.refit(model, images, labels, remedy=fs.remedy_for(result))

    def right(module):
        return ((module(in_8_bits(clean))[:, 0] > 0) == labels).float().mean()

    assert right(model) == 0.5 and right(fitted) > 0.97


def test_a_model_with_no_last_linear_layer_is_refused():
    images, labels = torch.rand(40, 1, 4, 4, generator=seeded()), torch.arange(40) % 2
    remedy = fs.Swap(torch.ones(4, 4, dtype=torch.bool))
    torch.manual_seed(0)
    mixed = nn.Sequential(nn.Flatten(), nn.Linear(16, 8), nn.AdaptiveAvgPool1d(2))
    with pytest.raises(fs.InputError, match="one last linear layer"):
        fs.refit(mixed, images, labels, remedy=remedy)
    unused = nn.Sequential(nn.Flatten(), nn.AdaptiveAvgPool1d(2))
    unused[0].head = nn.Linear(16, 2)
    with pytest.raises(fs.InputError, match="one last linear layer"):
        fs.refit(unused, images, labels, remedy=remedy)


def test_a_remedy_also_treats_the_trace_that_the_model_would_turn_to():
    model, images, labels = task(lambda x: 0.5 + 0.4 * (x - 0.5), lambda x: x.std((1, 2, 3)).log())
    images[labels == 1] = compressed(images[labels == 1])
    result = audit(model, images, labels)
    assert result.verdicts["cause"].tolist() == ["tone", "", ""]
    torch.manual_seed(0)
    remedy = fs.remedy_for(result)
    treated = chroma_roughness(remedy(images))
    assert str(remedy).startswith("Exchange(tone, ") and "JPEG" in str(remedy)
    assert roc_auc_score(labels != 1, chroma_roughness(images)) == 1
    assert roc_auc_score(labels != 1, treated) < 0.7
