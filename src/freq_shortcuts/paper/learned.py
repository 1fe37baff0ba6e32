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


class LearnedSettings(Settings):
    top: float = Field(default=0.05, gt=0, le=1)
    steps: PositiveInt = 60
    batch_size: PositiveInt = 8
    learning_rate: PositiveFloat = 0.1

    def nominal_top(self, grid: FrequencyGrid) -> float:
        return self.top


def learned_mask(
    evaluator: Evaluator, images: Tensor, label: int, settings: LearnedSettings, seed: int
) -> Tensor:
    """bool `[F]`: the frequencies with the best of the scores that it learns.

    Each step keeps the k best-scoring frequencies and passes the loss's gradient straight through
    that choice to the scores, while k shrinks from all frequencies to `settings.top` of them.
    """
    grid, rng = evaluator.grid, generator("learned", seed, label)
    scores = torch.zeros(grid.count)
    optimiser = torch.optim.Adam([scores], settings.learning_rate, eps=1e-12)
    for step in range(settings.steps):
        done = step / settings.steps
        size = grid.size_of(settings.top ** min(1.0, done / _ANNEALED_SHARE))
        rows = torch.randperm(len(images), generator=rng)[: settings.batch_size]
        batch = evaluator.placed(images[rows])
        odds, gradient = evaluator.gradients(filtered(batch, top_mask(scores, size)), label)
        weight = torch.softmax(torch.nn.functional.logsigmoid(-odds), 0).float()
        descent = weight @ inner_products(gradient, batch).cpu().float()
        scores.grad = -descent / descent.norm().clamp(min=1e-30)
        optimiser.param_groups[0]["lr"] = settings.learning_rate * min(1.0, 2.5 * (1 - done))
        optimiser.step()
    return top_mask(scores, grid.size_of(settings.top))
