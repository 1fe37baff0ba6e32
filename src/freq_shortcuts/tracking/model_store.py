"""Classifiers as MLflow models. Nothing is pickled."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.loading.options import ModelOptions
from freq_shortcuts.models.loading.specs import OWN_FILE, load_classifier, own_weights
from freq_shortcuts.tracking.runs import TrackedRun, quiet_mlflow
from freq_shortcuts.utils.storage import write_tensors


def log_model(run: TrackedRun, classifier: Classifier, name: str) -> None:
    """Record the classifier as the MLflow model `runs:/<run>/<name>`.

    Of a user's architecture only the weights can be kept, as a file in the run's folder `name`.
    """
    if classifier.storable:
        _log_whole_model(run, classifier, name)
    else:
        _log_weights(run, classifier, name)


def _log_weights(run: TrackedRun, classifier: Classifier, name: str) -> None:
    """Store the classifier's weights in the folder `name` of the run's artifacts."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "weights.safetensors"
        write_tensors(path, "weights", own_weights(classifier), classifier.adaptation)
        run.log_file(path, name)


def _log_whole_model(run: TrackedRun, classifier: Classifier, name: str) -> None:
    """Record the classifier as an output of the run, which `mlflow.pyfunc` can load."""
    from mlflow import pyfunc
    from mlflow.entities import LoggedModelOutput
    from mlflow.models import Model

    client = run.client
    logged = client.create_logged_model(run.experiment_id(), name, run.id)
    description = Model(run_id=run.id, model_id=logged.model_id)
    pyfunc.add_to_model(description, loader_module=__name__, data=OWN_FILE)
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(Path(folder) / OWN_FILE)
        description.save(Path(folder) / "MLmodel")
        client.log_model_artifacts(logged.model_id, folder)
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, step=0)])


class _Predictor:
    """This gives a classifier the interface that `mlflow.pyfunc` calls."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    @torch.no_grad()
    def predict(self, model_input: np.ndarray, params: object = None) -> np.ndarray:
        """Return the logits for normalised images `[N, C, H, W]`."""
        return self.classifier(torch.as_tensor(model_input, dtype=torch.float32)).numpy()


def _load_pyfunc(path: str) -> _Predictor:
    """Return the model in the file `path`. `mlflow.pyfunc.load_model` calls this by its name."""
    return _Predictor(Classifier.load(Path(path)))


@quiet_mlflow()
def stored_model(uri: str, options: ModelOptions | None, workspace: Path | None) -> Classifier:
    """Return a model from the MLflow store of the `workspace`, or else of the working folder."""
    from freq_shortcuts.tracking.downloads import download_model

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        model_path = download_model(uri, workspace, Path(folder))
        return replace(load_classifier(model_path, options), name=uri)
