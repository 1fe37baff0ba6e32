"""The benchmark's models: their images, traces and training. All follow from fixed seeds."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from benchmarks.real_images import fashion, photos, some_classes
from benchmarks.traces.unnamed import TRIED, UNNAMED
from benchmarks.traces.unseen import UNSEEN
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.traces import TRACES, TraceKind
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.fingerprints import derived_seed

LEVELS = ("faint", "medium", "strong")
DOSES = {
    "jpeg": (72, 52, 33),
    "blur": (0.55, 0.72, 1.05),
    "sharpening": (0.9, 1.4, 2.2),
    "noise": (5, 9, 14),
    "resampling": (0.78, 0.66, 0.47),
    "stamp": (0.4, 0.65, 0.9),
    "contrast": (0.62, 0.5, 0.35),
    "median": (0.7, 0.85, 1),
    "box_blur": (0.5, 0.7, 0.95),
    "frame": (0.03, 0.06, 0.09),
    "grain": (7, 11, 17),
    "cubic_resampling": (0.72, 0.6, 0.45),
    "cast": (10, 16, 26),
    "streak": (0.8, 1.1, 1.6),
    "vignette": (0.55, 0.75, 0.95),
    "pixelation": (0.8, 0.65, 0.5),
    "saturation": (0.25, 0.12, 0.01),
}
_OTHER = UNNAMED | TRIED | UNSEEN
_SMALL = DOSES | {name: doses for name, (_, doses) in _OTHER.items()} | {"jpeg": (25, 15, 8)}
KINDS = TRACES | {name: TraceKind(edit, "", d[1], (0, 99)) for name, (edit, d) in _OTHER.items()}
_NAMED = tuple(DOSES)
# Each series is a word that its seeds follow from, and the kinds that take turns in it.
PARTS = {
    "tuning": {"second": (*_NAMED[:8], *UNNAMED, *_NAMED[8:], *list(UNNAMED)[:3])},
    "held_out": {"twelfth": (*_NAMED[:8], *UNSEEN, *_NAMED[8:], *UNSEEN), "partly_again": _NAMED},
}
_SHARES = {"partly_again": (0.6,) * 5}
RECIPE = {"epochs": 6, "batch_size": 32, "learning_rate": 0.04, "schedule": "cosine"}


@dataclass(frozen=True)
class Task:
    name: str
    classes: int
    traced: int  # classes with a trace in the training images and the audited ones
    decoys: int  # classes with a trace in the audited images alone
    models: dict[str, int]  # in each series
    audited_per_class: int = 100
    everywhere: bool = False  # one trace is in all classes alike

    def images(self, labels: list[int]) -> list[ImageSet]:
        if self.name == "fashion":
            sets = fashion("train", 500), fashion("t10k", 200)
        else:
            sets = photos("cifar10/train", 32), photos("cifar10/test", 32)
        return [some_classes(images, labels) for images in sets]


TASKS = (
    Task("cifar10", 6, 2, 2, {"second": 16, "twelfth": 20, "partly_again": 10}),
    Task("fashion", 6, 1, 1, {"second": 3, "twelfth": 3}),
    Task("two_class", 2, 1, 0, {"second": 6, "twelfth": 6}),
    Task("two_class_decoy", 2, 0, 1, {"second": 2, "twelfth": 2}),
    Task("all_alike", 4, 0, 0, {"twelfth": 2}, everywhere=True),
)


@dataclass(frozen=True)
class Trace:
    kind: str
    level: str
    share: float
    dose: float = field(default=0, repr=False)  # it follows from the rest, and from the task

    def dosed(self) -> "Trace":
        return replace(self, dose=_SMALL[self.kind][LEVELS.index(self.level)])


@dataclass(frozen=True)
class Case:
    """One model. The traces are by class number."""

    name: str
    task: Task
    seed: int
    labels: list[int]
    plants: dict[int, Trace]
    decoys: dict[int, Trace]

    @property
    def training(self) -> TrainingSettings:
        return TrainingSettings.parse(RECIPE | {"architecture": {"width": 8}})


def _traces(kinds: tuple[str, ...], first: int, shares: tuple[float, ...]) -> Iterator[Trace]:
    """Every kind meets every level in turn."""
    for number in itertools.count(first):
        turn, place = divmod(number, len(kinds))
        yield Trace(kinds[place], LEVELS[(turn + place) % 3], shares[number % 5])


def cases(part: str) -> Iterator[Case]:
    for word, kinds in PARTS[part].items():
        yield from _series(word, kinds)


def _series(word: str, kinds: tuple[str, ...]) -> Iterator[Case]:
    shares = _SHARES.get(word, (1, 0.9, 1, 0.75, 1))  # of a class, that a trace is in
    plants, decoys = _traces(kinds, 0, shares), _traces(kinds, len(kinds) // 2, shares)
    for task in TASKS:
        for number in range(task.models.get(word, 0)):
            rng = random.Random(seed := derived_seed(word, task.name, number))
            labels = sorted(rng.sample(range(10), task.classes))
            chosen = rng.sample(range(task.classes), task.traced + task.decoys)
            learned = {label: next(plants) for label in chosen[: task.traced]}
            if task.everywhere:
                learned = dict.fromkeys(range(task.classes), next(decoys))
            unlearned = {label: next(decoys) for label in chosen[task.traced :]}
            dosed = ({n: t.dosed() for n, t in some.items()} for some in (learned, unlearned))
            yield Case(f"{word}-{task.name}-{number}", task, seed, labels, *dosed)
