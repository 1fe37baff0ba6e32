"""The steps that see only the search images: scores, masks, and the mask to test."""

import math
from dataclasses import dataclass, replace

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.task import AuditTask
from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.search.contrast import contrast_search
from freq_shortcuts.search.hfss import hfss_mask
from freq_shortcuts.search.learned import learned_mask
from freq_shortcuts.search.ranking import (
    Candidate,
    Ranking,
    Search,
    candidate_sizes,
    candidates_from,
)
from freq_shortcuts.search.scores import FrequencyScores, score_frequencies
from freq_shortcuts.spectrum.adcs import class_adcs
from freq_shortcuts.verdicts.evidence import search_effects
from freq_shortcuts.verdicts.selection import choose_mask

Searches = dict[str, list[Search]]  # by the search's name, then by class
_SIZES = 7
_CONTROL_CASES = 20  # so that a cap of 5% means something


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Each class's mask, its `effects` on the search images, and those of `controls` like it."""

    chosen: list[Candidate]
    effects: pd.DataFrame
    controls: pd.DataFrame


def images_adcs(images: ImageSet) -> Tensor:
    return class_adcs(images.of_class(label).batches() for label in range(len(images.class_names)))


def compute_adcs(task: AuditTask) -> Tensor:
    return images_adcs(task.images)


def compute_scores(task: AuditTask) -> FrequencyScores:
    settings = task.settings
    return score_frequencies(
        task.runner, task.search, settings.method, task.budget, settings.tops, task.seed
    )


def find_masks(task: AuditTask, scores: FrequencyScores) -> Searches:
    """The paper's DFMs, and the masks of the searches that the settings name."""
    grid, settings = task.subject.evaluator.grid, task.settings
    searches: Searches = {name: [] for name in ("dfm", *settings.search)}
    for label in task.labels("Searching for masks"):
        sample = task.sample(task.search, label)
        for name, found in searches.items():
            if name == "dfm":
                ranked = Ranking(grid.from_map(scores.values[label]), scores.stability[label])
                sizes = candidate_sizes(grid.count, _SIZES) if name in settings.search else []
                masks = {top: ranked.top(grid.size_of(top)) for top in settings.tops}
                found.append(Search(masks, candidates_from(name, ranked, sizes), {}))
            elif name == "contrast":
                found.append(contrast_search(task.runner, sample, task.seed, task.budget))
            else:
                found.append(_optimised(task, name, sample))
    return searches


def _optimised(task: AuditTask, name: str, sample: ClassSample) -> Search:
    """A search that optimises a kept mask runs thrice: on the class, a resample, other classes."""
    grid, settings = task.subject.evaluator.grid, task.settings
    if name == "learned":
        job, options, top = learned_mask, settings.learned, settings.learned.top
    else:
        job, options, top = hfss_mask, settings.hfss, settings.hfss.nominal_top(grid)  # type: ignore[assignment]
    count = len(sample.own)
    resample = torch.randint(count, (count,), generator=generator(name, task.seed, sample.label))
    tasks = [
        (images, sample.label, options, task.seed + number)
        for number, images in enumerate((sample.own, sample.own[resample], sample.others))
    ]
    found, again, painted = task.runner.map(job, tasks)
    ranked = Ranking.of(torch.stack([found["scores"], again["scores"]]))
    sizes = sorted({*candidate_sizes(grid.count, _SIZES), int(found["mask"].sum())})
    impostor = Ranking.of(painted["scores"].expand(2, -1))
    candidates = [
        replace(candidate, painted=impostor.top(size))
        for candidate, size in zip(candidates_from(name, ranked, sizes), sizes, strict=True)
    ]
    return Search({top: found["mask"]}, candidates, {top: impostor.top(int(found["mask"].sum()))})


def choose_masks(task: AuditTask, searches: Searches) -> Shortlist:
    chosen, effects, controls = [], [], []
    draws = math.ceil(_CONTROL_CASES / len(task.images.class_names))
    for label in task.labels("Choosing a mask for each class"):
        bench = task.bench(task.search, label)
        candidates = [c for found in searches.values() for c in found[label].candidates]
        chosen.append(choose_mask(bench, candidates))
        own, others = search_effects(bench, chosen[-1].mask, draws)
        effects.append(own)
        controls += others
        bench.release()
    return Shortlist(chosen, pd.DataFrame(effects), pd.DataFrame(controls))
