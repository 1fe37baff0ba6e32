"""The reference model's features of every image of a set, which are computed once."""

from functools import cache

import numpy as np
import pandas as pd
import torch

from benchmarks.real_images import WORK
from benchmarks.sources.cases import files_of
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.models.reference import DEFAULT_REFERENCE, load_reference
from freq_shortcuts.utils.storage import read_tensors, write_tensors

_MOST = 150  # images of a class, in the sets that have one source and many images


@cache
def images_of(name: str) -> pd.DataFrame:
    """The set's images, with each one's `row` in its features."""
    table = files_of(name)
    if name in ("cifar10", "imagenette_train"):
        table = table.groupby("label").head(_MOST)
    return table.assign(row=range(len(table)))


@cache
def features_of(name: str) -> np.ndarray:
    path = WORK / "deployment" / f"features-{name}.safetensors"
    if not path.exists():
        paths = tuple(images_of(name)["path"])
        files = ImageFiles(paths, torch.zeros(len(paths), dtype=torch.long), ("any",))
        reference = load_reference(DEFAULT_REFERENCE)
        features = reference.features(files.prepared(reference.preprocessing))
        write_tensors(path, "features", {"features": features})
    return read_tensors(path, "features")[0]["features"].double().numpy()
