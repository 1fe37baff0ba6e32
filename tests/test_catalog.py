"""Kedro's options for stored data: missing outputs, versions and other file systems."""

import io
import sys

import fsspec
import pytest
import yaml
from torch import nn

import freq_shortcuts as fs
from freq_shortcuts.project.failures import plain_failures
from freq_shortcuts.utils.records import read_record
from tests.known import write_folders

pytestmark = pytest.mark.usefixtures("no_figures")
CHEAP = (
    "study=s,preprocessing={size: 16, channels: 3, mean: 0.5, std: 0.25},audit.paper=false,"
    "audit.tuning.trials=2,audit.illustrated=0,audit.stop_near_chance=false"
)
RECORD = "freq_shortcuts.datasets.results.RecordDataset"
REPORT = "freq_shortcuts.datasets.results.ReportDataset"


class Right(nn.Module):
    """It tells the first two classes of `write_folders` apart."""

    sign = 1

    def forward(self, images):
        red = self.sign * images[:, :1].mean((2, 3))
        return red * red.new_tensor([-1, 1])


class Wrong(Right):
    sign = -1


@pytest.fixture
def audit(project, tmp_path):
    """Return a function that runs the audit of a model of this file."""
    images = write_folders(tmp_path / "photos", "ab", 4)

    def run(model, *flags, more="seed=0"):
        params = f"images={images},model=tests.test_catalog:{model},{CHEAP},{more}"
        return project.invoke("--pipeline", "shortcut_analysis", "--params", params, *flags)

    return run


def set_catalog(project, **entries):
    (project.root / "conf/local/catalog.yml").write_text(yaml.safe_dump(entries))


def test_only_missing_outputs_replaces_another_models_data_and_keeps_its_own(project, audit):
    def stored_after(model):
        ran = audit(model, "--only-missing-outputs", "--to-nodes", "match_classes")
        assert ran.exit_code == 0, ran.output
        file = project.root / "data/06_models/s/binding.safetensors"
        return read_record(file).description.model.rpartition(":")[2], file.stat().st_mtime_ns

    assert stored_after("Right")[0] == "Right"
    replaced = stored_after("Wrong")
    assert replaced[0] == "Wrong"
    assert stored_after("Wrong") == replaced


def test_a_second_run_adds_a_version(project, audit):
    set_catalog(
        project,
        training_history={"type": "pandas.ParquetDataset", "filepath": "h", "versioned": True},
        bound_model={
            "type": RECORD.replace("Record", "BoundModel"),
            "filepath": "b",
            "versioned": True,
            "classifier": {"own": {}},
            "compute": {},
            "jobs": {"path": "j"},
        },
    )
    for model in ("Right", "Wrong"):
        ran = audit(model, "--to-nodes", "match_classes,list_curves")
        assert ran.exit_code == 0, ran.output
    assert len(list(project.root.glob("h/*/h"))) == 2
    models = [read_record(file).description.model for file in sorted(project.root.glob("b/*/b"))]
    assert [name.rpartition(":")[2] for name in models] == ["Right", "Wrong"]


@pytest.mark.slow
def test_only_missing_outputs_remakes_what_is_stale_and_skips_the_rest(project, audit, monkeypatch):
    def reported(*arguments, **options):
        ran = audit(*arguments, **options)
        assert ran.exit_code == 0, ran.output
        return fs.load(project.report("s")).about

    missing = "--only-missing-outputs"
    assert reported("Right")["accuracy"] == 1
    assert reported("Wrong", missing)["accuracy"] == 0
    assert reported("Wrong", missing, more="audit.alpha=0.01")["settings"]["alpha"] == 0.01
    monkeypatch.delattr("freq_shortcuts.auditing.evidence.try_edits")
    (verdicts := project.root / "data/07_model_output/s/verdicts.parquet").unlink()
    assert reported("Wrong", missing, more="audit.alpha=0.01")["accuracy"] == 0
    assert verdicts.is_file()
    assert "model's name or file has changed" in audit("Right", "--from-nodes", "judge").output


@pytest.mark.slow
def test_each_run_adds_a_version_and_a_replay_checks_the_one_that_it_loads(project, audit):
    set_catalog(
        project,
        observations={"type": "pandas.ParquetDataset", "filepath": "o.parquet", "versioned": True},
        evidence={"type": RECORD, "filepath": "e.safetensors", "versioned": True},
        report={"type": REPORT, "path": "report", "versioned": True},
    )
    (project.root / "o.parquet").write_text("from before it was versioned")
    assert "Move the file that is there away" in audit("Right").output
    (project.root / "o.parquet").unlink()
    for model in ("Right", "Wrong"):
        ran = audit(model)
        assert ran.exit_code == 0, ran.output
    first, second = sorted(path.name for path in (project.root / "o.parquet").iterdir())
    reports = [fs.load(project.root / "report" / version / "report") for version in (first, second)]
    assert [report.about["accuracy"] for report in reports] == [1, 0]
    assert audit("Wrong", "--from-nodes", "judge").exit_code == 0
    for name in ("observations", "evidence"):
        ran = audit("Wrong", "--from-nodes", "judge", "--load-versions", f"{name}:{first}")
        assert f"for {name}, the model's name or file has changed" in ran.output


def test_a_url_in_the_catalog_leaves_no_local_folder_and_can_be_replayed(project, audit, tmp_path):
    remote = f"memory:///{tmp_path.name}/observations.parquet"
    set_catalog(
        project,
        observations={"type": "pandas.ParquetDataset", "filepath": remote},
        verdicts={"type": "pandas.ParquetDataset", "filepath": (tmp_path / "v.parquet").as_uri()},
        evidence={"type": RECORD, "filepath": (tmp_path / "e.safetensors").as_uri()},
    )
    for flags in (["--to-nodes", "observe,tune_thresholds"], ["--nodes", "judge"]):
        ran = audit("Right", *flags)
        assert ran.exit_code == 0, ran.output
    assert (tmp_path / "v.parquet").is_file()
    assert (tmp_path / "e.safetensors").is_file()
    fsspec.filesystem("memory").rm(remote)
    assert "for observations, no run" in audit("Right", "--nodes", "judge").output
    set_catalog(project, evidence={"type": RECORD, "filepath": "memory://e.safetensors"})
    assert "Give it a local path" in audit("Right").output
    assert "is a URL" in audit("Right", more="compute.cache=memory://jobs").output
    assert not list(tmp_path.rglob("*:*"))


def test_a_command_escapes_what_a_windows_code_page_lacks(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    redirected = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", newline="\n")
    monkeypatch.setattr(sys, "stdout", redirected)
    with plain_failures():
        print("naïve σ", flush=True)
    assert redirected.buffer.getvalue().decode("cp1252") == "naïve \\u03c3\n"
