"""The project behaves as a Kedro user expects."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from kedro.framework.project import pipelines
from kedro.framework.session import KedroSession
from kedro.framework.startup import bootstrap_project
from omegaconf import OmegaConf

import freq_shortcuts as fs
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.datasets.inputs import OwnModelDataset
from freq_shortcuts.models import jobs
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.training import loop
from freq_shortcuts.utils import fingerprints
from tests.known import write_detector_folders
from tests.project import ROOT, TINY, Project

MODEL = "model=tests.known:Detector,preprocessing={size: 16, mean: 0.5, std: 0.25}"
QUICK = "audit.illustrated=0,study=s"
pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def own(tmp_path):
    return f"images={write_detector_folders(tmp_path / 'photos')},{MODEL},{QUICK}"


def refuse(*_, **__):
    raise AssertionError("the model was used")


def test_other_thresholds_replay_the_observations_with_no_model(project, own, monkeypatch):
    project.run("shortcut_analysis", own)
    before = fs.load(project.report("s"))
    monkeypatch.setattr(OwnModelDataset, "read", refuse)
    monkeypatch.setattr(Evaluator, "__init__", refuse)
    strict = f"audit.thresholds={dict.fromkeys(Thresholds.model_fields, 99)}"
    project.run(
        "shortcut_analysis", f"{own},{strict},audit.paper_rule.fpr=0", "--from-nodes", "judge"
    )
    after = fs.load(project.report("s"))
    assert [r.verdicts["verdict"][0] for r in (before, after)] == ["shortcut", "inconclusive"]
    assert [r.verdicts["paper_rule"][0] for r in (before, after)] == [False, True]
    assert after.about["thresholds"]["far"] == 99 and after.frequencies.empty
    pd.testing.assert_frame_equal(after.observations, before.observations)
    assert [run.data.tags["verdict/cue"] for run in project.runs()] == ["inconclusive", "shortcut"]
    replay, first = project.runs()
    assert [run.data.tags["thresholds"] for run in (first, replay)] == ["tuned", "given"]
    assert replay.data.params["audit.thresholds.far"] == "99.0"
    assert replay.data.metrics["thresholds/verdict/recall"] == 0
    assert "thresholds/verdict/validated_recall" not in replay.data.metrics


@pytest.mark.slow
def test_a_replay_refuses_what_is_stale(project, own, tmp_path):
    def replay(changes=""):
        flags = ("--pipeline", "shortcut_analysis", "--from-nodes", "judge")
        return project.invoke(*flags, "--params", f"{TINY},{own},{changes}")

    assert "no run with these inputs has stored it" in replay().output
    project.run("shortcut_analysis", own)
    assert "seed has changed" in replay("seed=1").output
    assert "model's name or file has changed" in replay("preprocessing.std=0.3").output
    assert replay("compute.batch_size=7").exit_code == 0
    (tmp_path / "photos" / "cue" / "0.png").unlink()
    assert "images has changed" in replay().output


@pytest.mark.slow
def test_a_rerun_resumes_from_stored_work_until_the_code_changes(project, own, monkeypatch):
    project.run("shortcut_analysis", own)
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "counted", refuse)
        project.run("shortcut_analysis", f"{own},audit.alpha=0.01")
        assert fs.load(project.report("s")).about["settings"]["alpha"] == 0.01
        patch.setattr(jobs, "source_fingerprint", lambda: "edited")
        with pytest.raises(AssertionError, match="the model was used"):
            project.run("shortcut_analysis", own)


def test_the_fingerprint_of_the_code_follows_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "_PACKAGE", tmp_path)
    (tmp_path / "auditing").mkdir()
    (file := tmp_path / "auditing" / "step.py").write_text("x = 1")
    first = fingerprints.source_fingerprint.__wrapped__()
    (tmp_path / "report").mkdir()
    for name in ("audit.html", "page.py"):
        (tmp_path / "report" / name).write_text("edited")
    assert fingerprints.source_fingerprint.__wrapped__() == first
    file.write_text("x = 2")
    assert fingerprints.source_fingerprint.__wrapped__() != first


def test_to_nodes_stops_there_and_a_later_run_goes_on(project, own):
    project.run("shortcut_analysis", own, "--to-nodes", "observe")
    made = {path.stem for path in project.root.glob("data/07_model_output/s/[!.]*")}
    assert made == {"evidence", "observations"} and not project.report("s").exists()
    rest = "list_curves,tune_thresholds,compute_adcs,search_dfms"
    assert "Balanced test accuracy:" not in project.run(
        "shortcut_analysis", own, "--from-nodes", rest
    )
    assert fs.load(project.report("s")).verdicts["verdict"][0] == "shortcut"


@pytest.mark.parametrize("flags", [["--runner", "ThreadRunner"], ["--async"]])
@pytest.mark.slow
def test_stock_runners_give_the_same_result(project, own, flags):
    project.run(None, own)
    project.run(None, f"{own},study=t", *flags)
    first, second = (fs.load(project.report(study)) for study in "st")
    pd.testing.assert_frame_equal(first.verdicts, second.verdicts)
    newest, oldest = project.runs()
    assert newest.data.metrics == oldest.data.metrics and newest.info.status == "FINISHED"


@pytest.mark.slow
def test_the_papers_branch_can_be_skipped_and_is_then_not_shown(project, own):
    project.run("shortcut_analysis", own)
    output = project.run("shortcut_analysis", f"{own},audit.paper=false")
    assert "measures were skipped" in output and fs.load(project.report("s")).scores is None
    assert not (project.report("s") / "figures" / "dfms.png").exists()
    assert project.runs()[0].data.tags["scores"] == "skipped"


@pytest.mark.slow
def test_a_stock_session_is_recorded_and_shown_by_kedro_viz(project, monkeypatch):
    from kedro.framework.project import settings

    from freq_shortcuts.project.typed_params import parse_params

    def run():
        with KedroSession.create(project.root, runtime_params=parse_params([TINY])) as session:
            session.run(pipeline_names=["shortcut_analysis"])

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.chdir(project.root)
    bootstrap_project(ROOT)
    settings.set("DISABLE_HOOKS_FOR_PLUGINS", ("kedro-telemetry",))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop._Run, "fit", interrupt)
        run()
    run()
    done, killed = project.runs()
    assert (done.info.status, killed.info.status) == ("FINISHED", "KILLED")
    verdicts, tags = fs.load(project.report()).verdicts, done.data.tags
    assert [done.data.metrics[f"recall/C{n}"] for n in range(4)] == list(verdicts["recall"])
    assert tags["mlflow.user"] and tags["mlflow.source.name"] == "KedroSession"
    assert "`shortcut_analysis` of the study `demo`" in tags["mlflow.note.content"]
    inputs = project.mlflow.get_run(done.info.run_id).inputs.dataset_inputs
    assert {i.dataset.name: i.dataset.digest for i in inputs} == {
        name: tags[f"fingerprint.{name}"] for name in ("images", "train_images")
    }
    events = json.loads((project.root / ".viz" / "kedro_pipeline_events.json").read_text())
    assert {"observe", "judge"} <= {
        e["node"].rpartition(".")[2] for e in events if e.get("status") == "success"
    }


@pytest.mark.slow
def test_the_module_runs_in_a_folder_that_is_no_project(own, tmp_path):
    command = [sys.executable, "-m", "freq_shortcuts", "--pipeline", "shortcut_analysis"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    command += ["--params", f"{own},audit.paper=false"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert fs.load(tmp_path / "data/08_reporting/s").verdicts["verdict"][0] == "shortcut"


def test_no_private_name_of_kedro_or_mlflow_is_imported_and_no_module_by_name():
    for file in (ROOT / "src").rglob("*.py"):
        text = file.read_text(encoding="utf-8")
        assert not re.search(r"(from|import) (kedro|mlflow)[\w.]*(\._| import _)", text), file
        assert "import_module" not in text or file.name == "user_code.py", file


def test_conf_base_shows_the_defaults_that_the_library_has():
    files = sorted((ROOT / "conf" / "base").glob("parameters*.yml"))
    shown = Parameters.parse(OmegaConf.to_container(OmegaConf.merge(*map(OmegaConf.load, files))))
    assert shown.audit.thresholds == Thresholds()
    plain = shown.changed({"audit.thresholds": None, "training.dynamics.iterations": 0})
    apart = {"mitigation_example"}
    assert plain.model_dump(exclude=apart) == Parameters().model_dump(exclude=apart)


@pytest.mark.slow
def test_kedro_has_no_warning_about_the_pipelines():
    """It warns once in a process, so this takes a new one."""
    code = "from freq_shortcuts.pipeline_registry import register_pipelines as r; r()"
    run = subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", code], cwd=ROOT)
    assert run.returncode == 0


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It reads what GNU's OpenMP prints.")
@pytest.mark.parametrize(
    "command",
    [["kedro", "run", "--pipeline", "none"], ["freq-shortcuts", "inspect", "--images", "x"]],
)
def test_idle_threads_do_not_spin(command, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    environment["OMP_DISPLAY_ENV"] = "VERBOSE"
    typed = [Path(sys.executable).with_name(command[0]), *command[1:]]
    folder = Project(tmp_path / "project").root
    run = subprocess.run(typed, cwd=folder, env=environment, capture_output=True, text=True)
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", run.stderr)) == {"0"}


def test_the_default_graph_is_five_boxes_of_at_most_ten_nodes():
    bootstrap_project(ROOT)
    boxes = pd.Series([node.namespace for node in pipelines["__default__"].nodes]).value_counts()
    five = {"data_synthesis", "training", "filtering", "shortcut_analysis", "reporting"}
    assert set(boxes.index) == five | {"shortcut_analysis.deployment"} and boxes.max() <= 10
    assert boxes.sum() == len(pipelines["__default__"].nodes)
