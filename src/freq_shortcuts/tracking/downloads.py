"""Fetching a model from an MLflow store, which stays as it is."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import mlflow

from freq_shortcuts.tracking import databases
from freq_shortcuts.tracking.databases import Schema, sqlite_file, sqlite_uri, without_credentials
from freq_shortcuts.tracking.errors import first_line
from freq_shortcuts.tracking.servers import check_server, is_server
from freq_shortcuts.tracking.stores import databases_in
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.process_state import environment


def download_model(uri: str, workspace: Path | None, folder: Path) -> str:
    """Return the path, within the scratch `folder`, of a `runs:/` or `models:/` model's files."""
    faults = []
    for store in _stores_to_search(uri, workspace):
        try:
            with _reading_from(store, uri, folder):
                return mlflow.artifacts.download_artifacts(uri, dst_path=str(folder / "model"))
        except (mlflow.MlflowException, OSError) as error:
            faults.append(f"{without_credentials(store)} ({first_line(error)})")
    raise InputError(
        f"MLflow has no model {uri} in the store {', nor in '.join(faults)}. Check the URI, and "
        "that it is in that store."
    )


def _stores_to_search(uri: str, workspace: Path | None) -> list[str]:
    """Return the tracking URI that the user has set, or else those of the databases at hand."""
    if mlflow.is_tracking_uri_set():
        return [mlflow.get_tracking_uri()]
    folders = [workspace, Path.cwd()] if workspace else [Path.cwd()]
    stores = [sqlite_uri(path.resolve()) for folder in folders for path in databases_in(folder)]
    if not stores:
        raise InputError(
            f"There is no mlflow.db here to find {uri} in. Run this where there is one, or set "
            "MLFLOW_TRACKING_URI."
        )
    return list(dict.fromkeys(stores))


@contextmanager
def _reading_from(store: str, uri: str, folder: Path) -> Iterator[None]:
    """Point MLflow's global URIs, by which it looks a model up, at what it can safely open.

    Args:
        store: the tracking URI to read from.
        uri: the model's URI. One that starts with `models:/` needs the registry too.
        folder: a scratch folder, for the copy of an older database.
    """
    with ExitStack() as restore:
        tracking = _readable_uri(store, folder)
        if not mlflow.is_tracking_uri_set() or tracking != store:
            restore.enter_context(
                _global_uri(mlflow.set_tracking_uri, "MLFLOW_TRACKING_URI", tracking)
            )
        registry = mlflow.get_registry_uri()  # it follows the tracking URI, unless it is set
        if uri.startswith("models:/") and registry != tracking:
            copy = _readable_uri(registry, folder)
            if copy != registry:
                restore.enter_context(
                    _global_uri(mlflow.set_registry_uri, "MLFLOW_REGISTRY_URI", copy)
                )
        yield


def _readable_uri(store: str, folder: Path) -> str:
    """Return a URI at which MLflow can read the store. An older file is copied into `folder`."""
    if is_server(store):
        check_server(store)
    if not databases.is_database(store):
        return store
    schema = databases.schema_of(store)
    if schema is Schema.CURRENT:
        return store
    if schema is Schema.EMPTY:
        raise mlflow.MlflowException("it is empty")
    file = sqlite_file(store)
    if file and schema is Schema.OLDER:
        return databases.migrated_copy(file, Path(tempfile.mkdtemp(dir=folder)))
    raise InputError(
        f"Another version of MLflow made {without_credentials(store)}, and this one can't read it "
        "as it is. Fetch the model with that version's `mlflow artifacts download`, and give its "
        "folder as the model."
    )


@contextmanager
def _global_uri(setter: Callable[[Any], None], variable: str, uri: str) -> Iterator[None]:
    """Set one of MLflow's global URIs within the block, by its `setter`.

    MLflow mirrors each in a `variable` of the environment, which brings back the caller's own.
    """
    with environment(**{variable: os.environ.get(variable)}):
        setter(uri)
        try:
            yield
        finally:
            setter(None)
