"""The steps that find a cue for each class on the search images, and observe it on the others."""

import math
from dataclasses import replace

import pandas as pd

from freq_shortcuts.auditing.planning import Plan
from freq_shortcuts.base.schemas import OBSERVATIONS
from freq_shortcuts.cues.cue import Candidate, Means
from freq_shortcuts.cues.curves import rate_reported
from freq_shortcuts.cues.finders import ALWAYS, SEARCHES
from freq_shortcuts.cues.hfss import HfssSettings
from freq_shortcuts.cues.learned import LearnedSettings
from freq_shortcuts.cues.selection import choice
from freq_shortcuts.cues.traces import Traces, traces_of
from freq_shortcuts.cues.trials import confirming, trying
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.loading.user_code import imported
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.paper.scores import FrequencyScores

Candidates = list[list[Candidate]]  # for each class
_IMPOSTORS = 20  # in all, so that a cap of 5% means something


def find_cues(
    runner: JobRunner,
    search_images: ImageSet,
    plan: Plan,
    scores: FrequencyScores | None,
    search: tuple[str, ...],
    finders: tuple[str, ...],
    learned: LearnedSettings,
    hfss: HfssSettings,
    seed: int,
) -> Candidates:
    """Only the search `dfm` uses the paper's `scores`."""
    means = Means(runner, seed, plan.budget, {"dfm": scores, "learned": learned, "hfss": hfss})
    chosen = {name: SEARCHES[name] for name in sorted(search, key="dfm".__ne__)} | ALWAYS
    chosen |= {name: imported(name) for name in finders}

    def find(label: int) -> list[Candidate]:
        sample = ClassSample.draw(search_images, label, seed)
        return [replace(c, search=name) for name in chosen for c in chosen[name](sample, means)]

    return runner.each_class(find, "Searching for cues")


def choose_cues(
    runner: JobRunner, search_images: ImageSet, candidates: Candidates, seed: int
) -> tuple[list[Candidate], pd.DataFrame]:
    """Each class's one cue, and the observations of it and of its impostors."""
    draws = math.ceil(_IMPOSTORS / len(candidates))

    def choose(label: int) -> tuple[Candidate, pd.DataFrame]:
        sample = ClassSample.draw(search_images, label, seed).held()
        rivals = [candidate for candidate in candidates[label] if not candidate.reported]
        number, rows = runner.run(choice, sample, rivals, draws, seed)
        return rivals[number], rows

    chosen, tables = zip(*runner.each_class(choose, "Choosing cues"), strict=True)
    return list(chosen), OBSERVATIONS.of(pd.concat(tables))


def observe(
    runner: JobRunner, held_out_images: ImageSet, cues: list[Candidate], seed: int
) -> pd.DataFrame:
    """The model's answer for each image, with each class's cue and its controls edited."""

    def rows(label: int) -> pd.DataFrame:
        sample = ClassSample.draw(held_out_images, label, seed)
        return runner.run(confirming, sample, cues[label], seed)

    return OBSERVATIONS.of(pd.concat(runner.each_class(rows, "Testing on the held-out images")))


def find_traces(search_images: ImageSet, plan: Plan, seed: int) -> list[Traces]:
    return traces_of(search_images, plan.scale, seed)


def observe_traces(
    runner: JobRunner, held_out_images: ImageSet, traces: list[Traces], seed: int
) -> pd.DataFrame:
    def rows(label: int) -> pd.DataFrame:
        sample, cues = (
            ClassSample.draw(held_out_images, label, seed, traces[label].apart),
            traces[label].cues,
        )
        return runner.run(trying, sample, cues, seed) if cues else OBSERVATIONS.of()

    return OBSERVATIONS.of(pd.concat(runner.each_class(rows, "Testing the traces")))


def rate_curves(
    runner: JobRunner, held_out_images: ImageSet, candidates: Candidates, seed: int
) -> pd.DataFrame:
    """Only for the report: the searches' masks at other sizes."""
    return rate_reported(runner, held_out_images, candidates, seed, "Rating the searches' masks")
