"""What the estimate makes of each deployment, with no labels and with those that it asks for."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.deployment import rivals
from benchmarks.deployment.features import features_of
from benchmarks.deployment.models import classifier_of, logits_of
from benchmarks.deployment.scenarios import Setting, deployments, settings_of
from benchmarks.real_images import WORK
from benchmarks.sources import truth
from benchmarks.sources.cases import Case
from freq_shortcuts.auditing.gaps import measure_gaps
from freq_shortcuts.auditing.shifted.confounding import Confounding, confounding_of
from freq_shortcuts.models.binding import bind_model_to_images
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.shift.answers import NO_LABEL, Answers
from freq_shortcuts.shift.calibration import Calibration
from freq_shortcuts.shift.estimation import Estimation, estimated
from freq_shortcuts.shift.prior import predictors
from freq_shortcuts.shift.selection import images_to_label
from freq_shortcuts.shift.signals import Signals, signals_of
from freq_shortcuts.utils.records import read_record, write_record

LABELS = (0, 20)
_FITTED_ON = 40  # images of a deployment, so that each counts alike in the calibration
_RANDOM_SAMPLES = 200  # over which the error of the plain accuracy on random labels is averaged


@dataclass(frozen=True, eq=False)
class Deployment:
    about: dict[str, Any]
    test: Answers
    shifted: Answers  # with every label
    signals: Signals

    def with_labels(self, rows: np.ndarray) -> Answers:
        labels = np.full(len(self.shifted), NO_LABEL)
        labels[rows] = self.shifted.labels[rows]
        return replace(self.shifted, labels=labels)


def answers_of(case: Case, table: pd.DataFrame, predictions: np.ndarray) -> Answers:
    """The groups of the test images are known, as a careful user would give them."""
    features = features_of(case.set)[table["row"]]
    answers = Answers.of(len(case.sources), predictions, table["truth"].to_numpy(), features)
    return replace(answers, units=table["unit"].to_numpy())


def confounding(case: Case, model: str, setting: Setting, logits: np.ndarray) -> Confounding:
    """As an audit measures it. That takes seconds, so it is stored."""
    path = WORK / "deployment" / f"confounding-{case.name}-{model}-{setting.kind}.safetensors"
    if not path.exists():
        files = truth.as_files(case, setting.test)
        compute = ComputeSettings(accelerate=False)
        bound = bind_model_to_images(classifier_of(case, model), files, "order", compute=compute)
        images = replace(bound.prepare(files), logits=torch.tensor(logits))
        with bound.running() as runner:
            write_record(path, confounding_of(runner, images, measure_gaps(images, 0), 0))
    return read_record(path)


def deployments_of(case: Case, model: str) -> Iterator[Deployment]:
    logits = logits_of(case, model)
    for setting in settings_of(case):
        test_logits = logits[setting.test["place"]]
        test = answers_of(case, setting.test, test_logits.argmax(1))
        found = confounding(case, model, setting, test_logits)
        for source, pool in setting.pools.items():
            for shares, table in deployments(case, pool, source):
                shifted_logits = logits[table["place"]]
                shifted = answers_of(case, table, shifted_logits.argmax(1))
                shifted = replace(shifted, units=np.arange(len(shifted)))  # nobody has grouped them
                about = {
                    "case": case.name,
                    "set": case.set,
                    "kind": setting.kind,
                    "model": model,
                    "classes": test.n_classes,
                    "source": source,
                    "shares": shares,
                    "images": len(shifted),
                    "true_drop": test.recalls()[shifted.labels].mean() - shifted.is_right.mean(),
                    "test_accuracy": test.is_right.mean(),
                    "atc": rivals.atc(test_logits, test.labels, shifted_logits),
                    "cot": rivals.cot(test.labels, shifted_logits),
                }
                unlabelled = replace(shifted, labels=np.full(len(shifted), NO_LABEL))
                signals = signals_of(test, unlabelled, found.chance, found.followed)
                yield Deployment(about, test, shifted, signals)


def examples(case: Case, model: str) -> pd.DataFrame:
    """The predictors of some images from a new source, and whether the model is `right` on each."""
    tables = [pd.DataFrame()]
    for found in deployments_of(case, model):
        if found.about["source"] != "same":
            table = pd.DataFrame(predictors(found.signals)).add_prefix("x")
            tables.append(table.assign(right=found.shifted.is_right, set=case.set)[:_FITTED_ON])
    return pd.concat(tables)


def estimates(case: Case, model: str, calibration: Calibration) -> pd.DataFrame:
    """A row for each deployment and number of labels."""
    rows = []
    for found in deployments_of(case, model):

        def estimate(labelled: np.ndarray, found: Deployment = found) -> Estimation:
            shifted = found.with_labels(labelled)
            return estimated(shifted, found.signals, found.test.recalls(), 0, False, calibration)

        first = estimate(np.zeros(0, int))
        asked = images_to_label(first.hypotheses, np.ones(len(found.shifted), bool), max(LABELS))
        for count in LABELS:
            estimation = estimate(asked[:count]) if count else first
            rows.append(found.about | _on_the_unlabelled(found, estimation, asked[:count]))
    return pd.DataFrame(rows)


def _on_the_unlabelled(
    found: Deployment, estimation: Estimation, labelled: np.ndarray
) -> dict[str, Any]:
    """The interval is that of these very images, and so narrower than the one that users see."""
    is_rated = ~np.isin(np.arange(len(found.shifted)), labelled)
    draws = (estimation.labels == found.shifted.predictions)[:, is_rated].mean(axis=1)
    low, value, high = np.quantile(draws, [0.025, 0.5, 0.975])
    return asdict(estimation.chances) | {
        "labels": len(labelled),
        "accuracy": found.shifted.is_right[is_rated].mean(),
        "estimate": value,
        "low": low,
        "high": high,
        "random_error": _random_error(found.shifted.is_right, len(labelled)),
    }


def _random_error(is_right: np.ndarray, count: int) -> float:
    """The mean error of the accuracy on `count` random labels, on the other images."""
    if not count:
        return np.nan
    orders = np.random.default_rng(0).permuted(np.tile(is_right, (_RANDOM_SAMPLES, 1)), axis=1)
    return float(np.abs(orders[:, :count].mean(axis=1) - orders[:, count:].mean(axis=1)).mean())
