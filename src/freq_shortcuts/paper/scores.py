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
        stability: None, except in results that earlier versions stored. There it is `[K, F]`, and
            entry `k - 1` is the share of the top k that resampling the images leaves there.
        agreement: `[K, 3]`, if asked for: the estimated share of each class's top 5% that the exact
            sweep would put there too, and the ends of its 95% interval.

    Examples:
        >>> scores = FrequencyScores(torch.zeros(2, 8, 8), "gradient", evaluations=30)
        >>> scores
        FrequencyScores([2, 8, 8], gradient (approximate), 30 evaluations)
        >>> scores.approximate
        True
    """

    values: Tensor
    method: str
    evaluations: int
    stability: Tensor | None = None
    agreement: Tensor | None = None

    @property
    def approximate(self) -> bool:
        """Whether the scores are estimates, and not those of the exact sweep."""
        return self.method != "exact"

    @property
    def description(self) -> str:
        """The method in words, with its agreement with the exact sweep if that was measured."""
        if self.agreement is not None:
            overlap, low, high = self.agreement.mean(0)
            share = f"about {overlap:.0%} of the exact top 5%, from {low:.0%} to {high:.0%}"
            return f"{self.method} (approximate, with {share})"
        return f"{self.method} (approximate)" if self.approximate else self.method

    def __repr__(self) -> str:
        shape = list(self.values.shape)
        return f"FrequencyScores({shape}, {self.description}, {self.evaluations:,} evaluations)"


def default_budget(flops: int) -> int:
    """Return the evaluations that a class gets, for a model that takes `flops` an image.

    It follows from FLOPs and not from a clock, so that reruns agree.
    """
    return max(1, round(_FLOPS_A_CLASS / flops))


def chosen_method(evaluator: Evaluator, images: ImageSource, method: Method, budget: int) -> str:
    """Return the method to score with, and refuse one that needs gradients which the model lacks.

    `auto` becomes the exact sweep if that of the largest class fits the `budget`.
    """
    largest_sweep = _largest_sweep(evaluator, images)
    if method == "auto":
        approximate = "screened" if evaluator.has_gradients else "bisected"
        return "exact" if largest_sweep <= budget else approximate
    if method in ("gradient", "screened") and not evaluator.has_gradients:
        raise InputError(
            f"The method '{method}' needs gradients, which this model doesn't give. Pass a "
            "differentiable model, or set method=auto."
        )
    return method


def score_frequencies(
    runner: JobRunner,
    images: ImageSet,
    method: Method,
    budget: int,
    tops: Sequence[float],
    seed: int,
    checked: int = 0,
) -> FrequencyScores:
    """Return every class's frequency scores, after telling the user how long they will take.

    Args:
        budget: the evaluations that an approximate method may spend on each class.
        tops: the sizes of the DFMs, as shares of the frequencies. Screening aims at their edges.
        seed: for the choice of the `checked` frequencies.
        checked: how many frequencies a class are evaluated exactly, for the `agreement`.
    """
    evaluator = runner.evaluator
    evaluations_before = runner.evaluations
    chosen = chosen_method(evaluator, images, method, budget)
    cost = _most_evaluations(evaluator, images, chosen, budget)
    seconds_each = seconds_per_evaluation(evaluator, images)

    message = f"Scoring frequencies by the {chosen} method"
    if chosen != "exact":
        message += " (approximate)"
    message += f" on {evaluator.device.type}: {_describe_cost(evaluator, cost, seconds_each)}."
    if method == "auto" and chosen != "exact":
        sweep = _largest_sweep(evaluator, images)
        message += f" The exact sweep would take {sweep:,} a class; the budget is {budget:,}."
    say(message)

    scorers: dict[str, Callable[..., Tensor]] = {
        "exact": exact_scores,
        "gradient": gradient_scores,
        "screened": partial(screened_scores, budget=budget, tops=tops),
        "bisected": partial(bisected_scores, budget=budget),
    }
    with progress("Scoring frequencies", cost) as advance:

        def score_class(label: int) -> Tensor:
            return scorers[chosen](runner, images.of_class(label), label, advance)

        values = torch.stack(runner.each_class(score_class))
    evaluations = runner.evaluations - evaluations_before

    agreement = None
    if checked and chosen != "exact":
        agreement = _check_scores(runner, images, values, checked, seed, seconds_each)
    return FrequencyScores(evaluator.grid.to_map(values), chosen, evaluations, agreement=agreement)


def _largest_sweep(evaluator: Evaluator, images: ImageSource) -> int:
    """Return the evaluations that the exact sweep of the largest class takes."""
    return int(torch.bincount(images.labels).max()) * evaluator.grid.count


def _most_evaluations(evaluator: Evaluator, images: ImageSet, method: str, budget: int) -> int:
    """Return the most evaluations that `method` takes for all classes, with `budget` for each."""
    class_sizes = torch.bincount(images.labels)
    sweep = class_sizes * evaluator.grid.count
    gradients = class_sizes * GRADIENT_COST
    costs = {
        "exact": sweep,
        "gradient": gradients,
        "screened": gradients.clamp(min=budget).minimum(sweep + gradients),
        "bisected": torch.full_like(class_sizes, budget),
    }
    return int(costs[method].sum())


def _describe_cost(evaluator: Evaluator, evaluations: int, seconds_each: float) -> str:
    """Return words such as "up to 1,000 evaluations, about ...", with the time that they take."""
    words = f"up to {evaluations:,} evaluations, about {duration(evaluations * seconds_each)}"
    if evaluator.settings.cluster is not None:
        words += " on this machine alone"
    return words


def _check_scores(
    runner: JobRunner, images: ImageSet, scores: Tensor, count: int, seed: int, seconds_each: float
) -> Tensor:
    """Return `[K, 3]`: the agreement of `scores [K, F]` with `count` exact ones for each class."""
    cost = min(count, runner.evaluator.grid.count) * len(images)
    say(f"Checking the scores: {_describe_cost(runner.evaluator, cost, seconds_each)}.")
    with progress("Checking the scores", cost) as advance:

        def check_class(label: int) -> Tensor:
            own = images.of_class(label)
            return estimated_overlap(runner, own, label, scores[label], count, seed, advance)

        return torch.stack(runner.each_class(check_class))


def seconds_per_evaluation(evaluator: Evaluator, images: ImageSet) -> float:
    """Return the model's time for one image, for telling the user. No result depends on it."""
    batch = images.inputs(slice(evaluator.batch_size))
    evaluator.clean(batch)  # to warm up
    start = time.perf_counter()
    evaluator.clean(batch)
    return (time.perf_counter() - start) / len(batch)


def dominant_frequency_maps(scores: FrequencyScores | Tensor, top: float = 0.05) -> Tensor:
    """Return each class's best-scoring frequencies, as centred bool masks `[K, H, W]`.

    Args:
        scores: the result of `frequency_scores`, or centred scores `[K, H, W]` of your own.
        top: the share of all frequencies to keep. Of two equal scores, the lower frequency wins.

    Examples:
        >>> scores = torch.zeros(1, 8, 8)
        >>> scores[0, 4, 2] = scores[0, 4, 6] = 1  # the two members of one frequency
        >>> dominant_frequency_maps(scores, top=0.03)[0].nonzero().tolist()
        [[4, 2], [4, 6]]
    """
    if not 0 < top <= 1:
        raise InputError(f"top is {top}. Give a share of the frequencies, such as 0.05 for 5%.")
    values = scores.values if isinstance(scores, FrequencyScores) else torch.as_tensor(scores)
    grid = grid_of(values)
    return grid.to_map(top_mask(grid.from_map(values), grid.size_of(top)))
