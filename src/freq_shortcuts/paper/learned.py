"""A mask learned by gradient steps: the few frequencies that are enough for the class."""

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.spectrum.filtering import filtered, inner_products
from freq_shortcuts.spectrum.grid import FrequencyGrid
from freq_shortcuts.spectrum.masks import top_mask
from freq_shortcuts.utils.config import Settings
from freq_shortcuts.utils.fingerprints import generator

_ANNEALED_SHARE = 0.6  # of the steps; the rest are taken at the final size
_DECAY_SLOPE = 2.5  # so that the learning rate falls to 0 over those remaining steps


class LearnedSettings(Settings):
    """The settings of a learned mask. `top` is its final size, as a share of the frequencies."""

    top: float = Field(default=0.05, gt=0, le=1)
    steps: PositiveInt = 60
    batch_size: PositiveInt = 8
    learning_rate: PositiveFloat = 0.1

    def nominal_top(self, grid: FrequencyGrid) -> float:
        """Return the share of the frequencies that the mask holds, on any grid."""
        return self.top


def learned_mask(
    evaluator: Evaluator, images: Tensor, label: int, settings: LearnedSettings, seed: int
) -> Tensor:
    """Return bool `[F]`: the frequencies with the best scores, after learning those scores.

    Each step keeps the k best-scoring frequencies and passes the loss's gradient straight through
    that choice to the scores, while k shrinks from all frequencies to `settings.top` of them.
    """
    grid = evaluator.grid
    rng = generator("learned", seed, label)
    scores = torch.zeros(grid.count)
    optimiser = torch.optim.Adam([scores], settings.learning_rate, eps=1e-12)
    for step in range(settings.steps):
        share_done = step / settings.steps
        size = grid.size_of(settings.top ** min(1.0, share_done / _ANNEALED_SHARE))
        rows = torch.randperm(len(images), generator=rng)[: settings.batch_size]
        batch = evaluator.placed(images[rows])
        scores.grad = _loss_gradient(evaluator, batch, label, top_mask(scores, size))
        decay = min(1.0, _DECAY_SLOPE * (1 - share_done))
        optimiser.param_groups[0]["lr"] = settings.learning_rate * decay
        optimiser.step()
    return top_mask(scores, grid.size_of(settings.top))


def _loss_gradient(evaluator: Evaluator, batch: Tensor, label: int, mask: Tensor) -> Tensor:
    """Return `[F]`: the gradient of the masked batch's loss with respect to `mask`, at length 1."""
    odds, gradient = evaluator.gradients(filtered(batch, mask), label)
    # An image's loss changes by sigmoid(-odds) per unit of log-odds. These are scaled to sum to 1.
    image_weights = torch.softmax(torch.nn.functional.logsigmoid(-odds), 0).float()
    descent = image_weights @ inner_products(gradient, batch).cpu().float()
    direction: Tensor = -descent / descent.norm().clamp(min=1e-30)
    return direction
