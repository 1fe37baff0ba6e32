"""A copy of the project in a temporary folder, run in this process."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

from click.testing import CliRunner

ROOT = Path(__file__).parent.parent
TINY = (
    "synthesis.train_per_class=60,synthesis.test_per_class=20,training.epochs=4,"
    "training.batch_size=16,training.architecture.width=4,training.dynamics.iterations=12,"
    "audit.method=gradient,audit.tuning.trials=10,audit.stop_near_chance=false,audit.illustrated=1"
)


class Project:
    def __init__(self, root):
        self.root = root
        shutil.copytree(ROOT / "conf", root / "conf", ignore=shutil.ignore_patterns("local"))
        (root / "conf" / "local").mkdir()
        (root / "src").mkdir()  # Kedro asks for it, and imports the installed package
        shutil.copy(ROOT / "pyproject.toml", root)

    def invoke(self, *arguments):
        from kedro.framework.startup import bootstrap_project

        from freq_shortcuts.cli import run

        handler = signal.getsignal(signal.SIGTERM)
        try:
            with contextlib.chdir(self.root):
                bootstrap_project(ROOT)
                return CliRunner().invoke(run, arguments, catch_exceptions=False)
        finally:
            signal.signal(signal.SIGTERM, handler)

    def run(self, pipeline=None, params="", *flags):
        """What a run at a tiny scale prints. It must succeed."""
        chosen = ["--pipeline", pipeline] if pipeline else []
        result = self.invoke(*chosen, "--params", TINY, "--params", params, *flags)
        assert result.exit_code == 0, result.output
        return result.output

    def stored_datasets(self):
        from kedro.framework.project import pipelines
        from kedro.framework.session import KedroSession

        from freq_shortcuts.project.typed_params import parse_params

        session = KedroSession.create(self.root, runtime_params=parse_params([TINY]))
        catalog = session.load_context().catalog
        return {name: catalog.get(name) for name in pipelines["__default__"].all_outputs()}

    def report(self, study="demo"):
        return self.root / "data" / "08_reporting" / study

    @property
    def mlflow(self):
        from mlflow import MlflowClient

        return MlflowClient(f"sqlite:///{self.root / 'mlflow.db'}")

    def runs(self, query="", children=False):
        """The newest first. The `children` are Optuna's trials."""
        experiment = self.mlflow.get_experiment_by_name("freq_shortcuts").experiment_id
        found = self.mlflow.search_runs([experiment], query)
        return [run for run in found if ("mlflow.parentRunId" in run.data.tags) == children]


def run_notebook(name, folder):
    """All that the notebook shows, when it is run in `folder`."""
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    nbclient.NotebookClient(notebook, timeout=300).execute(cwd=folder, env=environment)
    return str([cell.get("outputs") for cell in notebook.cells])
