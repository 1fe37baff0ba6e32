"""From a model's name or path to a classifier, for the library and for the catalog alike."""

import os
from pathlib import Path

from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.loading.options import ModelOptions
from freq_shortcuts.models.loading.specs import load_classifier
from freq_shortcuts.models.loading.tasks import Task

_MLFLOW_SCHEMES = ("runs:/", "models:/")


def open_model(
    spec: str | os.PathLike[str],
    options: ModelOptions | None = None,
    task: Task | None = None,
    workspace: Path | None = None,
) -> Classifier:
    """Return the model that `spec` names.

    Args:
        spec: as in docs/inputs.md, such as `timm:NAME` or a file.
        options: such as its weights and its preprocessing.
        task: the images, for a probe or a zero-shot model, which are made for them.
        workspace: whose MLflow store has a model `runs:/…`. By default, the working folder's.
    """
    name = os.fspath(spec)
    if not name.startswith(_MLFLOW_SCHEMES):
        return load_classifier(spec, options, task)
    from freq_shortcuts.tracking.model_store import stored_model

    return stored_model(name, options, workspace)
