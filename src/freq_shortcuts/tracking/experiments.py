"""The MLflow experiment that a run belongs to."""

import os
from typing import TYPE_CHECKING

from freq_shortcuts.tracking.databases import EXPERIMENT, MOVED_SUFFIX
from freq_shortcuts.utils.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

_KIND = {"mlflow.experimentKind": "custom_model_development"}  # MLflow then opens it on its runs
_NO_SUCH_ID = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")  # MLflow's error codes


def experiment_id(client: "MlflowClient", artifacts: str | None) -> str:
    """Return the id of the experiment that MLflow's own variables name, or else of ours.

    One that has to be created keeps its files at `artifacts`.
    """
    if name := os.environ.get("MLFLOW_EXPERIMENT_NAME"):
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            return client.create_experiment(name, artifacts, _KIND)
        return _active_id(experiment, "MLFLOW_EXPERIMENT_NAME")
    if number := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        return _active_id(_by_id(client, number), "MLFLOW_EXPERIMENT_ID")
    return _our_id(client, artifacts)


def _by_id(client: "MlflowClient", number: str) -> "Experiment":
    """Return the experiment with the id `number`, which the user has set and which must exist."""
    from mlflow import MlflowException

    try:
        return client.get_experiment(number)
    except MlflowException as error:
        if error.error_code not in _NO_SUCH_ID:
            raise
    raise InputError(f"MLflow has no experiment {number}. Check MLFLOW_EXPERIMENT_ID.")


def _active_id(experiment: "Experiment", variable: str) -> str:
    """Return the id of a user's experiment, which we neither restore nor rename."""
    if experiment.lifecycle_stage == "deleted":
        raise InputError(
            f"MLflow's experiment '{experiment.name}' is deleted. Restore it, or set another "
            f"{variable}."
        )
    return experiment.experiment_id


def _our_id(client: "MlflowClient", artifacts: str | None) -> str:
    """Return the id of our experiment with its files at `artifacts`, restored or new if need be."""
    if experiment := client.get_experiment_by_name(EXPERIMENT):
        number = experiment.experiment_id
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(number)
        if artifacts in (None, experiment.artifact_location):
            return number
        # The files go to another folder now, and an experiment's folder can't be changed.
        client.rename_experiment(number, f"{EXPERIMENT}{MOVED_SUFFIX} {number}")
    return client.create_experiment(EXPERIMENT, artifacts, _KIND)
