"""First-order scores: one backward pass gives every frequency of an image."""

from collections.abc import Iterator

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import GRADIENT_COST, Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.spectrum.filtering import inner_products
from freq_shortcuts.utils.progress import Advance


def first_order(evaluator: Evaluator, images: Tensor, label: int) -> dict[str, Tensor]:
    """Return what one backward pass tells about each image.

    Returns:
        `odds [N]`, the class's log-odds; `change [N, F]`, their first-order change when a frequency
        is removed; and `slope [N]`, the root mean square of their gradient.
    """
    images = evaluator.placed(images)
    odds, gradient = evaluator.gradients(images, label)
    slope = gradient.flatten(1).square().mean(1).sqrt()
    change = -inner_products(gradient, images)
    return {"odds": odds, "change": change.cpu(), "slope": slope.cpu()}


def first_order_batches(
    runner: JobRunner, images: ImageSet, label: int, advance: Advance
) -> Iterator[tuple[slice, dict[str, Tensor]]]:
    """Yield each batch's slice of the `images`, with its result of `first_order`."""
    results = runner.map(first_order, ((batch, label) for batch in images.batches()))
    for part, result in zip(images.slices(), results, strict=True):
        advance(GRADIENT_COST * len(result["odds"]))
        yield part, result


def gradient_scores(runner: JobRunner, images: ImageSet, label: int, advance: Advance) -> Tensor:
    """Return `[F]`: the first-order rise in the images' mean loss without each frequency."""
    total = torch.zeros(runner.evaluator.grid.count, dtype=torch.float64)
    for _, result in first_order_batches(runner, images, label, advance):
        loss_per_odds = -torch.sigmoid(-result["odds"])  # the derivative of the cross-entropy
        total += loss_per_odds @ result["change"].double()
    return total / len(images)
