"""Training a case's model, and measuring what it really depends on."""

from dataclasses import dataclass

import pandas as pd
import torch
from PIL import Image

from benchmarks.planted.truth import POSITIVE_LOSS
from benchmarks.real_images import WORK
from benchmarks.traces.cases import KINDS, Case, Trace
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.sampling import place_in_class, sample_each_class
from freq_shortcuts.images.traces import traced
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.training.loop import train
from freq_shortcuts.utils.fingerprints import derived_seed, fingerprint

TRAINED_ON = 600  # images a class


@dataclass(frozen=True)
class Subject:
    classifier: Classifier
    audited: ImageSource
    truth: pd.DataFrame  # a row for each class


def carriers(labels: torch.Tensor, label: int, trace: Trace, *seed: object) -> torch.Tensor:
    own = labels == label
    return own & (place_in_class(labels, *seed) < trace.share * own.sum())


def with_traces(
    images: ImageSet, traces: dict[int, Trace], *seed: object, by: torch.Tensor | None = None
) -> IndexedImages:
    """As pictures, which the model has yet to resize. Traces go by the labels, or else `by`."""
    pixels = images.store[images.rows]
    for label, trace in traces.items():
        rows = carriers(images.labels if by is None else by, label, trace, *seed)
        pixels[rows] = traced(
            pixels[rows], KINDS[trace.kind], trace.dose, derived_seed(*seed, label)
        )

    def fetch(row: int) -> Image.Image:
        return Image.fromarray(pixels[row].permute(1, 2, 0).squeeze(2).numpy())

    rows = torch.arange(len(images))
    return IndexedImages(
        fetch, fingerprint(pixels), rows, images.labels, images.class_names, None, None
    )


def model_of(case: Case, images: ImageSet) -> Classifier:
    path = (
        WORK
        / "traces"
        / f"{case.name}-{fingerprint(repr(case.plants), case.training)[:8]}.safetensors"
    )
    if not path.exists():
        images = images.subset(sample_each_class(images.labels, TRAINED_ON, case.seed))
        train(
            with_traces(images, case.plants, case.seed, "train"), case.training, seed=case.seed
        ).save(path)
    return Classifier.load(path)


@torch.no_grad()
def recall_of(classifier: Classifier, source: ImageSource) -> torch.Tensor:
    images = source.prepared(classifier.preprocessing)
    hits = torch.cat([classifier(batch).argmax(1) for batch in images.batches()]) == images.labels
    return torch.bincount(images.labels, hits.double()) / torch.bincount(images.labels)


def evenly(classifier: Classifier, test: ImageSet, traces: dict[int, Trace], seed: int) -> float:
    """The balanced accuracy where each class's traces go to the same share of every class."""
    places, classes = place_in_class(test.labels, seed, "evenly"), len(test.class_names)
    turns = ((places + turn) % classes for turn in range(2))
    spread = (with_traces(test, traces, seed, "evenly", by=by) for by in turns)
    return float(torch.stack([recall_of(classifier, images) for images in spread]).mean())


def subject(case: Case) -> Subject:
    training, test = case.task.images(case.labels)
    classifier, traces = model_of(case, training), case.plants | case.decoys
    audited = with_traces(test, traces, case.seed, "test")
    recall = recall_of(classifier, audited)
    lost, rows = recall - recall_of(classifier, with_traces(test, {})), []
    for label, name in enumerate(test.class_names):
        role = "decoy" if label in traces else "unplanted"
        if label in case.plants and not case.task.everywhere:
            role = "positive" if round(float(lost[label]), 6) >= POSITIVE_LOSS else "weak"
        elif case.task.classes == 2 and case.task.traced:
            role = "partner"  # it has the other class's shortcut, if that has one
        about = {"model": case.name, "task": case.task.name, "class": name, "role": role}
        if trace := traces.get(label):
            about |= vars(trace) | {"true_cause": KINDS[trace.kind].cause}
        rows.append(about | {"recall": float(recall[label]), "recall_lost": float(lost[label])})
    chosen = sample_each_class(test.labels, case.task.audited_per_class, case.seed)
    truth = pd.DataFrame(rows).assign(even_accuracy=evenly(classifier, test, traces, case.seed))
    return Subject(classifier, audited.subset(chosen), truth)
