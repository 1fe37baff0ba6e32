import gc
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from matplotlib.figure import Figure

import freq_shortcuts as fs
from freq_shortcuts.utils import progress
from freq_shortcuts.utils.memory import keep_freed_memory
from tests.known import detector_task
from tests.project import Project

# To import these for doctests would put the simulated GPU into every test's process.
collect_ignore = ["simulated_gpu.py", "on_simulated_gpu.py"]
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or else its import asks the network for news
os.environ["DO_NOT_TRACK"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)
torch.set_num_threads(1)  # the models are tiny, and threads that wait for a core are very slow
keep_freed_memory()
progress._SECONDS_BETWEEN_LINES = math.inf  # so that a slow machine prints what a fast one does
gc.set_threshold(50_000)  # figures make many objects, and each collection walks all the imports
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("FREQ_SHORTCUTS_DATA")
    if not folder:
        pytest.skip("FREQ_SHORTCUTS_DATA is unset, so there are no real images")
    return Path(folder)


@pytest.fixture(scope="session")
def default_reference():
    """Downloads the default reference model, in a process that may use the network."""
    online = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"}
    code = "from freq_shortcuts.models.reference import load_reference; load_reference()"
    if subprocess.run([sys.executable, "-c", code], env=online, capture_output=True).returncode:
        pytest.skip("The reference model can't be downloaded")


@pytest.fixture(scope="session")
def known_result():
    """The audit of a model whose first class is two frequencies and nothing else."""
    return fs.audit(*detector_task(), class_names=["<b>x</b>", "=1+1", "naïve, (50%) $a_$"])


@pytest.fixture
def no_figures(monkeypatch):
    """Figures for files are built but not rendered, which would take most of a tiny run."""
    render = Figure.savefig

    def save(figure, target, **options):
        if isinstance(target, str | Path):
            return Path(target).write_bytes(b"figure")
        return render(figure, target, **options)

    monkeypatch.setattr(Figure, "savefig", save)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """MLflow takes seconds to make its tables."""
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def project(tmp_path, empty_store, monkeypatch):
    """These tests are of the pipelines, so no time goes to fitting named edits."""
    monkeypatch.setattr("freq_shortcuts.auditing.differences._WORTH_A_NAME", math.inf)
    made = Project(tmp_path / "project")
    shutil.copy(empty_store, made.root)
    return made
