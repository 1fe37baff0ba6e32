"""How well approximate scores agree with exact ones, estimated from a sample of frequencies."""

from collections.abc import Sequence

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import log_odds, loss_of
from freq_shortcuts.paper.exact import cell_odds, cells_a_job
from freq_shortcuts.spectrum.masks import ranking
from freq_shortcuts.utils.fingerprints import generator
from freq_shortcuts.utils.progress import Advance

TOP = 0.05  # the share of the frequencies on which the two rankings are compared
FEWEST_FREQUENCIES = 20  # the smallest sample that the settings accept
# The approximate ranking is cut into strata, which end at these shares of the frequencies.
# The very bottom has its own: a strong frequency can have the wrong sign to first order.
_STRATUM_ENDS = (TOP, 2 * TOP, 6 * TOP, 1 - TOP)
_SAMPLE_SHARES = (0.4, 0.2, 0.15, 0.1, 0.15)  # each stratum's part of the sample
_BOOTSTRAP_DRAWS = 400


def summed_rises(evaluator: Evaluator, images: Tensor, label: int, frequencies: Tensor) -> Tensor:
    """Return the rise in loss without each of the `frequencies`, summed over the `images`."""
    rows = torch.arange(len(images)).repeat_interleave(len(frequencies))
    odds = cell_odds(evaluator, images, label, rows, frequencies.repeat(len(images)))
    clean_loss = loss_of(log_odds(evaluator.clean(images), label))
    return (loss_of(odds).view(len(images), -1) - clean_loss[:, None]).sum(0)


def exact_at(
    runner: JobRunner, images: ImageSet, label: int, frequencies: Tensor, advance: Advance
) -> Tensor:
    """Return the exact scores of just these `frequencies`: the mean rise in loss without each."""
    images_per_job = max(1, cells_a_job(runner.evaluator) // len(frequencies))
    blocks = torch.arange(len(images)).split(images_per_job)
    tasks = ((images.inputs(rows), label, frequencies) for rows in blocks)
    total = torch.zeros(len(frequencies), dtype=torch.float64)
    for rows, rise in zip(blocks, runner.map(summed_rises, tasks), strict=True):
        total += rise
        advance(len(rows) * len(frequencies))
    return total / len(images)


def estimated_overlap(
    runner: JobRunner,
    images: ImageSet,
    label: int,
    scores: Tensor,
    count: int,
    seed: int,
    advance: Advance,
) -> Tensor:
    """Return the share of the top 5% of `scores [F]` in the exact top 5%, and its 95% interval.

    A stratified sample of about `count` frequencies is evaluated on every image, most of them near
    the top. Each stands for its stratum of the ranking, and the interval comes from drawing their
    weights anew. The result is `[estimate, low, high]`.
    """
    grid = runner.evaluator.grid
    rng = generator("agreement", seed, label)
    strata = ranking(scores).tensor_split([grid.size_of(share) for share in _STRATUM_ENDS])
    samples = []
    for stratum, share in zip(strata, _SAMPLE_SHARES, strict=True):
        shuffled = torch.randperm(len(stratum), generator=rng)
        samples.append(stratum[shuffled[: round(share * count)]])

    exact_order = ranking(exact_at(runner, images, label, torch.cat(samples), advance))
    weights = _bootstrap_weights(strata, samples, rng)[:, exact_order]

    # The exact top is filled from the best sampled frequency down, each with its weight.
    top_size = grid.size_of(TOP)
    weight_above = weights.cumsum(1) - weights
    weight_in_exact_top = (top_size - weight_above).clamp(min=0).minimum(weights)
    sampled_from_top = len(samples[0])
    is_in_approximate_top = exact_order < sampled_from_top
    overlaps = weight_in_exact_top[:, is_in_approximate_top].sum(1) / top_size

    low, high = overlaps[1:].quantile(torch.tensor([0.025, 0.975]))
    # A sample that shows no disagreement can't rule out a little: this is the rule of three.
    unseen = 0.0 if sampled_from_top == top_size else 3 / sampled_from_top
    return torch.stack([overlaps[0], low.clamp(max=1 - unseen), high]).clamp(0, 1)


def _bootstrap_weights(
    strata: Sequence[Tensor], samples: Sequence[Tensor], rng: torch.Generator
) -> Tensor:
    """Return `[1 + draws, sampled]`: how many frequencies each sampled one stands for.

    In the first row, a stratum's size is shared out evenly among its sample. In the others it is
    shared out at random, as in the Bayesian bootstrap.
    """
    weights = []
    for stratum, sample in zip(strata, samples, strict=True):
        draws = torch.empty(1 + _BOOTSTRAP_DRAWS, len(sample)).exponential_(generator=rng)
        draws[0] = 1
        weights.append(len(stratum) * draws / draws.sum(1, keepdim=True))
    return torch.cat(weights, dim=1)
