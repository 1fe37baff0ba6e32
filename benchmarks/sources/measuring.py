"""What the three questions, and `fs.audit`, make of each case. Two cases run at once."""

import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd
import torch

import freq_shortcuts as fs
from benchmarks.real_images import WORK
from benchmarks.sources import truth
from benchmarks.sources.cases import Case
from benchmarks.sources.drawn import drawn_cases
from benchmarks.tables import resumed
from freq_shortcuts.base.memory import keep_freed_memory
from freq_shortcuts.base.progress import console
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.models.binding import bind_model_to_images, running
from freq_shortcuts.questions.measures import class_measures
from freq_shortcuts.questions.observing import observed
from freq_shortcuts.verdicts.decision import near_chance

_PAPER = {"method": "gradient", "tops": [0.05], "illustrated": 0, "stop_near_chance": False}


def measures_of(model: fs.Classifier, source: ImageSource, seed: int = 0) -> pd.DataFrame:
    images = source.prepared(model.preprocessing)
    with running(model, bind_model_to_images(model, images)) as runner:
        right = runner.evaluator.clean(images).argmax(1) == images.labels
        table = class_measures(*observed(runner, images, seed))
    groups = torch.arange(len(images)) if images.groups is None else images.groups
    seen = pd.DataFrame({"label": images.labels, "right": right, "group": groups}).groupby("label")
    table = table.assign(recall=seen["right"].mean(), n_units=seen["group"].nunique())
    return table.assign(near_chance=near_chance(table["recall"].mean(), len(table)))


def real(case: Case, seed: int = 0) -> pd.DataFrame:
    found = truth.subject(case)
    known = truth.truth_of(case, found.classifier).drop(columns="recall")
    return known.join(measures_of(found.classifier, found.audited, seed))


def reseeded(case: Case) -> pd.DataFrame:
    return real(case, seed=1)


def drawn(part: str, name: str) -> pd.DataFrame:
    group, module, case = next(each for each in drawn_cases(part) if each[2].name == name)
    found = module.subject(case)
    known = found.truth.rename(columns={"model": "case", "recall_lost": "true_lost"})
    known = known.reindex(columns="case class role kind share true_lost even_accuracy".split())
    return known.assign(set=group, part=part).join(measures_of(found.classifier, found.audited))


def audited(case: Case) -> pd.DataFrame:
    """With the paper's rule on top-5% maps from first-order scores."""
    found = truth.subject(case)
    result = fs.audit(found.classifier, found.audited, settings=_PAPER)
    table = result.verdicts[["class", "verdict", "paper_rule"]]
    return table.assign(case=case.name, expected=result.expected_accuracy.value)


def _one(
    stem: Path, measure: Callable[..., pd.DataFrame], arguments: tuple[Any, ...]
) -> pd.DataFrame:
    torch.set_num_threads(1)
    keep_freed_memory()
    console.quiet = True
    with warnings.catch_warnings(action="ignore"):
        return resumed(stem, measure, *arguments)


def each(measure: Callable[..., pd.DataFrame], named: Iterable[tuple[str, tuple]]) -> pd.DataFrame:
    """The rows of `measure`, for each case's name and arguments."""
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        futures = [
            pool.submit(_one, WORK / "sources" / f"{name}-{measure.__name__}", measure, arguments)
            for name, arguments in named
        ]
        return pd.concat([future.result() for future in futures], ignore_index=True)
