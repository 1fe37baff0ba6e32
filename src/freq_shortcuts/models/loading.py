"""From what the user types to a classifier."""

import os
from pathlib import Path

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.models.classifier import Classifier


def load_classifier(spec: str | os.PathLike[str]) -> Classifier:
    """`timm:NAME`, or the path of a model trained here (its file, or the folder that holds it)."""
    text = os.fspath(spec)
    if text.startswith("timm:"):
        from freq_shortcuts.models import timm_models

        module = timm_models.timm_module(text.removeprefix("timm:"), pretrained=True).eval()
        preprocessing = timm_models.timm_preprocessing(module)
        names = timm_models.timm_output_names(module)
        return Classifier(module, preprocessing, text, names, from_library=True)
    path = Path(text).expanduser()
    path = path / "classifier.safetensors" if path.is_dir() else path
    if not path.is_file():
        raise InputError(
            f"The model '{text}' is unknown. Give timm:NAME, such as timm:resnet18.a1_in1k, or "
            "the path of a model trained here, such as data/06_models/demo/classifier.safetensors."
        )
    try:
        return Classifier.load(path)
    except InputError as error:
        raise InputError(
            f"{error} Only a model trained here is loaded by its path. Load any other in Python, "
            "and pass it to fs.audit (docs/library.md)."
        ) from None
