"""Whether a model works where it is deployed: the outcome, its explanation, and the fix."""

import re
from pathlib import Path

import pandas as pd
import pytest
import torch
from mlflow import MlflowClient
from torch import nn
from torch.utils.data import TensorDataset

import freq_shortcuts as fs
from freq_shortcuts.models.reference import load_reference
from freq_shortcuts.project.exit_statuses import of_an_audit
from freq_shortcuts.report.markdown import markdown_summary
from freq_shortcuts.report.summary import audit_summary
from tests import two_sites
from tests.test_second_source import by_source, by_subject, cells, command
from tests.two_sites import FLAGS, NAMES, TEST, Fragile, Robust, Tiny, audit, photos, save

pytestmark = pytest.mark.filterwarnings("ignore::freq_shortcuts.AuditWarning")
BLURRED = photos((60, 40), 1, blur=True)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_names(monkeypatch):
    monkeypatch.setattr("freq_shortcuts.auditing.differences._WORTH_A_NAME", float("inf"))


@pytest.fixture(scope="module")
def failing():
    return audit(Fragile(), BLURRED[0], min_accuracy=0.8)


def with_labels(images, labels, known):
    return [(x, NAMES[labels[n]] if n in known else None) for n, x in enumerate(images)]


def test_a_model_with_no_shortcut_fails_on_images_that_have_no_labels(failing):
    shift = failing.shift
    assert set(failing.verdicts["verdict"]) == {"none"} and failing.test_accuracy.value == 1
    assert shift.outcome == "fails" and shift.accuracy.low <= 0.6 <= shift.accuracy.high
    assert shift.by_class["share"].tolist() == pytest.approx([0.6, 0.4], abs=0.08)
    assert shift.by_class["recall"].tolist() == pytest.approx([1, 0], abs=0.1)
    assert shift.by_class["taken_by"].tolist() == ["", "left"]
    wrong = shift.images["image"][shift.images["chance_wrong"] > 0.5]
    assert sorted(wrong) == list(range(60, 100))
    assert {finding.kind for finding in failing.gate} == {"shift", "accuracy"}
    assert (of_an_audit(failing), of_an_audit(failing, only_accuracy=True)) == (3, 5)


def test_the_failure_leads_the_report_with_its_cause_and_a_test_of_that(failing):
    summary = audit_summary(failing)
    assert summary.lead.startswith("The model fails on the deployment images.")
    assert failing.shift.cause.cause == "blur" and failing.shift.cause.drop.value > 0.3
    told = " ".join(summary.reasons)
    assert "explains much of the drop" in told and "general shift" in told
    assert failing.shift.cause.spectrum[0, 0] < -5 < failing.shift.cause.spectrum[16, 17]


@pytest.mark.usefixtures("no_names")
def test_a_difference_that_the_model_ignores_is_not_said_to_explain_the_drop():
    images, labels = BLURRED
    mirrored = [(x.flip(2), NAMES[label]) for x, label in zip(images, labels, strict=True)]
    result = audit(Robust(), mirrored, reference_model="timm:no_such_model")  # which is not needed
    assert result.shift.outcome == "fails" and result.shift.is_measured
    assert "does not explain the drop" in " ".join(audit_summary(result).reasons)


def test_a_class_that_keeps_its_source_does_not_hide_the_change_of_another():
    sharp = photos((50, 0), 2)
    blurred = photos((0, 50), 3, blur=True)
    images, labels = (torch.cat(both) for both in zip(sharp, blurred, strict=True))
    result = audit(Fragile(), with_labels(images, labels, range(100)))
    assert result.shift.cause.cause == "blur" and result.shift.cause.classes == ("right",)
    told = " ".join(audit_summary(result).reasons)
    assert "deployment images of `right` show a blur" in told and "explains much of" in told


def test_only_holds_passes():
    holding = audit(Fragile(), photos((70, 20), 2)[0])
    assert (holding.shift.outcome, holding.passes) == ("holds", True)
    blind = audit(Robust(), BLURRED[0], reference_model=two_sites.blind, min_accuracy=0.1)
    assert (blind.shift.outcome, blind.shift.reason) == ("unsettled", "reference")
    assert of_an_audit(blind) == of_an_audit(blind, only_accuracy=True) == 4
    assert "can't be trusted" in markdown_summary(blind)


@pytest.mark.usefixtures("no_figures", "no_names")
def test_the_reference_accuracy_has_the_count_of_the_images_that_it_is_from(monkeypatch, tmp_path):
    monkeypatch.setattr("freq_shortcuts.auditing.shifted.features._MOST_TEST_IMAGES", 30)
    blind = audit(Robust(), BLURRED[0], reference_model=two_sites.blind)
    assert blind.provenance.images > 30 and "% on 30 test images." in audit_summary(blind).lead
    assert "cross-validation on 30 test images" in blind.save(tmp_path / "out").read_text("utf-8")


@pytest.mark.usefixtures("no_names")
def test_guessed_labels_confirm_a_doubt_and_only_true_ones_clear_it(monkeypatch):
    monkeypatch.setattr("freq_shortcuts.auditing.verdicts.rule.by_files_and_edits", _doubted)
    test = cells((40, 0, 0, 40))[:2]
    images, labels, _ = cells((0, 40, 40, 0), seed=1)
    confirmed = audit(by_source, images, test, reference_model=_layout)
    assert confirmed.verdicts["reason"].tolist() == ["model_labelled"] * 2
    assert set(confirmed.verdicts["verdict"]) == {"shortcut"}
    assert fs.judge(confirmed)["verdict"].equals(confirmed.verdicts["verdict"])
    guessed = audit(by_subject, images, test, reference_model=_layout)
    assert set(guessed.verdicts["verdict"]) == {"inconclusive"}
    some = with_labels(images, labels, range(0, 80, 4))
    assert audit(by_subject, some, test, reference_model=_layout).passes


def _doubted(measures, _):
    return pd.DataFrame({"verdict": "inconclusive", "reason": "trace_or_content"}, measures.index)


def _layout(x):
    return Tiny()(x)[:, :-1]


@pytest.mark.usefixtures("no_names")
def test_labels_for_only_the_images_that_the_model_gets_right_clear_nothing(monkeypatch):
    monkeypatch.setattr("freq_shortcuts.auditing.verdicts.rule.by_files_and_edits", _doubted)
    images, labels, _ = cells((8, 40, 40, 8), seed=1)
    easy = with_labels(images, labels, [*range(8), *range(88, 96)])
    result = audit(by_source, easy, cells((40, 0, 0, 40))[:2], reference_model=_layout)
    assert result.shift.outcome != "holds" and "none" not in set(result.verdicts["verdict"])


@pytest.mark.usefixtures("no_figures", "no_names")
def test_each_week_gets_an_estimate_and_a_curve_and_no_name_leaks(empty_store, tmp_path):
    (tmp_path / "mlflow.db").write_bytes(empty_store.read_bytes())
    save("test", *TEST)
    for week, count in ((1, 120), (2, 120), (10, 15), (11, 3)):
        save(f"field/secret week {week}", photos((count, count), week, blur=week == 10)[0])
    given = "audit", "--images", "test", "--model", "tests.two_sites:Fragile", *FLAGS
    given += "--shifted-images", "field", "--fail-on", "shortcut"
    run = command(*given, "--out", "private", "--no-pictures")
    shift = fs.load("private").shift
    assert run.exit_code == 3 and "the worst is `part 3`, where the model fails" in run.output
    assert shift.by_part["outcome"].tolist() == ["holds", "holds", "fails", "unsettled"]
    assert not Path("private/label.html").exists() and Path("private/to_label.csv").exists()
    files = [*Path("private").rglob("*"), *Path().rglob("artifacts/**/*"), Path("mlflow.db")]
    contents = [file.read_bytes() for file in files if file.is_file()]
    assert not any(re.search(rb"secret( week|\d)", content) for content in contents)
    client = MlflowClient(f"sqlite:///{tmp_path / 'mlflow.db'}")
    (logged,) = client.search_runs(["1"], "tags.shift != ''")
    curve = client.get_metric_history(logged.info.run_id, "shift/by_part/accuracy")
    assert [point.value for point in curve] == shift.by_part["accuracy"][:3].tolist()
    assert logged.data.metrics["shift/accuracy"] == shift.accuracy.value


def test_a_killed_run_goes_on_from_the_features_that_it_has(tmp_path):
    class Counted(Tiny):
        seen, limit = 0, 200

        def forward(self, x):
            Counted.seen += len(x)
            if Counted.seen > Counted.limit:
                raise KeyboardInterrupt
            return super().forward(x)

    reference = load_reference(Counted(), 32)
    images = fs.open_images(TensorDataset(*photos((150, 150), 3)))
    with pytest.raises(KeyboardInterrupt):
        reference.features(images, "cpu", str(tmp_path))
    Counted.seen = 0
    resumed = reference.features(images, "cpu", str(tmp_path))
    assert 300 - 128 <= Counted.seen < 300 - 110
    torch.testing.assert_close(resumed, torch.nn.functional.normalize(Tiny()(images.inputs())))


def _mitigate(shifted, out, *more):
    given = "--images", "test", "--train-images", "train", "--mode", "refit", *FLAGS
    model = "--model", "tests.two_sites:Fragile"
    return command("mitigate", *given, *model, "--shifted-images", shifted, "--out", out, *more)


@pytest.mark.slow
@pytest.mark.usefixtures("no_figures", "no_names")
def test_a_fix_from_guessed_labels_is_unproven_until_true_labels_test_it():
    save("test", *TEST)
    save("train", *photos((60, 60), 5))
    truth = two_sites.deployment("field", (60, 60))
    first = _mitigate("field", "first")
    assert first.exit_code == 4 and "60 are model-labelled" in first.output, first.output
    before, after = fs.load("first"), fs.load("first/after")
    asked = after.shift.to_label["path"]
    old, new = (result.shift.images.set_index("path")["predicted"] for result in (before, after))
    assert (old[asked] != new[asked]).sum() >= 14 and len(after.shift.listed) == 120

    # The new weights know how they were trained, so an audit by itself can't pass them either.
    weights = "--model", "tests.two_sites:Fragile", "--weights", "first/after/weights.safetensors"
    alone = "audit", "--images", "test", *weights, *FLAGS, "--fail-on", "shortcut"
    assert command(*alone, "--shifted-images", "field").exit_code == 4
    trained_on = [path for path in truth if path not in new.index]
    seen = two_sites.listed("seen.csv", truth, trained_on)
    assert command(*alone, "--shifted-images", seen).exit_code == 4

    second = _mitigate(two_sites.listed("labels.csv", truth, asked), "second")
    assert second.exit_code == 0, second.output
    proven = fs.load("second/after")
    assert proven.provenance.weights_fingerprint == after.provenance.weights_fingerprint
    gain = fs.compare(["second", "second/after"]).proof.gain
    assert gain.low > 0 and gain.value == pytest.approx((old[new.index] != new).mean())
    assert gain.high > gain.value + 0.1  # 60 images leave the share of disagreements that uncertain

    lied = {path: 1 - label for path, label in truth.items()}
    assert _mitigate(two_sites.listed("lied.csv", lied, asked), "third").exit_code in (3, 6)
    assert "first model's audit" in fs.compare(["third", "third/after"]).proof.next_step


@pytest.mark.usefixtures("no_names")
def test_a_proof_asks_for_no_labels_where_the_test_images_are_too_few(failing):
    labelled = with_labels(*BLURRED, range(0, 100, 4))
    after = audit(Robust(), labelled, test=photos((14, 14), 0))
    proof = fs.compare({"before": failing, "after": after}).proof
    assert {finding.cause for finding in after.gate} == {"few_images"}
    assert proof.outcome == "unproven" and "label" not in proof.next_step


@pytest.mark.slow
@pytest.mark.usefixtures("no_figures", "no_names")
def test_labelled_shifted_images_are_trained_on_though_no_class_has_a_shortcut():
    save("test", *TEST)
    save("train", *photos((60, 60), 5))
    save("field", *photos((30, 30), 1, blur=True))
    run = _mitigate("field", "out")
    assert run.exit_code == 0 and "Training on 30 of the deployment images" in run.output, (
        run.output
    )
    assert set(fs.load("out").verdicts["verdict"]) == {"none"}


@pytest.mark.usefixtures("no_names")
def test_a_model_that_gives_up_the_test_images_is_worse(failing):
    def for_blur_alone(x):
        is_sharp = two_sites.roughness(x)[:, None] > two_sites.SHARP - 1.5
        return Robust()(x).where(~is_sharp, 1 + Robust()(x).abs())

    labelled = [(x, NAMES[label]) for x, label in zip(*BLURRED, strict=True)]
    after = audit(for_blur_alone, labelled)
    proof = fs.compare({"before": failing, "after": after}).proof
    assert after.shift.accuracy.value == 1 and proof.outcome == "worse"
    assert "accuracy on the test images has fallen" in proof.why


@pytest.mark.slow
@pytest.mark.usefixtures("default_reference")
def test_the_default_reference_on_real_photos_from_another_source(real_data):
    """The shop's white backgrounds look like a confound, so it may take labels to be sure."""
    office = real_data / "sources" / "office"
    classes = ["bike", "keyboard", "mug"]
    test = fs.open_images(office / "amazon", classes=classes)
    web = fs.open_images(office / "caltech", classes=classes)
    steps = fs.Preprocessing(size=64, mean=0.5, std=0.25)
    is_fitted = torch.arange(len(test.labels)) % 2 == 0
    linear = nn.Sequential(nn.AvgPool2d(8), nn.Flatten(), nn.Linear(192, 3))
    training = test.subset(is_fitted).prepared(steps)
    model = fs.refit(linear, training.inputs(), training.labels, sources=["one"] * len(training))
    paths = web.paths[::2]
    truth = (model(web.prepared(steps).inputs()).argmax(1) == web.labels)[::2].numpy().mean()
    classifier = fs.Classifier(model, steps, "linear")

    def audited(labelled):
        names = [classes[label] for label in web.labels[::2]]
        listed = pd.DataFrame({"path": map(str, paths), "label": names})
        listed["label"] = listed["label"].where(listed["path"].isin(labelled))
        listed.to_csv("web.csv", index=False)
        how = {"shifted_images": "web.csv", "paper": False, "class_map": [0, 1, 2], "cache": "jobs"}
        return fs.audit(classifier, test.subset(~is_fitted), **how)

    first = audited([])
    assert first.test_accuracy.value > truth + 0.2 and first.shift.outcome != "holds"
    assert first.shift.accuracy.low <= truth <= first.shift.accuracy.high
    second = audited(first.shift.to_label["path"]).shift
    assert second.outcome == "fails" and second.accuracy.value == pytest.approx(truth, abs=0.1)
