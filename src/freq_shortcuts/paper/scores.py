"""Frequency scores by any method, and the dominant frequency maps that follow from them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.models.evaluator import GRADIENT_COST, Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.paper.agreement import estimated_overlap
from freq_shortcuts.paper.bisected import bisected_scores
from freq_shortcuts.paper.exact import exact_scores
from freq_shortcuts.paper.gradient import gradient_scores
from freq_shortcuts.paper.ranking import Ranking, resampling_weights
from freq_shortcuts.paper.screened import screened_scores
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.spectrum.masks import top_mask
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.progress import duration, progress, say
from freq_shortcuts.utils.records import Record

Method = Literal["auto", "exact", "gradient", "screened", "bisected"]
_FLOPS_A_CLASS = 1.2e13  # about a minute on two modest cores


@dataclass(frozen=True, eq=False)
class FrequencyScores(Record):
    """The rise in each class's mean loss when one frequency is removed.

    Attributes:
        values: float `[K, H, W]`, centred. Both members of a pair hold its score.
        method: `exact`, `gradient`, `screened` or `bisected`.
        evaluations: what the scores cost, in forward passes of one image.
        stability: `[K, F]`, see `Ranking`.
        agreement: `[K, 3]`, if asked for: the estimated share of each class's top 5% that the exact
            sweep would put there too, and the ends of its 95% interval.
    """

    values: Tensor
    method: str
    evaluations: int
    stability: Tensor
    agreement: Tensor | None = None

    @property
    def approximate(self) -> bool:
        return self.method != "exact"

    @property
    def description(self) -> str:
        if self.agreement is not None:
            overlap, low, high = self.agreement.mean(0)
            share = f"about {overlap:.0%} of the exact top 5%, from {low:.0%} to {high:.0%}"
            return f"{self.method} (approximate, with {share})"
        return f"{self.method} (approximate)" if self.approximate else self.method

    def __repr__(self) -> str:
        shape = list(self.values.shape)
        return f"FrequencyScores({shape}, {self.description}, {self.evaluations:,} evaluations)"


def default_budget(flops: int) -> int:
    """Evaluations a class. It follows from FLOPs and not from a clock, so that reruns agree."""
    return max(1, round(_FLOPS_A_CLASS / flops))


def chosen_method(evaluator: Evaluator, images: ImageSource, method: Method, budget: int) -> str:
    sweep = int(torch.bincount(images.labels).max()) * evaluator.grid.count
    chosen: str = method
    if method == "auto":
        approximate = "screened" if evaluator.has_gradients else "bisected"
        chosen = "exact" if sweep <= budget else approximate
    if chosen in ("gradient", "screened") and not evaluator.has_gradients:
        raise InputError(
            f"The method '{chosen}' needs gradients, which this model doesn't give. Pass a "
            "differentiable model, or set method=auto."
        )
    return chosen


def score_frequencies(
    runner: JobRunner,
    images: ImageSet,
    method: Method,
    budget: int,
    tops: Sequence[float],
    seed: int,
    checked: int = 0,
) -> FrequencyScores:
    """With `checked`, that many frequencies a class are evaluated exactly, for the `agreement`."""
    evaluator, before = runner.evaluator, runner.evaluations
    chosen = chosen_method(evaluator, images, method, budget)
    counts = torch.bincount(images.labels)
    sweep, first_order = counts * evaluator.grid.count, counts * GRADIENT_COST
    screening = first_order.clamp(min=budget).minimum(sweep + first_order)
    costs = {"exact": sweep, "gradient": first_order, "screened": screening}
    total = int(costs.get(chosen, torch.full_like(counts, budget)).sum())
    why, here = "", " on this machine alone" * (evaluator.settings.cluster is not None)
    if method == "auto" and chosen != "exact":
        why = f" The exact sweep would take {int(sweep.max()):,} a class; the budget is {budget:,}."
    each = seconds_per_evaluation(evaluator, images)
    say(
        f"Scoring frequencies by the {chosen} method{' (approximate)' * (chosen != 'exact')} on "
        f"{evaluator.device.type}: up to {total:,} evaluations, about "
        f"{duration(total * each)}{here}.{why}"
    )
    values = torch.empty(len(counts), evaluator.grid.count, dtype=torch.float64)
    stability = torch.empty(len(counts), evaluator.grid.count)
    scorers: dict[str, Callable[..., Tensor]] = {
        "exact": exact_scores,
        "gradient": gradient_scores,
        "screened": partial(screened_scores, budget=budget, tops=tops),
        "bisected": partial(bisected_scores, budget=budget),
    }
    with progress("Scoring frequencies", total) as advance:

        def rank(label: int) -> Ranking:
            own = images.of_class(label)
            weights = resampling_weights(len(own), seed, label)
            return Ranking.of(scorers[chosen](runner, own, label, weights, advance))

        for label, ranked in enumerate(runner.each_class(rank)):
            values[label], stability[label] = ranked.scores, ranked.stability
    spent, agreement = runner.evaluations - before, None
    if checked and chosen != "exact":
        cost = min(checked, evaluator.grid.count) * len(images)
        say(
            f"Checking the scores: up to {cost:,} evaluations, about {duration(cost * each)}{here}."
        )
        with progress("Checking the scores", cost) as advance:

            def check(c: int) -> Tensor:
                own = images.of_class(c)
                return estimated_overlap(runner, own, c, values[c], checked, seed, advance)

            agreement = torch.stack(runner.each_class(check))
    return FrequencyScores(evaluator.grid.to_map(values), chosen, spent, stability, agreement)


def seconds_per_evaluation(evaluator: Evaluator, images: ImageSet) -> float:
    """Timed on one batch, for telling the user. No result depends on it."""
    batch = images.inputs(slice(evaluator.batch_size))
    for _ in range(2):  # the first pass warms up
        start = time.perf_counter()
        evaluator.clean(batch)
    return (time.perf_counter() - start) / len(batch)


def dominant_frequency_maps(scores: FrequencyScores | Tensor, top: float = 0.05) -> Tensor:
    """bool `[K, H, W]`: each class's best-scoring frequencies, the share `top` of them all."""
    if not 0 < top <= 1:
        raise InputError(f"top is {top}. Give a share of the frequencies, such as 0.05 for 5%.")
    values = scores.values if isinstance(scores, FrequencyScores) else torch.as_tensor(scores)
    grid = grid_of(values)
    return grid.to_map(top_mask(grid.from_map(values), grid.size_of(top)))
