"""Scores for a model without gradients, from the removal of whole regions."""

from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import log_odds, loss_of
from freq_shortcuts.paper.bisection import affordable_images, bisect
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.utils.progress import Advance


def bisected_rises(evaluator: Evaluator, images: Tensor, label: int, budget: int) -> Tensor:
    """Return `[N, F]`: each image's rise in loss without each frequency, estimated by bisection.

    It takes at most about `budget` evaluations, including one of each unedited image.
    """
    clean_loss = loss_of(log_odds(evaluator.clean(images), label))

    def rise_without(region: Tensor) -> Tensor:
        logits = evaluator.edited(images, lambda batch: filtered(batch, ~region))
        return loss_of(log_odds(logits, label)) - clean_loss

    max_regions = budget // len(images) - 1
    return bisect(evaluator.grid, rise_without, images, max_regions)


def bisected_scores(
    runner: JobRunner, images: ImageSet, label: int, advance: Advance, budget: int
) -> Tensor:
    """Return `[F]`: the mean rise in loss on as many of the first images as `budget` allows."""
    count = affordable_images(len(images), budget)
    rises = runner.run(bisected_rises, images.inputs(slice(count)), label, budget)
    advance(budget)
    return rises.mean(0)
