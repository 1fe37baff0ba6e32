"""What a researcher uses around an audit: figures, notebooks, MLflow and the benchmarks."""

import importlib
import pkgutil
from dataclasses import replace

import mlflow
import numpy as np
import pytest
import torch

import benchmarks
import freq_shortcuts as fs
from tests.known import detector_task, write_detector_folders


def pictures(figure):
    return [np.asarray(axes.images[0].get_array()) for axes in figure.axes if axes.images]


def test_the_papers_figures_show_each_results_own_maps(known_result):
    np.testing.assert_array_equal(pictures(fs.plot.adcs(known_result)), known_result.adcs)
    both = fs.plot.dfms({"a": known_result, "b": known_result}, top=0.1)
    np.testing.assert_array_equal(pictures(both), known_result.masks["dfm"][0.1].repeat(2, 1, 1))
    assert len(pictures(fs.plot.filtered(known_result, classes=["=1+1"]))) == 2
    with pytest.raises(fs.InputError, match="Choose classes that every result has"):
        fs.plot.adcs(known_result, ["dog"])


def test_the_papers_measures_take_what_an_audit_takes(tmp_path):
    folder, steps = write_detector_folders(tmp_path), {"size": 16, "mean": 0.5, "std": 0.25}
    images = fs.open_images(folder).prepared(fs.Preprocessing(size=16, mean=(0.5,), std=(0.25,)))
    inputs = images.inputs(), images.labels
    assert torch.equal(fs.adcs(folder, preprocessing=steps | {"channels": 1}), fs.adcs(*inputs))
    named = fs.frequency_scores("tests.known:Detector", folder, method="exact", preprocessing=steps)
    given = fs.frequency_scores(detector_task()[0], *inputs, "exact")
    torch.testing.assert_close(named.values, given.values, atol=1e-4, rtol=1e-3)


def test_a_result_shows_its_headline_in_a_notebook(known_result):
    shown = known_result._repr_markdown_()
    assert shown.startswith("### Don't ship") and "| `<b>x</b>` | shortcut | pattern |" in shown


def test_a_training_loop_can_log_an_audit_by_epoch(
    known_result, tmp_path, monkeypatch, empty_store
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.db").write_bytes(empty_store.read_bytes())
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mine.db'}")
    with pytest.raises(fs.InputError, match="no active run"):
        known_result.log_to_mlflow()
    with mlflow.start_run() as run:
        for epoch in (1, 2):
            known_result.log_to_mlflow(step=epoch)
        assert mlflow.active_run().info.run_id == run.info.run_id
    history = mlflow.MlflowClient().get_metric_history(
        run.info.run_id, "shortcuts/classes/shortcut"
    )
    assert [(metric.step, metric.value) for metric in history] == [(1, 1), (2, 1)]
    assert mlflow.get_run(run.info.run_id).data.tags["shortcuts/cause/_b_x__b_"] == "pattern"
    cleared = known_result.verdicts.assign(verdict="none", cause="")
    with mlflow.start_run(run.info.run_id):
        replace(known_result, verdicts=cleared).log_to_mlflow(step=3)
    assert not [key for key in mlflow.get_run(run.info.run_id).data.tags if "cause/" in key]


def test_every_benchmark_can_be_imported():
    names = [module.name for module in pkgutil.walk_packages(benchmarks.__path__, "benchmarks.")]
    assert len(names) > 20 and all(importlib.import_module(name).__doc__ for name in names)
