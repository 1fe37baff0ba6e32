"""Frequencies that speak for a class out of all proportion to their amplitude.

The paper's score favours strong frequencies, which carry the picture, and it vanishes on images
that the model is sure of. This search takes gradients of the log-odds, on blends of the class's
images with other classes', where the model is undecided and a cue tips it.
"""

import torch
from torch import Tensor

from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.cues.bisection import affordable_images, bisect
from freq_shortcuts.cues.cue import Candidate, Means
from freq_shortcuts.cues.masks import Mask, best_masks, candidate_sizes
from freq_shortcuts.cues.ranking import Ranking, resampling_weights
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.outputs import log_odds
from freq_shortcuts.spectrum.filtering import energy, inner_products
from freq_shortcuts.spectrum.grid import FrequencyGrid
from freq_shortcuts.spectrum.masks import band_numbers
from freq_shortcuts.spectrum.spikes import spikes

BLENDS = 3
_OF_THE_BUDGET, _FEWEST_BISECTED, _MOST_BISECTED = 8, 400, 10_000  # in evaluations
_REPORTED_SIZES = 4


def support(evaluator: Evaluator, own: Tensor, others: Tensor, label: int, seed: int) -> Tensor:
    """`[N, F]`: how much each frequency of each image adds to the log-odds, to first order."""
    rng, total = generator("contrast", seed, label), torch.zeros(())
    for step in range(BLENDS):
        share = (step + torch.rand(len(own), 1, 1, 1, generator=rng)) / BLENDS
        partners = others[torch.randint(len(others), (len(own),), generator=rng)]
        gradient = evaluator.gradients(share * own + (1 - share) * partners, label, True)[1]
        total = total + inner_products(gradient, own).float()
    return total / BLENDS


def bisected_support(
    evaluator: Evaluator, own: Tensor, others: Tensor, label: int, seed: int, budget: int
) -> Tensor:
    """Like `support`, by forward passes alone, on as many of the images as `budget` affords."""
    rng, cost = generator("contrast", seed, label), energy(others).mean(0)
    own = own[: affordable_images(len(own), budget)]
    share = torch.linspace(0.4, 1, len(own)).view(-1, 1, 1, 1).to(own)
    rest = (1 - share) * others[torch.randint(len(others), (len(own),), generator=rng)]
    blends = share * own + rest
    whole = log_odds(evaluator.clean(blends), label)

    def fall(region: Tensor) -> Tensor:
        without = Mask.on(evaluator.grid, ~region).put_on(rest, blends)
        return whole - log_odds(evaluator.clean(without), label)

    cost = cost + 1e-8 * energy(own).mean() + 1e-30
    return bisect(evaluator.grid, fall, cost, own, budget // len(own) - 1).float()


def contrast_search(sample: ClassSample, means: Means) -> list[Candidate]:
    """Two rankings, for sparse cues and for broad ones, and the best rings and band."""
    runner, seed, grid = means.runner, means.seed, means.runner.evaluator.grid
    own, others = sample.tensors()
    arguments = (own, others, sample.label, seed)
    if runner.evaluator.has_gradients:
        each = runner.run(support, *arguments)
    else:
        budget = min(max(means.budget // _OF_THE_BUDGET, _FEWEST_BISECTED), _MOST_BISECTED)
        each = runner.run(bisected_support, *arguments, budget)
    weights = resampling_weights(len(each), seed, sample.label).float()
    mean = weights @ each
    spread = (weights @ each.square() - mean.square()).clamp(min=0).sqrt()
    # The floor keeps frequencies that hold only rounding noise from looking efficient.
    cost = sample.other_energy + 1e-8 * sample.own_energy.mean() + 1e-30
    steadiness = mean.abs() / (spread + 0.1 * mean.abs() + 1e-30)
    steady = Ranking.of(mean / cost.sqrt() * steadiness)
    faint = Ranking.of(mean / cost**0.75)
    sizes = candidate_sizes(grid.count)
    candidates = best_masks(grid, steady, sorted({1, *sizes}))
    candidates += best_masks(grid, faint, sizes[2:])
    # A model that needs any one of several frequencies has a gradient for few of them.
    spiky = spikes(own, others) > 0
    for core in candidates[:2]:
        widened = Mask.on(grid, steady.top(core.cue.size) | spiky, steady.scores)
        candidates.append(Candidate(widened, core.stability))
    for family in _families(grid):
        masks = torch.stack(list(family.values())).float()
        best = (mean @ masks.T / (masks @ cost).sqrt()).argmax(1)
        shared = masks[best[1:]] @ masks[best[0]] / masks[best[0]].sum()
        band, mask = list(family.items())[int(best[0])]
        cue = Mask(mask, (grid.height, grid.width), steady.scores, band)
        candidates.append(Candidate(cue, float(shared.mean())))
    for size in candidate_sizes(grid.count, _REPORTED_SIZES):
        top = float(f"{size / grid.count:.4g}")
        candidates.append(Candidate(Mask.on(grid, steady.top(size)), reported=top))
    return candidates


def _families(grid: FrequencyGrid) -> list[dict[str, Tensor]]:
    """Narrow rings, wide rings and the paper's four bands, each by its description."""
    side = 2 * grid.nyquist

    def periods(inner: float, outer: float) -> str:
        if inner <= 0:
            return f"periods over {side / outer:.3g} px"
        if outer >= float(grid.radius.max()):
            return f"periods of {side / inner:.3g} px or less"
        return f"periods of {side / outer:.3g} to {side / inner:.3g} px"

    families = []
    for width in (max(1.0, grid.nyquist / 32), max(2.0, grid.nyquist / 10)):
        starts = torch.arange(width, max(grid.nyquist, 2 * width), width / 4).tolist()
        families.append(
            {
                f"the ring with {periods(r, r + width)}": (grid.radius >= r)
                & (grid.radius <= r + width)
                for r in starts
            }
        )
    edges = [*(grid.nyquist / 4 * n for n in range(4)), side]
    band = band_numbers(grid, "circular")
    families.append(
        {f"band B{b} ({periods(*edges[b - 1 : b + 1])})": band == b for b in range(1, 5)}
    )
    filled = ({name: mask for name, mask in family.items() if mask.any()} for family in families)
    return [family for family in filled if family]
