import base64
import inspect
import io
import re

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import freq_shortcuts as fs
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.sources import open_images
from freq_shortcuts.training import loop
from tests.known import write_folders
from tests.project import Project, run_notebook

TRAINED = "Training resnet9"
pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("demo") / "project")
    project.output = project.run(None, "audit.illustrated=4")
    return project


def test_the_default_run_ends_with_the_verdicts_and_the_report(demo):
    assert demo.output.rstrip().endswith(f"Report: {demo.report() / 'report.html'}")
    assert "top 5%" in demo.output and "gradient (approximate)" in demo.output
    page = (demo.report() / "report.html").read_text(encoding="utf-8")
    for title in ("Relative confusion", "Learning dynamics", "scores are approximate"):
        assert title in page


def test_mlflow_records_the_run(demo):
    (run,) = demo.runs("params.`training.architecture.width` = '4'")
    verdicts = fs.load(demo.report()).verdicts
    assert run.info.status == "FINISHED" and run.data.params["seed"] == "0"
    assert [run.data.metrics[f"gap/C{n}"] for n in range(4)] == verdicts["gap"].tolist()
    assert {"fingerprint.images", "fingerprint.weights", "version.torch"} <= set(run.data.tags)
    for name, steps in (("training/validation_loss", 4), ("training/f1/original/C3", 10)):
        assert len(demo.mlflow.get_metric_history(run.info.run_id, name)) == steps
    children = demo.runs(children=True)
    assert {child.data.tags["mlflow.parentRunId"] for child in children} == {run.info.run_id}
    chosen = next(c for c in children if re.match("verdict.*chosen", c.info.run_name))
    assert float(chosen.data.params["far"]) == fs.load(demo.report()).about["thresholds"]["far"]
    assert children[0].info.run_id == chosen.info.run_id and len(children) <= 20
    assert run.data.params["audit.thresholds.far"] == chosen.data.params["far"]
    for rate in ("recall", "false_alarms"):
        assert run.data.metrics[f"thresholds/verdict/{rate}"] == chosen.data.metrics[rate]
    stored = {
        a.path for f in (None, "figures") for a in demo.mlflow.list_artifacts(run.info.run_id, f)
    }
    assert {"report.html", "masks.safetensors", "rates.csv", "figures/tuning.png"} <= stored


def test_the_library_gives_what_the_pipeline_gives(demo):
    stored = fs.load(demo.report())
    images = ImageSet.load(demo.root / "data/03_primary/demo/images.safetensors")
    again = fs.audit(demo.root / "data/06_models/demo", images, settings=stored.about["settings"])
    pd.testing.assert_frame_equal(again.verdicts, stored.verdicts)


def test_the_trained_model_is_an_mlflow_model(demo, monkeypatch):
    import mlflow

    monkeypatch.chdir(demo.root)
    uri, stored = f"runs:/{demo.runs()[-1].info.run_id}/model", fs.load_model("data/06_models/demo")
    assert fs.load_model(uri).fingerprint() == stored.fingerprint()
    assert not mlflow.is_tracking_uri_set()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", demo.mlflow.tracking_uri)
    mlflow.register_model(uri, "net")
    assert fs.load_model("models:/net/1").fingerprint() == stored.fingerprint()
    images = torch.randn(2, 3, 32, 32)
    served = mlflow.pyfunc.load_model("models:/net/1").predict(images.numpy())
    torch.testing.assert_close(torch.from_numpy(served), stored(images))
    with pytest.raises(fs.InputError, match="MLflow has no model"):
        fs.load_model("models:/net/2")


@pytest.mark.slow
def test_the_notebook_on_a_finished_study_runs(demo):
    shown, verdicts = run_notebook("finished_study", demo.root), fs.load(demo.report()).verdicts
    assert all(f"{name}" in shown for name in (*verdicts["class"], *verdicts["verdict"], "B13"))
    assert shown.count("image/png") >= 2 and "08_reporting/demo/report.html" in shown
    assert (
        f"{verdicts['severity'].max():.2f}"[:3] in shown and "'output_type': 'error'" not in shown
    )


@pytest.mark.slow
def test_an_audit_builds_what_it_lacks_and_only_that(project, monkeypatch):
    def trains(*arguments):
        fitted.clear()
        project.run(*arguments)
        return bool(fitted)

    def weights():
        return fs.load(project.report()).about["weights_fingerprint"]

    fitted, epoch = [], loop._Run._epoch
    monkeypatch.setattr(loop._Run, "_epoch", lambda *given: fitted.append(1) or epoch(*given))
    assert trains("shortcut_analysis")
    first = weights()
    assert not trains("shortcut_analysis", "audit.tops=0.2")
    assert list(fs.load(project.report()).masks["dfm"]) == [0.2] and weights() == first
    assert trains("shortcut_analysis", "synthesis.seed=1") and weights() != first
    assert not (project.report() / "tables" / "filtered_recall.csv").exists()
    project.run("reporting")  # back at the first settings, so all that is stored is stale
    assert weights() == first and len(fs.load(project.report()).masks["dfm"]) == 3
    assert (project.report() / "tables" / "filtered_recall.csv").exists()
    (project.root / "data/06_models/demo/classifier.safetensors").write_bytes(b"damaged")
    assert not trains("shortcut_analysis") and weights() == first


def test_each_early_pipeline_runs_by_name(project):
    project.run("data_synthesis")
    assert len(list(project.root.glob("data/01_raw/*/syn_b*.safetensors"))) == 8
    project.run(None, "", "--pipelines", "training,filtering")
    rates = pd.read_parquet(project.root / "data/07_model_output/demo/filtered_rates.parquet")
    assert len(rates) == 9 * 4 and not project.report().exists()


@pytest.mark.slow
def test_own_images_and_a_model_trained_here(project, tmp_path):
    names = ["<b>x", "naïve, (50%)", "007"]
    train = write_folders(tmp_path / "train", names, 12)
    test = write_folders(tmp_path / "my, photos ${x}", names, 6, seed=1)
    project.run("training", f"train_images={train},study=007")
    audit = f"images={test},model=data/06_models/007"
    assert TRAINED not in project.run("shortcut_analysis", audit)
    (folder,) = project.report("").glob("[!.]*")
    assert folder.name.startswith("my_photos_x_-007-")
    assert fs.load(folder).verdicts["class"].tolist() == sorted(names)
    assert "gap/naïve_ _50__" in project.runs()[0].data.metrics
    (test / "007" / "0.png").unlink()
    project.run("reporting", audit)
    assert fs.load(folder).about["images"] == 17


def test_plants_are_written_as_image_folders(project, tmp_path):
    source = write_folders(tmp_path / "images", "ab", 3)
    project.run("data_synthesis", f"images={source},study=p,planting.plants=[{{class_name: b}}]")
    plain = fs.Preprocessing(size=(16, 16), mean=(0,) * 3, std=(1,) * 3)
    before, after = (
        open_images(folder).prepared(plain).pixels()
        for folder in (source, project.root / "data/03_primary/p/planted_test")
    )
    assert (before != after).flatten(1).any(1).tolist() == [False] * 3 + [True] * 3


def test_failed_and_interrupted_runs_are_marked(project, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    tiny = ("--pipeline", "training", "--params", "synthesis.train_per_class=20")
    failed = project.invoke(*tiny, "--params", "training.learning_rate=1e30")
    assert failed.exit_code == 1 and "Lower training.learning_rate" in failed.output
    monkeypatch.setattr(loop._Run, "fit", interrupt)
    assert project.invoke(*tiny).exit_code == 130
    assert [run.info.status for run in project.runs()] == ["KILLED", "FAILED"]


def test_every_dataset_is_stored_with_a_layer_and_a_preview_of_its_content(demo):
    datasets = demo.stored_datasets()
    datasets = {name: each for name, each in datasets.items() if name != "chosen_images"}
    for name, dataset in datasets.items():
        assert dataset.exists() and dataset.metadata["kedro-viz"]["layer"], name
        kind, preview = inspect.signature(dataset.preview).return_annotation, dataset.preview()
        kind = getattr(kind, "__name__", kind)
        if kind == "ImagePreview":
            picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(preview))))
            assert min(picture.shape[:2]) >= 96 and picture.std() > 5, name
        elif kind == "TablePreview":
            assert {len(row) for row in preview["data"]} <= {len(preview["columns"])}, name
            assert preview["data"], name
    pictures = ("adcs", "dfms", "images", "audited_images", "report")
    assert all(isinstance(datasets[name].preview(), str) for name in pictures)
    shown = datasets["audit_result"].preview()["data"]
    stored = fs.load(demo.report()).verdicts
    assert sorted(row[:2] for row in shown) == stored[["class", "verdict"]].to_numpy().tolist()
