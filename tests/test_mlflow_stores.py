"""Runs are recorded, and models read, with no harm to a store of the user's own."""

import shlex
import shutil
import socket
import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import mlflow
import pytest
import sqlalchemy
from alembic import command as alembic
from mlflow.store.db.utils import _get_alembic_config
from mlflow.store.tracking.dbmodels.initial_models import Base

import freq_shortcuts as fs
from freq_shortcuts.models.loading.specs import OWN_FILE
from freq_shortcuts.project.failures import user_message
from freq_shortcuts.tracking import databases
from freq_shortcuts.tracking.databases import Schema, sqlite_uri
from freq_shortcuts.tracking.runs import tracked_run
from freq_shortcuts.tracking.stores import Store
from tests.project import ROOT

MODEL = ROOT / "tests/released/format_1/resnet9.safetensors"
RUN = "a" * 32


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def older_store(tmp_path_factory, empty_store):
    """It is one revision behind, since each further one would take time to migrate."""
    path = Path(shutil.copy(empty_store, tmp_path_factory.mktemp("older")))
    engine = sqlalchemy.create_engine(sqlite_uri(path), poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        config = _get_alembic_config(sqlite_uri(path))
        config.attributes["connection"] = connection
        alembic.downgrade(config, "-1")
    assert databases.schema_of(sqlite_uri(path)) is Schema.OLDER
    return path


def execute(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement, values)


def with_a_run(source, experiment, tag):
    """Return a copy of a store in the working folder, with one run that has this `tag`."""
    path = Path(shutil.copy(source, "mlflow.db")).resolve()
    artifacts = path.with_name("mlruns")
    execute(
        path,
        "INSERT INTO experiments (experiment_id, name, artifact_location, lifecycle_stage) "
        "VALUES (7, ?, ?, 'active')",
        experiment,
        artifacts.as_uri(),
    )
    execute(
        path,
        "INSERT INTO runs (run_uuid, experiment_id, artifact_uri, lifecycle_stage, status, "
        "source_type, start_time, user_id) VALUES (?, 7, ?, 'active', 'FINISHED', 'LOCAL', 1, '')",
        RUN,
        (artifacts / RUN).as_uri(),
    )
    execute(path, "INSERT INTO tags (key, value, run_uuid) VALUES (?, 'x', ?)", tag, RUN)
    return path


def record_a_run():
    root = Path.cwd()
    with tracked_run(root, "s", root / "lock", {"pipeline": "p"}, "") as run:
        run.client.log_text(run.id, "text", "note.txt")
    return run


def told_command(capsys):
    told = capsys.readouterr().err.rpartition("To see the run, start `")[2]
    return shlex.split(told.partition("` and open ")[0])


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def test_a_plain_mlflow_ui_shows_the_runs_of_a_usual_workspace(empty_store, workspace, capsys):
    shutil.copy(empty_store, workspace)
    run = record_a_run()
    assert told_command(capsys) == ["mlflow", "ui"]
    assert mlflow.MlflowClient().get_run(run.id).info.status == "FINISHED"
    assert (workspace / "mlruns" / run.id / "artifacts/note.txt").is_file()


def test_the_link_leads_to_the_run_itself_and_holds_no_password(empty_store, workspace, capsys):
    shutil.copy(empty_store, workspace)
    run = record_a_run()
    page = f"/#/experiments/{run.experiment_id()}/runs/{run.id}?workflowType=machine_learning"
    assert capsys.readouterr().err.split()[-1] == f"http://127.0.0.1:5000{page}"
    told = Store("http://me:secret@127.0.0.1:1/mlflow/").how_to_view(run.experiment_id(), run.id)
    assert told == f"To see the run, open http://127.0.0.1:1/mlflow{page}"


def test_an_older_database_stays_as_it_is_and_the_told_command_shows_our_runs(
    older_store, empty_store, workspace, capsys, monkeypatch
):
    def create_quickly(path):
        path.parent.mkdir()
        shutil.copy(empty_store, path)

    monkeypatch.setattr(databases, "create_marked", create_quickly)
    path = with_a_run(older_store, "training", "mlflow.user")
    before = path.read_bytes()
    run = record_a_run()
    *command, uri = told_command(capsys)
    assert command == ["mlflow", "ui", "--backend-store-uri"]
    assert mlflow.MlflowClient(uri).get_run(run.id).info.status == "FINISHED"
    assert record_a_run().client.tracking_uri == uri
    assert path.read_bytes() == before
    assert {entry.name for entry in workspace.iterdir()} == {"mlflow.db", ".freq_shortcuts"}


@pytest.mark.parametrize(
    ("experiment", "tag", "change"),
    [
        ("training", "mlflow.user", None),
        ("freq_shortcuts", "mlflow.user", None),
        ("freq_shortcuts", "lock", "INSERT INTO experiments (name) VALUES ('training')"),
        ("freq_shortcuts", "lock", "UPDATE alembic_version SET version_num = 'a later one'"),
        ("freq_shortcuts", "lock", "DROP TABLE alembic_version"),
    ],
)
def test_a_chosen_database_that_is_not_ours_to_migrate_is_refused(
    older_store, monkeypatch, experiment, tag, change
):
    path = with_a_run(older_store, experiment, tag)
    if change:
        execute(path, change)
    before = path.read_bytes()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(path))
    with pytest.raises(fs.InputError, match="Unset MLFLOW_TRACKING_URI"):
        record_a_run()
    assert path.read_bytes() == before


def test_a_store_that_an_earlier_release_made_is_migrated_and_used(older_store, capsys):
    with_a_run(older_store, "freq_shortcuts", "lock")
    run = record_a_run()
    assert {each.info.run_id for each in run.client.search_runs(["7"])} == {RUN, run.id}
    assert told_command(capsys) == ["mlflow", "ui"]


def test_a_store_whose_creation_was_interrupted_is_still_ours(workspace):
    databases.create_marked(workspace / "mlflow.db")
    uri = sqlite_uri(workspace / "mlflow.db")
    Base.metadata.create_all(sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool))
    assert databases.schema_of(uri) is Schema.OLDER
    assert databases.is_only_ours(uri)


@pytest.mark.parametrize("chosen", [False, True])
def test_a_model_is_read_from_an_older_database_that_stays_as_it_is(
    older_store, monkeypatch, chosen
):
    path = with_a_run(older_store, "training", "mlflow.user")
    Path("mlruns", RUN).mkdir(parents=True)
    shutil.copy(MODEL, Path("mlruns", RUN, "model.safetensors"))
    if chosen:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(path))
    before = contents(".")
    found = fs.load_model(f"runs:/{RUN}/model.safetensors")
    assert found.fingerprint() == fs.load_model(MODEL).fingerprint()
    assert contents(".") == before
    assert mlflow.is_tracking_uri_set() == chosen
    assert mlflow.get_tracking_uri() == sqlite_uri(path)


def test_an_older_registry_stays_as_it_is(older_store, empty_store, monkeypatch):
    shutil.copy(empty_store, "mlflow.db")
    registry = Path(shutil.copy(older_store, "registry.db")).resolve()
    execute(registry, "INSERT INTO registered_models (name) VALUES ('net')")
    Path("net").mkdir()
    shutil.copy(MODEL, Path("net", OWN_FILE))
    execute(
        registry,
        "INSERT INTO model_versions (name, version, source, current_stage, status) "
        "VALUES ('net', 1, ?, 'None', 'READY')",
        Path("net").resolve().as_uri(),
    )
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", sqlite_uri(registry))
    before = registry.read_bytes()
    assert fs.load_model("models:/net/1").fingerprint() == fs.load_model(MODEL).fingerprint()
    assert registry.read_bytes() == before
    assert mlflow.get_registry_uri() == sqlite_uri(registry)


@pytest.mark.parametrize("chosen", [False, True])
def test_nothing_is_written_into_an_older_mlruns(empty_store, monkeypatch, capsys, chosen):
    path = with_a_run(empty_store, "freq_shortcuts", "lock")  # an earlier release wrote there
    Path("mlruns/0").mkdir(parents=True)
    Path("mlruns/0/meta.yaml").write_text("name: Default")
    if chosen:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///" + str(path))
    before = contents("mlruns")
    run = record_a_run()
    assert contents("mlruns") == before
    assert told_command(capsys) == ["mlflow", "ui", "--backend-store-uri", sqlite_uri(path)]
    assert [file.path for file in run.client.list_artifacts(run.id)] == ["note.txt"]


def test_an_experiment_beyond_the_first_page_is_found(empty_store, monkeypatch):
    path = with_a_run(empty_store, "the oldest", "mlflow.user")
    execute(
        path,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1001) "
        "INSERT INTO experiments (name, lifecycle_stage, creation_time) "
        "SELECT 'later ' || i, 'active', i FROM n",
    )
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "7")
    run = record_a_run()
    assert "7" not in [each.experiment_id for each in run.client.search_experiments()]
    assert run.client.get_run(run.id).info.experiment_id == "7"
    for unknown in ("5000", "seven"):
        monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", unknown)
        with pytest.raises(fs.InputError, match=f"no experiment {unknown}"):
            record_a_run()


@contextmanager
def server_that_answers(status):
    """Give a port on loopback. With no `status`, it is ours but nothing listens on it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_error(status)

        do_GET = do_POST

    if status is None:
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            yield closed.getsockname()[1]
        return
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@pytest.mark.parametrize("use", [record_a_run, lambda: fs.load_model(f"runs:/{RUN}/model")])
@pytest.mark.parametrize(
    ("status", "advice"), [(None, "Start it"), (503, "Start it"), (401, "MLFLOW_TRACKING_TOKEN")]
)
def test_a_server_that_fails_is_named_with_few_waits(monkeypatch, use, status, advice):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    with server_that_answers(status) as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{port}")
        with pytest.raises(fs.InputError, match=f"http://127.0.0.1:{port} .*{advice}") as refusal:
            use()
    assert "secret" not in str(refusal.value)
    assert sum(waits) < 5


def test_a_server_that_is_lost_during_a_run_gets_advice_and_no_stack_trace(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with server_that_answers(None) as port, pytest.raises(mlflow.MlflowException) as failure:
        mlflow.MlflowClient(f"http://127.0.0.1:{port}").set_tag(RUN, "key", "value")
    assert "Start it again" in user_message(failure.value)
