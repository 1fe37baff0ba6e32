"""Hierarchical frequency shortcut search (arXiv 2503.03519): random search, coarse to fine."""

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.outputs import log_odds, loss_of
from freq_shortcuts.spectrum.filtering import from_spectrum, half_spectrum
from freq_shortcuts.spectrum.grid import FrequencyGrid
from freq_shortcuts.utils.config import Settings
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import generator

_MASKS_AT_ONCE = 200


class HfssSettings(Settings):
    """If there are more stages than entries in `candidates`, the last entry is repeated."""

    candidates: tuple[PositiveInt, ...] = Field(default=(200, 800, 2000, 2000), min_length=1)
    patch_sizes: tuple[PositiveInt, ...] | None = Field(
        default=None, min_length=1
    )  # None: by image size
    keep: float = Field(default=0.6, gt=0, lt=1)
    parents: PositiveInt = 10
    images: PositiveInt = 8  # that each candidate is rated on

    def stages(self, grid: FrequencyGrid) -> list[tuple[int, int]]:
        """Each stage's patch size and number of candidates."""
        side = min(grid.height, grid.width)
        divisors = (4, 8, 16, 32) if side <= 64 else (4, 8, 16, 28, 56, 112)
        sizes = self.patch_sizes or tuple(max(1, round(side / d)) for d in divisors)
        if len(self.candidates) > len(sizes):
            raise InputError(
                f"hfss.candidates has {len(self.candidates)} entries for {len(sizes)} stages. "
                "Shorten it, or set hfss.patch_sizes."
            )
        counts = (*self.candidates, *self.candidates[-1:] * len(sizes))
        return list(zip(sizes, counts, strict=False))

    def nominal_top(self, grid: FrequencyGrid) -> float:
        """About the share of the frequencies that is left after the last stage."""
        return round(self.keep ** len(self.stages(grid)), 4)


def hfss_mask(
    evaluator: Evaluator, images: Tensor, label: int, settings: HfssSettings, seed: int
) -> Tensor:
    """bool `[F]`: the mask with the lowest class loss."""
    grid, rng = evaluator.grid, generator("hfss", seed, label)
    best = torch.ones(1, grid.count, dtype=torch.bool)
    for size, count in settings.stages(grid):
        batch = images[torch.randperm(len(images), generator=rng)[: settings.images]]
        tilings = (grid.patches(size), grid.patches(size, shift=size // 2))
        parents, best, losses = best, best[:0], torch.empty(0, dtype=torch.float64)
        for numbers in torch.arange(count).split(_MASKS_AT_ONCE):
            masks = torch.stack(
                [_child(parents, tilings[n % 2], settings.keep, rng) for n in numbers.tolist()]
            )
            odds = log_odds(_crossed(evaluator, batch, masks), label)
            losses = torch.cat([losses, loss_of(odds).view(len(masks), -1).mean(1)])
            order = losses.argsort(stable=True)[: settings.parents]
            best, losses = torch.cat([best, masks])[order], losses[order]
    return best[0].clone()


def _crossed(evaluator: Evaluator, images: Tensor, masks: Tensor) -> Tensor:
    """Logits of all the images under the first mask, then under the second, and so on."""
    spectrum = half_spectrum(evaluator.placed(images))
    mask, image = torch.cartesian_prod(torch.arange(len(masks)), torch.arange(len(images))).T
    return evaluator.logits(
        len(mask), lambda p: from_spectrum(spectrum[image[p]], masks[mask[p]], evaluator.grid)
    )


def _child(parents: Tensor, patch_of: Tensor, keep: float, rng: torch.Generator) -> Tensor:
    parent = parents[int(torch.randint(len(parents), (), generator=rng))]
    inside = patch_of[parent].unique()
    chosen = inside[torch.randperm(len(inside), generator=rng)[: max(1, round(keep * len(inside)))]]
    return parent & torch.isin(patch_of, chosen)
