"""The benchmark's models: their images, plants and training. All follow from fixed seeds."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.real_images import fashion, photos, some_classes
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.planting import Plant
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.fingerprints import derived_seed


@dataclass(frozen=True)
class Series:
    """Models whose classes, plants and training all follow from the word `seed`."""

    name: str
    seed: str
    kinds: tuple[str, ...]
    models: tuple[int, ...]  # for each of the TASKS


_KINDS = ("sinusoids", "random_phase", "ring", "grid", "patch", "tile")
PARTS = {
    "tuning": Series("c", "third", _KINDS, (2, 0, 8)),
    "held_out": Series("m", "thirteenth", _KINDS, (5, 1, 8)),
}
LEVELS = ("faint", "medium", "strong")
# Grey levels. A fixed pattern is easier to learn than one that changes from image to image.
FIXED, CHANGING = (2.0, 4.0, 8.0), (3.5, 6.0, 10.0)

SMALL_RECIPE = {"epochs": 6, "batch_size": 64, "learning_rate": 0.05, "schedule": "cosine"}
SMALL_RECIPE["architecture"] = {"width": 8}


@dataclass(frozen=True)
class Task:
    name: str
    classes: int
    planted: int  # classes with a plant in the training images and the audited ones
    decoys: int  # classes with a plant in the audited images alone
    audited_per_class: int
    training: dict[str, object]

    def images(self, labels: list[int]) -> tuple[ImageSet, ImageSet]:
        if self.name == "fashion":
            sets = fashion("train", 500), fashion("t10k", 200)
        else:
            sets = photos("cifar10/train", 32), photos("cifar10/test", 32)
        return some_classes(sets[0], labels), some_classes(sets[1], labels)


TASKS = (
    Task("cifar10", 10, 3, 2, 100, SMALL_RECIPE),
    Task("fashion", 10, 3, 2, 100, SMALL_RECIPE),
    Task("two_class", 2, 1, 0, 100, SMALL_RECIPE),
)


@dataclass(frozen=True)
class Case:
    """One model."""

    name: str
    task: Task
    seed: int
    labels: list[int]
    plants: dict[int, dict[str, object]]  # by class number: a plant's settings, and its `level`
    decoys: dict[int, dict[str, object]]

    @property
    def training(self) -> TrainingSettings:
        return TrainingSettings.parse(self.task.training)


def plants_in(images: ImageSet, specs: dict[int, dict[str, object]]) -> list[Plant]:
    return [
        Plant.parse(
            {k: v for k, v in spec.items() if k != "level"}
            | {"class_name": images.class_names[label]}
        )
        for label, spec in specs.items()
    ]


def _plant_specs(series: Series, task: Task, role: str) -> Iterator[dict[str, object]]:
    """Every kind meets every level in turn. Two plants in seven are in only part of a class."""
    kinds = series.kinds
    for number in itertools.count():
        turn = 0 if len(kinds) % len(LEVELS) else number // len(kinds)
        kind, level = kinds[number % len(kinds)], (number + turn) % len(LEVELS)
        strengths = FIXED if kind in ("sinusoids", "grid") else CHANGING
        yield {
            "kind": kind,
            "level": LEVELS[level],
            "strength": strengths[level],
            "share": 0.7 if number % 7 in (2, 5) else 1.0,
            "seed": derived_seed(series.seed, task.name, role, number),
        }


def cases(part: str) -> Iterator[Case]:
    series = PARTS[part]
    for task, models in zip(TASKS, series.models, strict=True):
        plants, decoys = _plant_specs(series, task, "plant"), _plant_specs(series, task, "decoy")
        for number in range(models):
            seed = derived_seed(series.seed, task.name, number)
            rng = random.Random(seed)
            labels = sorted(rng.sample(range(10), task.classes))
            chosen = rng.sample(range(task.classes), task.planted + task.decoys)
            yield Case(
                f"{series.name}-{task.name}-{number}",
                task,
                seed,
                labels,
                {label: next(plants) for label in chosen[: task.planted]},
                {label: next(decoys) for label in chosen[task.planted :]},
            )
