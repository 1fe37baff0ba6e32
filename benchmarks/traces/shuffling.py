"""The estimate of Ong Ly et al. (npj Digital Medicine 2024), which needs a second training.

What a model scores above chance on images whose pixels are shuffled is taken off its test accuracy.
"""

import pandas as pd
import torch

from benchmarks.tables import keep, show
from benchmarks.traces.cases import Case, cases
from benchmarks.traces.summary import audited, of_case
from benchmarks.traces.truth import TRAINED_ON, recall_of, with_traces
from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.training.loop import train

CASES = [c for c in cases("held_out") if c.task.name in ("cifar10", "two_class")][::3]


def shuffled(case: Case) -> pd.DataFrame:
    def mixed(images: ImageSet, traces: dict, part: str) -> ImageSet:
        plain = with_traces(images, traces, case.seed, part).prepared(
            Preprocessing(size=32, mean=0, std=1)
        )
        pixels = plain.store[plain.rows]
        order = torch.rand(len(pixels), 1, 32 * 32, generator=generator(case.seed, part)).argsort()
        return ImageSet.of(
            pixels.flatten(2).take_along_dim(order, 2).view_as(pixels), images.labels
        )

    training, test = case.task.images(case.labels)
    training = training.subset(sample_each_class(training.labels, TRAINED_ON, case.seed))
    model = train(mixed(training, case.plants, "train"), case.training, seed=case.seed)
    accuracy = recall_of(model, mixed(test, case.plants | case.decoys, "test")).mean()
    return pd.DataFrame(
        {"model": [case.name], "over_chance": float(accuracy) - 1 / case.task.classes}
    )


def report() -> None:
    table = pd.concat(of_case(shuffled, c).merge(of_case(audited, c).head(1)) for c in CASES)
    table = table[["model", "even_accuracy", "accuracy", "expected_value"]].assign(
        shuffling=table["accuracy"] - table["over_chance"]
    )
    keep(table, "traces_shuffling")
    errors = 100 * table.iloc[:, 2:].sub(table["even_accuracy"], axis=0).abs().mean()
    show(f"Mean errors of {len(table)} models, in points", errors.reset_index())
