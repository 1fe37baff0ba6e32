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
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import Result
from freq_shortcuts.search.contrast import contrast_search
from freq_shortcuts.search.hfss import hfss_mask
from freq_shortcuts.search.learned import learned_mask
from freq_shortcuts.search.marks import find_marks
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
from freq_shortcuts.verdicts.trials import Bench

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
    settings, checked = task.settings, task.settings.check_frequencies or 0
    return score_frequencies(
        task.runner, task.search, settings.method, task.budget, settings.tops, task.seed, checked
    )


def find_masks(task: AuditTask, scores: FrequencyScores) -> Searches:
    """The paper's DFMs, and the masks of the searches that the settings name."""
    grid, settings = task.subject.evaluator.grid, task.settings
    names = list(dict.fromkeys(("dfm", *settings.search)))

    def search(name: str, sample: ClassSample) -> Search:
        if name == "contrast":
            return contrast_search(task.runner, sample, task.seed, task.budget)
        if name != "dfm":
            return _optimised(task, name, sample)
        label = sample.label
        ranked = Ranking(grid.from_map(scores.values[label]), scores.stability[label])
        sizes = candidate_sizes(grid.count, _SIZES) if name in settings.search else []
        masks = {top: ranked.top(grid.size_of(top)) for top in settings.tops}
        return Search(masks, candidates_from(name, ranked, sizes), {})

    found = task.each_class(
        "Searching for masks", lambda c: [search(n, task.sample(task.search, c)) for n in names]
    )
    return dict(zip(names, map(list, zip(*found, strict=True)), strict=True))


def _optimised(task: AuditTask, name: str, sample: ClassSample) -> Search:
    """A search that optimises a kept mask runs thrice: on the class, a resample, other classes."""
    grid, settings = task.subject.evaluator.grid, task.settings
    if name == "learned":
        job, options, top = learned_mask, settings.learned, settings.learned.top
    else:
        job, options, top = hfss_mask, settings.hfss, settings.hfss.nominal_top(grid)  # type: ignore[assignment]
    own, others = sample.tensors()
    count = len(own)
    resample = torch.randint(count, (count,), generator=generator(name, task.seed, sample.label))
    tasks = [
        (images, sample.label, options, task.seed + number)
        for number, images in enumerate((own, own[resample], others))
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


def choice(
    evaluator: Evaluator, sample: ClassSample, candidates: list[Candidate], draws: int, seed: int
) -> Result:
    with Bench(evaluator, sample, seed) as bench:
        chosen = choose_mask(bench, candidates)
        effects, controls = search_effects(bench, chosen, draws)
    return {"number": candidates.index(chosen), "effects": effects, "controls": controls}


def choose_masks(task: AuditTask, searches: Searches) -> Shortlist:
    draws = math.ceil(_CONTROL_CASES / len(task.images.class_names))

    def choose(label: int) -> tuple[Candidate, Result]:
        sample = task.sample(task.search, label).held()
        marks = find_marks(sample, task.seed)
        candidates = [c for found in searches.values() for c in found[label].candidates] + marks
        result = task.runner.run(choice, sample, candidates, draws, task.seed)
        return candidates[result["number"]], result

    chosen, results = zip(*task.each_class("Choosing masks", choose), strict=True)
    effects = pd.DataFrame(result["effects"] for result in results)
    controls = pd.DataFrame(row for result in results for row in result["controls"])
    return Shortlist(list(chosen), effects, controls)
