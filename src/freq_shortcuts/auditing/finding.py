"""The steps that find a cue for each class on the search images, and observe it on the others."""

import math
from dataclasses import replace

import pandas as pd
import torch

from freq_shortcuts.auditing.outcome import TESTED
from freq_shortcuts.auditing.planning import Plan
from freq_shortcuts.base.schemas import OBSERVATIONS, RATES
from freq_shortcuts.cues.confirmation import confirming, trying
from freq_shortcuts.cues.cue import Candidate, Means
from freq_shortcuts.cues.curves import control_rates, rate_reported
from freq_shortcuts.cues.finders import ALWAYS, SEARCHES
from freq_shortcuts.cues.gauges import Readings
from freq_shortcuts.cues.hfss import HfssSettings
from freq_shortcuts.cues.learned import LearnedSettings
from freq_shortcuts.cues.selection import choice
from freq_shortcuts.cues.traces import Traces, traces_of
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.loading.user_code import imported
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.paper.scores import FrequencyScores

Candidates = list[list[Candidate]]  # for each class
_MOST_MEASURED = 100
_IMPOSTORS = 20  # in all, so that a cap of 5% means something


def find_cues(
    runner: JobRunner,
    search_images: ImageSet,
    plan: Plan,
    search_scores: FrequencyScores | None,
    search: tuple[str, ...],
    finders: tuple[str, ...],
    learned: LearnedSettings,
    hfss: HfssSettings,
    seed: int,
) -> Candidates:
    """Only the search `dfm` uses the paper's scores."""
    settings = {"dfm": search_scores, "learned": learned, "hfss": hfss}
    means = Means(runner, seed, plan.budget, settings)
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
    runner: JobRunner, held_out_images: ImageSet, cues: list[Candidate], exhaustive: bool, seed: int
) -> pd.DataFrame:
    """The model's answer for each image, with each class's cue and its controls edited."""

    def rows(label: int) -> pd.DataFrame:
        sample = ClassSample.draw(held_out_images, label, seed)
        return runner.run(confirming, sample, cues[label], seed, exhaustive)

    return OBSERVATIONS.of(pd.concat(runner.each_class(rows, "Testing on the held-out images")))


def find_traces(search_images: ImageSet, plan: Plan, seed: int) -> list[list[Traces]]:
    return traces_of(search_images, plan.scale, seed)


def observe_traces(
    runner: JobRunner,
    held_out_images: ImageSet,
    traces: list[list[Traces]],
    exhaustive: bool,
    seed: int,
) -> pd.DataFrame:
    """Whether a trace is present costs no evaluation, so more other images are measured."""
    read, counts = Readings(held_out_images), torch.bincount(held_out_images.labels)

    def rows(label: int) -> pd.DataFrame:
        tables, least = [OBSERVATIONS.of()], min(max(4 * int(counts[label]), 25), _MOST_MEASURED)
        for group in traces[label]:
            sample = ClassSample.draw(held_out_images, label, seed, group.apart, least)
            both = torch.cat([sample.own_rows, sample.other_rows])
            measured = [(cue, read(cue.gauge, both)) for cue in group.cues]
            tables.append(runner.run(trying, sample, measured, seed, exhaustive))
        return pd.concat(tables[1:] or tables)

    return OBSERVATIONS.of(pd.concat(runner.each_class(rows, "Testing the traces")))


def rate_curves(
    runner: JobRunner,
    held_out_images: ImageSet,
    candidates: Candidates,
    cues: list[Candidate],
    observations: pd.DataFrame,
    seed: int,
) -> pd.DataFrame:
    """Only for the report: the searches' masks at other sizes, and the controls not yet tried."""
    stopped = set(observations["label"][~observations["complete"]])

    def rate(label: int) -> pd.DataFrame:
        if label not in stopped:
            return RATES.of()
        sample = ClassSample.draw(held_out_images, label, seed)
        rates = runner.run(control_rates, sample, cues[label].cue, seed)
        return rates.assign(search=TESTED, **{"class": held_out_images.class_names[label]})

    curves = rate_reported(runner, held_out_images, candidates, seed, "Rating the searches' masks")
    return RATES.of(pd.concat([curves, *runner.each_class(rate, "Rating the controls")]))
