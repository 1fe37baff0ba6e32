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
    """As the model `runs:/<run>/<name>`. Of a user's architecture, only the weights can be kept."""
    from mlflow import pyfunc
    from mlflow.entities import LoggedModelOutput
    from mlflow.models import Model

    if not classifier.storable:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "weights.safetensors"
            write_tensors(path, "weights", own_weights(classifier))
            return run.log_file(path, name)
    client = run.client
    logged = client.create_logged_model(client.get_run(run.id).info.experiment_id, name, run.id)
    description = Model(run_id=run.id, model_id=logged.model_id)
    pyfunc.add_to_model(description, loader_module=__name__, data=OWN_FILE)
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(Path(folder) / OWN_FILE)
        description.save(Path(folder) / "MLmodel")
        client.log_model_artifacts(logged.model_id, folder)
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, step=0)])


class _Predictor:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    @torch.no_grad()
    def predict(self, model_input: np.ndarray, params: object = None) -> np.ndarray:
        """Logits for normalised images `[N, C, H, W]`."""
        return self.classifier(torch.as_tensor(model_input, dtype=torch.float32)).numpy()


def _load_pyfunc(path: str) -> _Predictor:
    """`mlflow.pyfunc.load_model` calls this by its name."""
    return _Predictor(Classifier.load(Path(path)))


@quiet_mlflow()
def stored_model(uri: str, options: ModelOptions | None, workspace: Path | None) -> Classifier:
    """Return a model from the MLflow store of the `workspace`, or else of the working folder."""
    from freq_shortcuts.tracking.downloads import download_model

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        found = download_model(uri, workspace, Path(folder))
        return replace(load_classifier(found, options), name=uri)
