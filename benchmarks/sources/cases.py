"""The real benchmark's cases. All follow from fixed seeds.

In a confounded case, one class comes from a source of its own, which is called *away*, and the
other classes come from *home*. Its clean twins take every class from home, or from both alike.
"""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pandas as pd

from benchmarks.real_images import data_folder
from freq_shortcuts.utils.fingerprints import derived_seed

# Each is a way to make a model, and its input size. They take turns.
MODELS = (("small", 32), ("fine_tuned", 64), ("small", 96), ("probe", 64), ("small", 40))
DINO = ("dino_probe", 70)  # every fourth probe is this one
_FEWEST_GROUPS = 20  # of a cell; with fewer, our guess at its groups says nothing


@dataclass(frozen=True)
class Plan:
    """The numbers of classes that a set's confounded cases have, and its clean ones."""

    confounded: tuple[int, ...]
    clean: tuple[int, ...]


PLANS = {
    "leaves": Plan((2,) * 10, (2,) * 7),
    "solar_cells": Plan((2,) * 10, (2,) * 7),
    "blood": Plan((2,) * 10, (2,) * 7),
    "chest_xrays": Plan((2,) * 5, (2,) * 3),
    "tissue": Plan((2, 3, 2, 5) * 4, (2, 3, 5) * 3),
    "aerial": Plan((2, 3, 5) * 5, (2, 3, 5) * 4),
    "office": Plan((2, 3, 5, 10) * 4, (2, 3, 5, 10) * 2),
    "flowers": Plan((), (2, 3, 5) * 2),
    "blood_cells": Plan((), (2, 3, 5, 8) * 2),
    "cifar10": Plan((), (2, 3, 5, 10)),
    "imagenette_train": Plan((), (2, 3, 5, 10)),
}


@dataclass(frozen=True)
class Case:
    """`sources` has each class's sources in training, and `tested` those that the truth is from."""

    name: str
    set: str
    kind: str  # confounded, one_source or mixed
    model: str
    size: int
    seed: int
    sources: dict[str, tuple[str, ...]]
    tested: tuple[str, ...]  # home, and then away


@cache
def files_of(name: str) -> pd.DataFrame:
    """A row for each image: `path`, `label`, `source` and `group`."""
    if name in ("cifar10", "imagenette_train"):
        root = data_folder("cifar10/test" if name == "cifar10" else name)
        paths = sorted(root.glob("*/*"))
        table = pd.DataFrame({"path": paths, "label": [path.parent.name for path in paths]})
        return table.assign(source="one", group=list(map(str, paths)))
    root = data_folder(name if name == "chest_xrays" else f"sources/{name}")
    table = pd.read_csv(root / "images.csv").rename(columns={"site": "source", "patient": "group"})
    if name == "chest_xrays":  # covid and pneumonia are one class, from two hospitals
        table["label"] = table["label"].where(table["label"] == "normal", "ill")
    few = table.groupby(["source", "label"])["group"].transform("nunique") < _FEWEST_GROUPS
    table["group"] = table["group"].astype(str).mask(few, table["path"])
    return table.assign(path=[Path(root, path) for path in table["path"]])


def _choices(name: str, classes: int, kind: str) -> list[tuple[str, str, tuple[str, ...], str]]:
    """Every home, away, classes and class of its own that the set's cells allow."""
    has = files_of(name).groupby("source")["label"].agg(set)
    pairs = (
        [(s, s) for s in has.index]
        if kind == "one_source"
        else itertools.permutations(has.index, 2)
    )
    found = [
        (home, away, chosen, own)
        for home, away in pairs
        for chosen in itertools.combinations(sorted(has[home]), classes)
        for own in chosen
        if own in has[away]
    ]
    crossed = [choice for choice in found if set(choice[2]) <= has[choice[1]]]
    return crossed if crossed or kind == "mixed" else found


def cases() -> Iterator[Case]:
    turns = {kind: itertools.cycle(MODELS) for kind in ("confounded", "clean")}
    probes = itertools.count(1)
    for name, plan in PLANS.items():
        for series, counts in (("confounded", plan.confounded), ("clean", plan.clean)):
            for number, classes in enumerate(counts):
                rng = random.Random(seed := derived_seed("rated", name, series, number))
                kind = series if series == "confounded" else ("one_source", "mixed")[number % 2]
                kind = kind if _choices(name, classes, kind) else "one_source"
                home, away, chosen, own = rng.choice(_choices(name, classes, kind))
                tested = tuple(dict.fromkeys((home, away)))
                sources = dict.fromkeys(chosen, tested if kind == "mixed" else (home,))
                sources |= {own: (away,)} if kind == "confounded" else {}
                model = next(turns[series])
                model = DINO if model[0] == "probe" and next(probes) % 4 == 0 else model
                yield Case(f"{name}-{series}-{number}", name, kind, *model, seed, sources, tested)


def skewed_cases() -> Iterator[Case]:
    """The confounded pairs of classes, with a fifth of each class from the other's source."""
    for case in cases():
        if case.kind == "confounded" and len(case.sources) == 2 and case.size < 96:
            table = files_of(case.set).query("label in @case.sources and source in @case.tested")
            if len(table.groupby(["label", "source"])) == 4:
                sources = {
                    c: (*own * 4, *({*case.tested} - {*own})) for c, own in case.sources.items()
                }
                yield replace(case, name=case.name.replace("confounded", "skewed"), sources=sources)
