"""The finders that the setting `search` can name, and those that every audit uses."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.cues.contrast import contrast_search
from freq_shortcuts.cues.cue import Candidate, Finder, Means
from freq_shortcuts.cues.hfss import hfss_mask
from freq_shortcuts.cues.learned import learned_mask
from freq_shortcuts.cues.marks import find_marks
from freq_shortcuts.cues.masks import Mask, best_masks, candidate_sizes
from freq_shortcuts.cues.ranking import Ranking
from freq_shortcuts.images.class_sample import ClassSample


def _by_score(sample: ClassSample, means: Means) -> list[Candidate]:
    """The frequencies that the paper's scores put first."""
    grid, scores = means.runner.evaluator.grid, means.settings["dfm"]
    ranked = Ranking(grid.from_map(scores.values[sample.label]), scores.stability[sample.label])
    return best_masks(grid, ranked, candidate_sizes(grid.count))


def _optimising(name: str, job: Callable[..., dict[str, Tensor]]) -> Finder:
    """A search that optimises a kept mask runs thrice: on the class, a resample, other classes."""

    def find(sample: ClassSample, means: Means) -> list[Candidate]:
        grid, options = means.runner.evaluator.grid, means.settings[name]
        own, others = sample.tensors()
        rng = generator(name, means.seed, sample.label)
        resample = own[torch.randint(len(own), (len(own),), generator=rng)]
        tasks: list[Any] = [
            (images, sample.label, options, means.seed + number)
            for number, images in enumerate((own, resample, others))
        ]
        found, again, painted = means.runner.map(job, tasks)
        ranked = Ranking.of(torch.stack([found["scores"], again["scores"]]))
        impostor = Ranking.of(painted["scores"].expand(2, -1))
        final = Candidate(Mask.on(grid, found["mask"]), reported=options.nominal_top(grid))
        sizes = sorted({*candidate_sizes(grid.count), final.cue.size})
        return [
            replace(candidate, painted=Mask.on(grid, impostor.top(candidate.cue.size)))
            for candidate in (final, *best_masks(grid, ranked, sizes))
        ]

    return find


SEARCHES: dict[str, Finder] = {
    "dfm": _by_score,
    "contrast": contrast_search,
    "learned": _optimising("learned", learned_mask),
    "hfss": _optimising("hfss", hfss_mask),
}
ALWAYS: dict[str, Finder] = {"mark": lambda sample, means: find_marks(sample, means.seed)}
