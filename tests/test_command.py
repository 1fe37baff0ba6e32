"""`freq-shortcuts`, from a folder that is no project."""

import errno
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from click.testing import CliRunner

import freq_shortcuts as fs
from freq_shortcuts.command import _parameters, main
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.report.exhibit import Exhibit
from tests.known import write_detector_folders
from tests.project import ROOT
from tests.test_gate import one

MODEL = "--model tests.known:Detector --size 16 --mean 0.5 --std 0.25"
QUICK = "--method gradient --set audit.illustrated=0 --set audit.tuning.trials=5"
AUDIT = f"audit --images photos {MODEL} {QUICK}".split()
pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr("freq_shortcuts.auditing.differences._WORTH_A_NAME", float("inf"))
    write_detector_folders(tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


def invoke(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def runs():
    client = mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    found = client.search_runs([client.get_experiment_by_name("freq_shortcuts").experiment_id])
    return [run for run in found if "mlflow.parentRunId" not in run.data.tags]


@pytest.mark.slow
def test_two_real_commands_at_once_print_only_their_own_lines():
    command = [Path(sys.executable).with_name("freq-shortcuts"), *AUDIT, "--fail-on", "shortcut"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    started = {
        "all": subprocess.Popen([*command, "--out", "all"], **options),
        "two": subprocess.Popen([*command, "--out", "two", "--classes", "left,right"], **options),
    }
    for (name, process), status in zip(started.items(), (3, 0), strict=True):
        out, err = process.communicate()
        assert process.returncode == status, err
        assert out.endswith(f"Report: {Path(name).absolute() / 'report.html'}\n")
        ours = (
            "Preprocessing:",
            "Classes and their",
            "Balanced test accuracy",
            "Scoring frequencies",
        )
        assert all(
            line.startswith((*ours, "Found", "To see the run")) or "%" in line
            for line in err.splitlines()
        ), err
    assert fs.load("all").verdicts["verdict"].tolist() == ["shortcut", "none", "none"]
    assert fs.load("two").about["outputs"] == [1, 2]
    assert "freq-shortcuts audit --images photos" in Path("all/report.html").read_text("utf-8")
    assert [run.info.status for run in runs()] == ["FINISHED"] * 2
    assert invoke("compare", "all", "two", "--out", "both").exit_code in (0, 4)
    assert set(pd.read_csv("both/verdicts.csv")["study"]) == {"all", "two"}
    assert runs()[0].data.metrics["compared/all/shortcuts"] == 1
    assert "would replace an audit" in invoke("compare", "all", "two", "--out", "all").output
    with pytest.raises(fs.InputError, match="holds a comparison"):
        fs.load("both")


def test_an_inconclusive_audit_has_a_status_of_its_own():
    assert invoke(*AUDIT, "--images-per-class", "6", "--fail-on", "shortcut").exit_code == 4


@pytest.mark.slow
def test_a_baseline_or_an_accepted_class_lets_a_known_finding_pass():
    gate = *AUDIT, "--no-paper", "--fail-on", "shortcut"
    assert invoke(*gate, "--out", "first").exit_code == 3
    assert "Don't ship" in Path("first/summary.md").read_text("utf-8")
    assert invoke(*gate, "--baseline", "first").exit_code == 0
    assert invoke(*gate, "--accept", "cue", "--out", "accepted").exit_code == 0
    assert fs.load("accepted").passes and fs.load("accepted").verdicts["verdict"][0] == "shortcut"


def test_a_run_never_replaces_its_baseline():
    Path("report").mkdir()
    refused = invoke(*AUDIT, "--baseline", "report", "--out", "./report/")
    assert refused.exit_code == 1 and "would replace its baseline" in refused.output


@pytest.mark.parametrize("name", ["Esca_(Black_Measles)", "Pepper,_bell", "007", "[a]", " no"])
def test_a_class_is_accepted_by_its_name_as_it_is_typed(name):
    assert Parameters.parse(_parameters({"accept": (name,)}, ())).audit.accept == (name,)


def test_mitigate_with_nothing_to_train_exits_as_the_audit_does(monkeypatch):
    def needless(*_):
        fs.remedy_for(one("clean", shifted=0.4))

    monkeypatch.setattr("freq_shortcuts.command._run", needless)
    run = invoke("mitigate", "--images", "a", "--train-images", "b", "--model", "c")
    assert run.exit_code == 3 and "still doesn't pass the gate" in run.output


def test_the_gate_can_ask_for_an_accuracy():
    assert invoke(*AUDIT, "--no-paper", "--min-accuracy", "0.5").exit_code == 0
    failed = invoke(*AUDIT, "--no-paper", "--min-accuracy", "0.9")
    assert failed.exit_code == 5 and "Its accuracy may be 5" in failed.output
    assert "below the 90.0% that you ask for" in failed.output


@pytest.mark.slow
def test_the_verdicts_and_a_report_come_before_the_papers_measures(monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("freq_shortcuts.pipelines.shortcut_analysis.nodes._WORTH_A_FIRST_REPORT", 0)
    with monkeypatch.context() as patch:
        patch.setattr("freq_shortcuts.auditing.paper_measures.score_frequencies", stop)
        assert "Don't ship this model yet" in invoke(*AUDIT, "--out", "photos/out").output
    first = fs.load("photos/out")
    assert invoke(*AUDIT, "--out", "photos/out").exit_code == 0  # and it is taken for no class
    whole = fs.load("photos/out")
    assert first.scores is None and whole.scores and first.findings.equals(whole.findings)


def test_another_kedro_project_around_the_working_folder_is_left_alone():
    Path("pyproject.toml").write_text("[tool.kedro]\n")
    assert invoke(*AUDIT, "--out", "out").exit_code == 0
    ours = {"photos", "pyproject.toml", "out", "mlruns", ".freq_shortcuts"}
    assert {path.name for path in Path().iterdir() if "mlflow.db" not in path.name} == ours


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.slow
def test_a_run_that_stops_while_writing_leaves_the_earlier_result(monkeypatch, fault):
    def stop(*_):
        raise fault

    quick = *AUDIT, "--no-paper", "--out", "out"
    assert invoke(*quick).exit_code == 0
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    with monkeypatch.context() as patch:
        patch.setattr(Exhibit, "write", stop)
        stopped = invoke(*quick, "--seed", "1")
    assert stopped.exit_code in (1, 130) and stopped.output.endswith(("here.\n", "again.\n"))
    assert before == {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    assert not list(Path().rglob("*partial*"))
    assert invoke(*quick, "--seed", "1").exit_code == 0
    assert fs.load("out").about["seed"] == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--class-map [1,2,0]", "near chance"),
        ("--class-map nowhere.csv", "nowhere.csv can't be read"),
        ("--out photos/cue/0.png", "is a file"),
        ("--out photos/cue/0.png/out", "0.png' is a file. Give a folder for the result"),
        ("--workspace photos/cue/0.png/runs", "0.png' is a file. Give a folder for the workspace"),
        ("--out notes", "would overwrite: report.html"),
        ("--budget many", "'audit.budget' can't be 'many'"),
        ("--group-column patient", "'photos' has no columns"),
        ("--weights nowhere.pt", "'nowhere.pt' does not exist"),
        ("--no-paper --search hfss", "search=hfss needs the paper's measures"),
        ("--accept dog", "dog"),
        ("--baseline nowhere", "'nowhere' is neither a study nor"),
        ("--source-column site", "site"),
        ("--cluster 0", "compute.cluster"),
    ],
)
def test_bad_flags_end_in_one_error(flags, message):
    Path("notes").mkdir()
    Path("notes/report.html").write_text("mine")
    result = invoke(*AUDIT, *flags.split())
    last = result.output.splitlines()[-1]
    assert result.exit_code == 1 and last.startswith("Error: ") and message in last
    assert "Scoring" not in result.output


def test_help_needs_no_torch():
    code = "import sys, freq_shortcuts.command; assert not {'torch', 'kedro'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert "--weights FILE" in invoke("audit", "--help").output


def test_the_wheel_holds_the_configuration_where_the_command_looks(tmp_path):
    from hatchling.builders.wheel import WheelBuilder

    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall("site")
    code = "from freq_shortcuts.project.launching import packaged_conf; print(packaged_conf())"
    options = {"env": os.environ | {"PYTHONPATH": "site"}, "text": True}
    conf = Path(subprocess.check_output([sys.executable, "-c", code], **options).strip())
    assert conf.is_relative_to(tmp_path) and (conf / "logging.yml").is_file()
    assert set(os.listdir(conf / "base")) == set(os.listdir(ROOT / "conf" / "base"))
    assert Path("site/freq_shortcuts/auditing/verdicts/cases.csv").is_file()
    assert Path("site/freq_shortcuts/report/templates/audit.html").is_file()
