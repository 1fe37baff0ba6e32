"""How well approximate scores agree with exact ones, estimated from a sample of frequencies."""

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

TOP = 0.05
FEWEST_FREQUENCIES = 20
# The approximate ranking is cut at these shares, and each stretch gets this part of the sample.
# The very bottom has its own: a strong frequency can have the wrong sign to first order.
_STRETCHES = ((TOP, 0.4), (2 * TOP, 0.2), (6 * TOP, 0.15), (1 - TOP, 0.1), (1.0, 0.15))
_DRAWS = 400


def summed_rises(evaluator: Evaluator, images: Tensor, label: int, frequencies: Tensor) -> Tensor:
    rows = torch.arange(len(images)).repeat_interleave(len(frequencies))
    odds = cell_odds(evaluator, images, label, rows, frequencies.repeat(len(images)))
    clean = loss_of(log_odds(evaluator.clean(images), label))
    return (loss_of(odds).view(len(images), -1) - clean[:, None]).sum(0)


def exact_at(
    runner: JobRunner, images: ImageSet, label: int, frequencies: Tensor, advance: Advance
) -> Tensor:
    """The exact scores of just these `frequencies`."""
    blocks = torch.arange(len(images)).split(
        max(1, cells_a_job(runner.evaluator) // len(frequencies))
    )
    total = torch.zeros(len(frequencies), dtype=torch.float64)
    tasks = ((images.inputs(rows), label, frequencies) for rows in blocks)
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
    """The share of the top 5% of `scores [F]` that is in the exact top 5%, and its 95% interval.

    About `count` frequencies are evaluated on every image, most of them near the top. Each stands
    for its stretch of the ranking, and the interval comes from drawing their weights anew.
    """
    grid, rng = runner.evaluator.grid, generator("agreement", seed, label)
    ends = [grid.size_of(share) for share, _ in _STRETCHES[:-1]]
    stretches = ranking(scores).tensor_split(ends)
    samples = [
        stretch[torch.randperm(len(stretch), generator=rng)[: round(part * count)]]
        for stretch, (_, part) in zip(stretches, _STRETCHES, strict=True)
    ]
    order = ranking(exact_at(runner, images, label, torch.cat(samples), advance))
    lots = (torch.empty(1 + _DRAWS, len(s)).exponential_(generator=rng) for s in samples)
    weights = []
    for lot, stretch in zip(lots, stretches, strict=True):
        lot[0] = 1
        weights.append(len(stretch) * lot / lot.sum(1, keepdim=True))
    weight = torch.cat(weights, dim=1)[:, order]
    inside = (ends[0] - (weight.cumsum(1) - weight)).clamp(min=0).minimum(weight)
    overlap = inside[:, order < len(samples[0])].sum(1) / ends[0]
    low, high = overlap[1:].quantile(torch.tensor([0.025, 0.975]))
    # A sample that shows no disagreement can't rule out a little.
    unseen = 0.0 if len(samples[0]) == ends[0] else 3 / len(samples[0])
    return torch.stack([overlap[0], low.clamp(max=1 - unseen), high]).clamp(0, 1)
