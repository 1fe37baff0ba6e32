"""Which MLflow store a run is recorded in, so that no store of the user's own comes to harm."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from freq_shortcuts.tracking import databases
from freq_shortcuts.tracking.databases import Schema, sqlite_file, sqlite_uri, without_credentials
from freq_shortcuts.tracking.servers import check_server, is_server
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.paths import DATA_FOLDER
from freq_shortcuts.utils.progress import say

# MLflow's own defaults, which a plain `mlflow ui` looks for in the working folder.
DATABASE = "mlflow.db"
ARTIFACTS = "mlruns"
_UI_ADDRESS = "http://127.0.0.1:5000"  # where a plain `mlflow ui` listens


@dataclass(frozen=True)
class Store:
    """A store has a tracking URI that MLflow can open without a migration.

    `artifacts` is the URI of the folder for our experiment's files. None leaves it to the store.
    """

    uri: str
    artifacts: str | None = None

    def how_to_view(self, experiment_id: str, run_id: str) -> str:
        """Return a sentence with the link to a run, and any command that has to serve it."""
        shown = without_credentials(self.uri)
        if self.uri.startswith("databricks"):
            return f"To see the run, open the experiment {experiment_id} in {shown}."
        # Without the query, a new browser surrounds the run with the menus for generative AI.
        page = f"#/experiments/{experiment_id}/runs/{run_id}?workflowType=machine_learning"
        if is_server(self.uri):
            return f"To see the run, open {shown.rstrip('/')}/{page}"
        return f"To see the run, start `{self._ui_command()}` and open {_UI_ADDRESS}/{page}"

    def _ui_command(self) -> str:
        """Return the exact command that serves the store from the working folder."""
        shown = without_credentials(self.uri)
        command = ["mlflow", "ui"]
        if file := sqlite_file(self.uri):
            shown = sqlite_uri(file.resolve())
        here = Path.cwd().resolve()
        is_default = shown == sqlite_uri(here / DATABASE) and not _is_file_store(here / ARTIFACTS)
        if not is_default:
            command += ["--backend-store-uri", shown]
        return subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)


def databases_in(workspace: Path) -> list[Path]:
    """Return the database files of a workspace that exist, the one that we record in first."""
    places = (workspace / DATA_FOLDER / DATABASE, workspace / DATABASE)
    return [path for path in places if path.is_file()]


def store_for(workspace: Path) -> Store:
    """Return the store that MLFLOW_TRACKING_URI names, or else the workspace's, ready for use."""
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):
        return _chosen_store(uri, workspace)
    return _workspace_store(workspace)


def _chosen_store(uri: str, workspace: Path) -> Store:
    """Return the store at the user's `uri`. Refuse a server or a database that we can't use."""
    if is_server(uri):
        check_server(uri)
    if not databases.is_database(uri):
        return Store(uri)
    if not _make_ready(uri):
        raise InputError(
            f"MLFLOW_TRACKING_URI names {without_credentials(uri)}, which another version of "
            "MLflow made. Opening it could migrate it, and that version could then no longer read "
            "it. Unset MLFLOW_TRACKING_URI, or serve the database with that version's "
            "`mlflow server` and give the server's address."
        )
    if _is_file_store(Path(ARTIFACTS)):  # which is where MLflow would put the files
        return Store(uri, (workspace / DATA_FOLDER / ARTIFACTS).as_uri())
    return Store(uri)


def _workspace_store(workspace: Path) -> Store:
    """Return the store at MLflow's usual places, or in our hidden folder where those are taken."""
    hidden = workspace / DATA_FOLDER
    if not (hidden / DATABASE).exists():
        uri = sqlite_uri(workspace / DATABASE)
        if _make_ready(uri):
            home = hidden if _is_file_store(workspace / ARTIFACTS) else workspace
            return Store(uri, (home / ARTIFACTS).as_uri())
        say(
            f"{workspace / DATABASE} wasn't made by this version of MLflow, so it is left as it "
            f"is. The runs are recorded in {hidden / DATABASE}."
        )
    uri = sqlite_uri(hidden / DATABASE)
    if not _make_ready(uri):
        raise InputError(
            f"{hidden / DATABASE} was last used by another version of MLflow. Install that "
            "version, or move the file away."
        )
    return Store(uri, (hidden / ARTIFACTS).as_uri())


def _make_ready(uri: str) -> bool:
    """Create a new database or migrate one of ours. Return whether MLflow may now open it."""
    schema = databases.schema_of(uri)
    if schema is Schema.OLDER and databases.is_only_ours(uri):
        databases.migrate(uri)
        return True
    file = sqlite_file(uri)
    if file and schema is Schema.EMPTY:
        databases.create_marked(file)
    return schema in (Schema.EMPTY, Schema.CURRENT)


def _is_file_store(folder: Path) -> bool:
    """Return whether an older MLflow keeps its experiments there, each with a meta.yaml."""
    return any(folder.glob("*/meta.yaml"))
