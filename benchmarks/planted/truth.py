"""Training a case's model, and measuring what it really depends on."""

from dataclasses import dataclass

import pandas as pd

from benchmarks.planted.cases import Case, plants_in
from benchmarks.real_images import WORK
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.planting import plant_shortcuts
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.training.loop import train
from freq_shortcuts.utils.fingerprints import fingerprint

POSITIVE_LOSS = 0.3


@dataclass(frozen=True)
class Subject:
    classifier: Classifier
    audited: ImageSet
    truth: pd.DataFrame  # a row for each class


def subject(case: Case) -> Subject:
    training, test = case.task.images(case.labels)
    training = plant_shortcuts(training, plants_in(training, case.plants), (case.seed, "train"))
    recipe = fingerprint(training.fingerprint(), case.training, case.seed)
    path = WORK / "planted" / f"{case.name}-{recipe[:8]}.safetensors"
    if not path.exists():
        train(training, case.training, seed=case.seed).save(path)
    classifier = Classifier.load(path)
    test = test.prepared(classifier.preprocessing)
    planted = plant_shortcuts(test, plants_in(test, case.plants | case.decoys), (case.seed, "test"))
    evaluator = Evaluator(classifier, test.inputs(slice(4)), test.class_names)

    def recall(images: ImageSet, label: int) -> float:
        logits = evaluator.clean(images.of_class(label).inputs())
        return float((margins(logits, label) > 0).double().mean())

    rows = []
    for label, name in enumerate(test.class_names):
        plant = (case.plants | case.decoys).get(label, {})
        loss = recall(planted, label) - recall(test, label) if plant else 0.0
        role = "decoy" if label in case.decoys else "unplanted"
        if label in case.plants:
            role = "positive" if round(loss, 6) >= POSITIVE_LOSS else "weak"
        elif case.task.classes == 2:
            role = "partner"  # it has the other class's shortcut, if that has one
        about = {key: plant.get(key) for key in ("kind", "level", "strength", "share")}
        rows.append(
            {"model": case.name, "task": case.task.name, "class": name, "role": role}
            | about
            | {"recall_lost": round(loss, 3)}
        )
    chosen = sample_each_class(planted.labels, case.task.audited_per_class, case.seed)
    return Subject(classifier, planted.subset(chosen), pd.DataFrame(rows))
