"""The one gate, and all that reads it. The results are written out here, and no model runs."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import freq_shortcuts as fs
from freq_shortcuts.auditing.baseline import with_decisions
from freq_shortcuts.auditing.left_out import LeftOut
from freq_shortcuts.auditing.provenance import AuditProvenance
from freq_shortcuts.auditing.shifted.result import Rate
from freq_shortcuts.auditing.verdicts.expected_accuracy import expected_accuracy
from freq_shortcuts.edits.causes import Difference
from freq_shortcuts.project.exit_statuses import of_a_proof, of_an_audit
from freq_shortcuts.report.markdown import markdown_summary
from freq_shortcuts.report.summary import TITLES, audit_summary
from freq_shortcuts.report.terminal import print_verdicts
from freq_shortcuts.results import LabelResults, baseline_for
from freq_shortcuts.shift.answers import Answers
from freq_shortcuts.shift.calibration import Calibration
from freq_shortcuts.shift.estimation import measured
from freq_shortcuts.shift.outcome import outcome_of
from freq_shortcuts.tracking.recording import log_audit
from freq_shortcuts.utils import schemas
from tests.test_judge import FAR, LEAST, TIED, observed
from tests.test_released import FORMAT_2, FORMAT_3

CLASSES = {
    "clean": {},
    "green": {"look": (1, 1), "cause": "tone"},
    "tinted": FAR | {"look": (0.9, 0.9), "cause": "tone"},
    "blurred": {"gap": 9, "detail": (0.9, 0.9), "cause": "blur"},
    "slightly blurred": {"gap": 9, "detail": (0.5, 0.5), "cause": "blur"},
    "own files": {"files": "jpeg", "files_described": "JPEG quality (about 70 against 95)"},
    "few": {"groups": 5},
    "cleared": TIED | {"source": (0, 0), "cause": "tone"},
    "fails": TIED | {"source": (0.9, 0), "cause": "tone", "own_source": True},
    "shift": {"source": (0.7, 0)},
    "slips": {"source": (0.2, 0), "tied": True, "recall": 0.7},
}


EMPTY = {name: getattr(schemas, name.upper()).of() for name in ("rates", "frequencies", "trials")}
EMPTY |= {name: getattr(schemas, name.upper()).of() for name in ("transfer", "by_source", "images")}
EMPTY |= {
    name: getattr(schemas, name.upper()).of() for name in ("observations", "findings", "columns")
}
EMPTY |= {"scores": None, "adcs": None, "heat_maps": None, "masks": {}, "patterns": {}}


@cache
def _observed(label, kind):
    return observed(label, **CLASSES[kind])


@cache
def _judged(kinds):
    judged = fs.judge(pd.concat(_observed(*each) for each in enumerate(kinds)), LEAST)
    return schemas.VERDICT_TABLE.of(judged.assign(display_name="", paper_measures="skipped"))


def result_of(*kinds, names="abc", shifted=None, count=50, accept=(), baseline=None, **more):
    """`shifted` is each class's recall on `count` shifted images."""
    names = list(names[: len(kinds)])
    judged = _judged(kinds).assign(**{"class": names, "display_name": names})
    rows = judged[["class", "label", "recall"]].assign(images="clean", n_images=100, n_units=100)
    elsewhere = rows.assign(images="shifted", recall=shifted, n_images=count, n_units=count)
    elsewhere = elsewhere[: 0 if shifted is None else None]
    about = {
        "accuracy": rows["recall"].mean(),
        "expected_accuracy": vars(expected_accuracy(judged, rows["n_units"].to_numpy(), elsewhere)),
        "settings": {"min_accuracy": more.pop("min_accuracy", None), "paper": False},
        "weights_fingerprint": more.pop("weights", None),
    }
    causes = (CLASSES[kind].get("cause", "spectrum") for kind in kinds)
    result = fs.AuditResult(
        verdicts=judged,
        recall=schemas.RECALL.of(pd.concat([rows, elsewhere])),
        marks=torch.zeros(len(kinds), 8, 8, dtype=torch.bool),
        differences={label: Difference(cause, "differ from") for label, cause in enumerate(causes)},
        provenance=AuditProvenance(**about),
        **EMPTY,
        **more,
    )
    if shifted is not None:
        result = replace(result, shift=measured_shift(rows, shifted, count))
    return with_decisions(result, accept, baseline)


def measured_shift(test, recall, count):
    labels = np.repeat(test["label"].to_numpy(), count)
    turns = np.tile(np.arange(count) * len(test), len(test)) + labels
    is_right = turns < round(recall * len(labels))
    answers = Answers.of(len(test), np.where(is_right, labels, (labels + 1) % len(test)), labels)
    estimation = measured(answers, test["recall"].to_numpy(), 0)
    by_class = test.assign(share=1 / len(test), recall=recall, test_recall=test["recall"])
    by_class = by_class.assign(recall_low=0, recall_high=1, taken_by="", collapses=False)
    rates = (
        Rate.of(each.estimate()) for each in (estimation.rates.accuracy, estimation.rates.drop)
    )
    outcome = outcome_of(estimation.chances, Calibration())
    return fs.Shift(*outcome, *rates, by_class, *[len(labels)] * 3)


def one(kind, **more):
    return result_of(kind, "clean", "clean", **more)


class Run:
    """What is logged to MLflow."""

    def __init__(self):
        self.tags, self.metrics = {}, {}

    def log_tags(self, tags):
        self.tags |= tags

    def log_metrics(self, metrics):
        self.metrics |= {name: value for name, value, _ in metrics}


@st.composite
def results(draw, baselines):
    kinds = st.sampled_from(["clean"] * 4 + ["cleared"] * 2 + list(CLASSES))
    first, second = draw(kinds), draw(st.sampled_from(["clean", "cleared", "blurred"]))
    return result_of(
        *(first, second, "clean")[: draw(st.integers(2, 3))],
        shifted=draw(st.sampled_from([None, None, 1.0, 0.86, 0.4])),
        accept=draw(st.sets(st.sampled_from("abc"), max_size=2)),
        min_accuracy=draw(st.sampled_from([None, None, 0.6, 0.95])),
        left_out=LeftOut(depleted_classes=draw(st.sampled_from([(), (), (), ("a",)]))),
        baseline=draw(baselines),
    )


@settings(max_examples=40)
@given(results(st.none() | results(st.none())), st.sampled_from(["fails", "blurred", "clean"]))
def test_all_that_reads_the_gate_agrees(result, earlier):
    summary, run = audit_summary(result), Run()
    log_audit(run, result)
    status = of_an_audit(result)
    assert summary.status == {0: "go", 3: "stop", 5: "stop", 4: "unsure"}[status]
    assert result.passes == (status == 0) == run.metrics["passes"] == (not result.gate)
    assert summary.title == run.tags["headline"] == TITLES[summary.status]
    assert markdown_summary(result).startswith(f"### {summary.title}\n")
    assert summary.lead and summary.steps
    before = result_of(*(earlier, "cleared", "clean")[: len(result.verdicts)])
    proof = fs.compare({"before": before, "after": result}).proof
    if proof.outcome == "fixed" or of_a_proof(proof, needless_is_success=True) == 0:
        assert result.passes
    if proof.outcome == "fixed":
        assert result.verdicts["verdict"][0] == "none"


@pytest.mark.parametrize(
    ("kind", "status", "accepted"),
    [
        ("clean", "go", "go"),
        ("cleared", "go", "go"),
        ("green", "unsure", "go"),
        ("tinted", "stop", "go"),
        ("own files", "unsure", "unsure"),
        ("few", "unsure", "unsure"),
        ("fails", "stop", "stop"),
        ("shift", "stop", "stop"),
        ("slips", "unsure", "unsure"),
    ],
)
def test_accepting_a_class_answers_the_edits_and_nothing_else(kind, status, accepted):
    assert (one(kind).status, one(kind, accept=["a"]).status) == (status, accepted)


@pytest.mark.parametrize(
    ("before", "accept", "now", "passes"),
    [
        *((kind, (), kind, True) for kind in ("tinted", "fails", "few", "own files", "green")),
        ("blurred", (), "slightly blurred", True),
        ("slightly blurred", (), "blurred", False),
        ("green", (), "tinted", False),
        ("green", ["a"], "tinted", True),
        ("tinted", ["a"], "fails", False),
        ("tinted", ["a"], "blurred", False),
        ("tinted", ["a"], "own files", False),
        ("tinted", (), "few", False),
        ("clean", ["a"], "tinted", False),
    ],
)
def test_a_baseline_excuses_only_the_finding_that_it_had(before, accept, now, passes):
    assert one(now, baseline=one(before, accept=accept)).passes == passes


def test_an_acceptance_is_carried_on_and_a_flag_left_in_a_script_excuses_no_new_cause():
    second = one("clean", baseline=one("tinted", accept=["a"]))
    assert one("tinted", baseline=second).passes
    assert not one("blurred", accept=["a"], baseline=second).passes


def test_a_baseline_excuses_no_class_that_it_never_named():
    released = result_of("clean", "clean", "tinted", accept=["c"])
    assert released.passes and not result_of("tinted", "clean", baseline=released).passes


def test_a_baseline_of_format_3_accepts_the_findings_that_it_had(tmp_path):
    old = fs.load(FORMAT_3 / "blur")
    names = old.class_names
    about = old.about | {"settings": old.about["settings"] | {"accept": names[:1]}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("freq_shortcuts.auditing.result_files.read_json", lambda *_: about)
        accepted = fs.load(FORMAT_3 / "blur")
    accepted.store(tmp_path)
    assert accepted.passes and fs.load(tmp_path).passes
    assert one("blurred", names=names, baseline=accepted).passes
    assert not one("tinted", names=names, baseline=accepted).passes


def test_what_changed_since_the_baseline_is_shown(capsys):
    result = one("slips", baseline=result_of("blurred", "clean"))
    print_verdicts(result)
    assert "| `a` | shortcut | none | 100% | 70% |" in markdown_summary(result)
    assert "| `c` | not audited | none | not audited | 100% |" in markdown_summary(result)
    assert "Recall before" in capsys.readouterr().out


def test_a_failing_result_is_not_saved_over_its_baseline(tmp_path):
    one("clean").store(tmp_path)
    with pytest.raises(fs.InputError, match="holds the baseline"):
        one("blurred", baseline=fs.load(tmp_path)).save(tmp_path)
    assert fs.load(tmp_path).passes


def test_each_label_has_its_own_baseline_wherever_it_now_stands(tmp_path):
    labels = LabelResults({"Mass": one("clean"), "A-B": one("tinted")})
    labels.results["A-B"].store(tmp_path / "1-A-B")
    labels.save_verdicts(tmp_path)
    for baseline in (labels, tmp_path):
        assert baseline_for(baseline, "A-B").verdicts["verdict"][0] == "shortcut"
        assert baseline_for(baseline, "B") is None


@pytest.mark.parametrize(
    ("shifted", "count", "status"), [(0.9, 20, "go"), (0.86, 20, "unsure"), (0.86, 900, "stop")]
)
def test_a_drop_of_over_ten_points_is_never_green(shifted, count, status):
    assert one("clean", shifted=shifted, count=count).status == status


def test_the_accuracies_that_are_shown():
    def shown(result):
        return {k: round(found.value, 2) for k, found in audit_summary(result).accuracies.items()}

    green = result_of("clean", "clean")
    assert shown(green) == {"On the test images": 1} and green.expected_accuracy.value == 1
    assert "not yet tested on deployment images" in audit_summary(green).lead
    measured = result_of("clean", "clean", shifted=0.45)
    assert list(shown(measured).values()) == [0.45, 1] and measured.expected_accuracy.value == 0.45
    assert list(shown(result_of("own files", "clean")).values()) == [1, 1, 0.5]


@pytest.mark.parametrize(("kind", "accept", "status"), [("green", (), 5), ("green", "a", 0)])
def test_the_least_accuracy_is_not_met_on_the_better_of_two_possibilities(kind, accept, status):
    result = one(kind, accept=accept, min_accuracy=0.9)
    assert of_an_audit(result, only_accuracy=True) == status == of_an_audit(result)


def proof(before, after):
    return fs.compare({"before": before, "after": after}).proof


@pytest.mark.parametrize(
    ("after", "outcome"),
    [
        (lambda: one("clean"), "fixed"),
        (lambda: one("clean", shifted=0.8, count=900), "not fixed"),
        (lambda: result_of("clean", "green", "clean"), "unproven"),
        (lambda: result_of("clean", "clean", names="bc"), "unproven"),
        (lambda: one("blurred", accept=["a"]), "not fixed"),
        (lambda: one("blurred", baseline=one("blurred")), "not fixed"),
        (lambda: one("green", accept=["a"]), "unproven"),
        (lambda: one("clean", weights="same"), "unproven"),
        (lambda: one("clean", left_out=LeftOut(depleted_classes=("a",))), "unproven"),
    ],
)
def test_fixed_needs_a_green_audit_of_a_new_model_on_the_flagged_class(after, outcome):
    assert proof(one("blurred", weights="same"), after()).outcome == outcome


def test_a_measured_failure_is_fixed_only_by_a_measurement():
    before = one("fails")
    assert (proof(before, one("cleared")).outcome, proof(before, one("clean")).outcome) == (
        "fixed",
        "unproven",
    )


def test_compare_succeeds_without_a_fix_only_if_the_last_audit_passes():
    old = fs.load(FORMAT_2 / "blur")
    old = replace(old, verdicts=old.verdicts.assign(verdict="none", reason=""))
    for first in (old, one("clean", names=old.class_names)):
        kinds = ("clean", "green", "blurred")
        proofs = [proof(first, one(kind, names=old.class_names)) for kind in kinds]
        assert [of_a_proof(each, True) > 0 for each in proofs] == [False, True, True]


@settings(max_examples=12)
@given(
    st.lists(st.sampled_from(["`", "``", "![x](y)", "<b>", "\n\n# ", "|", "\\", "a"]), min_size=1)
)
def test_users_text_stays_text_in_markdown(parts):
    name = "".join(parts)
    names = [name, "b", "c"]
    result = one("fails", names=names, baseline=one("clean", names=names))
    result.provenance.warnings.append(f"The classes differ in size ({name}: 20 against 40).")
    texts = markdown_summary(result), fs.compare({"a": result, "b": result})._repr_markdown_()
    page = MarkdownIt().enable("table").render("\n".join(texts))
    assert not any(tag in page for tag in ("<img", "<b>", "<h1", "<a "))
