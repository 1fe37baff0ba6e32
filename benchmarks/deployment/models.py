"""The audited models: those of the verdict's benchmark, and probes on the reference features."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import freq_shortcuts as fs
from benchmarks.deployment.features import features_of, images_of
from benchmarks.real_images import WORK
from benchmarks.sources import truth
from benchmarks.sources.cases import Case, cases
from freq_shortcuts.models.loading.heads import Headed
from freq_shortcuts.models.reference import load_reference
from freq_shortcuts.utils.storage import read_tensors, write_tensors

_WITH_A_TWIN = 7  # every so many cases also get a probe that shares the reference model's mistakes
TWIN = "reference_probe"


def subjects() -> Iterator[tuple[Case, str]]:
    """Each case, with the kind of its model."""
    for number, case in enumerate(cases()):
        yield case, case.model
        if number % _WITH_A_TWIN == 0:
            yield case, TWIN


def unseen_images(case: Case) -> pd.DataFrame:
    """The images of the case's classes, from any source, that its model was not trained on."""
    training = truth.images_of(case, learned=True)
    table = images_of(case.set)
    is_seen = table["path"].isin(training.paths) | table["group"].isin(training.group_names)
    table = table[table["label"].isin(list(case.sources)) & ~is_seen]
    return table.assign(truth=table["label"].map(list(case.sources).index), place=range(len(table)))


def logits_of(case: Case, model: str) -> np.ndarray:
    """A row for each of the `unseen_images`."""
    table = unseen_images(case)
    if model == TWIN:
        return probe(case).predict_log_proba(features_of(case.set)[table["row"]])
    path = WORK / "deployment" / f"logits-{case.name}.safetensors"
    if not path.exists():
        classifier = truth.subject(case).classifier
        images = truth.as_files(case, table).prepared(classifier.preprocessing)
        with torch.no_grad():
            logits = torch.cat([classifier(batch) for batch in images.inputs().split(32)])
        write_tensors(path, "logits", {"logits": logits})
    return read_tensors(path, "logits")[0]["logits"].numpy()


def classifier_of(case: Case, model: str) -> fs.Classifier:
    if model != TWIN:
        return truth.subject(case).classifier
    reference = load_reference().model
    scaler, regression = probe(case)
    weight = torch.tensor(regression.coef_ / scaler.scale_)
    bias = torch.tensor(regression.intercept_) - weight @ torch.tensor(scaler.mean_)
    if len(weight) == 1:
        weight, bias = torch.cat([0 * weight, weight]), torch.cat([0 * bias, bias])
    module = Headed(_UnitLength(reference.module), len(weight))
    module.set_head(weight, bias)
    return fs.Classifier(module, reference.preprocessing, TWIN)


class _UnitLength(torch.nn.Sequential):
    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(super().forward(images))


def probe(case: Case) -> Pipeline:
    table = images_of(case.set)
    table = table[table["path"].isin(truth.images_of(case, learned=True).paths)]
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500))
    labels = table["label"].map(list(case.sources).index)
    return model.fit(features_of(case.set)[table["row"]], labels)
