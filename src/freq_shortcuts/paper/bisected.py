"""Scores for a model without gradients, from the removal of whole regions."""

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import log_odds, loss_of
from freq_shortcuts.paper.bisection import affordable_images, bisect
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.utils.progress import Advance


def bisected_rises(evaluator: Evaluator, images: Tensor, label: int, budget: int) -> Tensor:
    clean = loss_of(log_odds(evaluator.clean(images), label))

    def rise(region: Tensor) -> Tensor:
        return (
            loss_of(log_odds(evaluator.edited(images, lambda x: filtered(x, ~region)), label))
            - clean
        )

    grid = evaluator.grid
    return bisect(grid, rise, torch.ones(grid.count), images, budget // len(images) - 1)


def bisected_scores(
    runner: JobRunner, images: ImageSet, label: int, weights: Tensor, advance: Advance, budget: int
) -> Tensor:
    """`[R, F]`: the rise in loss on the first images, averaged with each row of `weights`."""
    count = affordable_images(len(images), budget)
    rise = runner.run(bisected_rises, images.inputs(slice(count)), label, budget)
    advance(budget)
    used = weights[:, :count]
    return used / used.sum(1, keepdim=True).clamp(min=1e-30) @ rise
