"""What an MLflow run says on its first page, and which of Optuna's trials become child runs."""

import shutil

import pandas as pd
import pytest
import torch
from PIL import Image

import freq_shortcuts as fs
from freq_shortcuts.auditing.verdicts.cases import SHIPPED_TRIALS
from freq_shortcuts.report.inspection_summary import inspection_summary
from freq_shortcuts.report.summary import audit_summary
from freq_shortcuts.tracking.first_page import FirstPage, Section
from freq_shortcuts.tracking.recording import record, record_report
from freq_shortcuts.tracking.runs import tracked_run
from freq_shortcuts.tracking.thresholds import best_trials
from freq_shortcuts.utils.folders import result_folder

DESCRIPTION = "mlflow.note.content"


@pytest.fixture
def run(tmp_path, empty_store, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(empty_store, tmp_path)
    with tracked_run(tmp_path, "s", tmp_path / "lock", {"pipeline": "p"}, "kedro run") as opened:
        yield opened


def tags_of(run):
    return run.client.get_run(run.id).data.tags


def test_a_mitigation_leads_with_its_outcome_and_drops_the_first_headline(run, known_result):
    first_headline = audit_summary(known_result).title
    record(run, "audit_result", known_result)
    assert tags_of(run)["headline"] == first_headline
    assert first_headline in tags_of(run)[DESCRIPTION]

    compared = fs.compare({"before": known_result, "after": known_result})
    record(run, "proof", compared)
    tags = tags_of(run)
    assert tags["headline"].lower() == tags["outcome"] == compared.outcome
    assert tags[DESCRIPTION].startswith(f"### {tags['headline']}")
    assert first_headline not in tags[DESCRIPTION]
    assert "| `<b>x</b>`&emsp; | shortcut&emsp; | shortcut |" in tags[DESCRIPTION]
    assert tags[DESCRIPTION].endswith("`kedro run`.")


def test_an_inspection_has_a_headline_and_shows_names_as_text(run):
    labels = torch.arange(2).repeat(4)
    inspected = fs.inspect(torch.rand(8, 1, 8, 8), labels, class_names=["a|b", "<i>"])
    record(run, "inspection", inspected)
    tags = tags_of(run)
    assert tags["headline"] == inspection_summary(inspected).title
    assert tags[DESCRIPTION].startswith(f"### {tags['headline']}")
    assert r"| `a\|b`" in tags[DESCRIPTION]
    assert "| `<i>`" in tags[DESCRIPTION]


def test_a_wide_figure_is_shown_as_a_narrow_copy_that_links_to_it(run, tmp_path):
    with result_folder(tmp_path / "report") as scratch:
        (scratch / "figures").mkdir()
        Image.new("RGB", (2240, 400)).save(scratch / "figures/overview.png")
    run.describe("audit", Section("Headline", "Text"))
    record_report(run, "report", tmp_path / "report")
    with Image.open(run.client.download_artifacts(run.id, "description/overview.png")) as copy:
        assert copy.size == (560, 100)
    for path in ("description/overview.png", "figures/overview.png"):
        assert f"(get-artifact?path={path}&run_uuid={run.id})" in tags_of(run)[DESCRIPTION]


def test_a_long_description_loses_whole_lines_and_keeps_its_figure_and_its_footer():
    line = "| `<b>name</b>` | shortcut |"
    section = Section("Headline", "\n".join([line] * 100), ["![figure](figure.png)"])
    page = FirstPage("The footer.", {"audit": section}).markdown(500)
    assert len(page) <= 500
    assert page.endswith("![figure](figure.png)\n\nThe footer.")
    assert {row for row in page.splitlines() if row.startswith("|")} == {line}


def test_at_most_twenty_trials_are_kept_with_the_chosen_first_and_both_ends_of_each_front():
    trials = pd.read_csv(SHIPPED_TRIALS)
    kept = best_trials(trials)
    assert kept["chosen"].tolist() == [True] * 2 + [False] * 18
    assert kept["study"].tolist()[:2] == ["verdict", "rule"]
    for study, rows in kept.groupby("study"):
        front = trials[trials["on_front"] & (trials["study"] == study)]
        assert {front["recall"].min(), front["recall"].max()} <= set(rows["recall"])
    assert best_trials(trials.head(0)).empty
