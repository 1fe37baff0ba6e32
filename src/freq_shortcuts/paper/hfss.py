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

_MASKS_AT_ONCE = 200  # candidates that are held in memory together
_LARGEST_SMALL_SIDE = 64  # px
# Each stage's number of patches a side. They give the patch sizes that HFSS has at 32 and 224 px.
_PATCHES_A_SMALL_SIDE = (4, 8, 16, 32)
_PATCHES_A_LARGE_SIDE = (4, 8, 16, 28, 56, 112)


class HfssSettings(Settings):
    """The settings of the hierarchical search.

    Attributes:
        candidates: how many masks each stage tries. If there are more stages than entries, the
            last entry is repeated.
        patch_sizes: the side of each stage's patches. By default they follow from the image size.
        keep: the share of its parent's patches that a candidate keeps.
        parents: how many of a stage's best masks the next stage starts from.
        images: how many images each candidate is rated on.
    """

    candidates: tuple[PositiveInt, ...] = Field(default=(200, 800, 2000, 2000), min_length=1)
    patch_sizes: tuple[PositiveInt, ...] | None = Field(default=None, min_length=1)
    keep: float = Field(default=0.6, gt=0, lt=1)
    parents: PositiveInt = 10
    images: PositiveInt = 8

    def stages(self, grid: FrequencyGrid) -> list[tuple[int, int]]:
        """Return each stage's patch size and number of candidates."""
        sizes = self.patch_sizes or _default_patch_sizes(grid)
        if len(self.candidates) > len(sizes):
            raise InputError(
                f"hfss.candidates has {len(self.candidates)} entries for {len(sizes)} stages. "
                "Shorten it, or set hfss.patch_sizes."
            )
        repeats = (self.candidates[-1],) * (len(sizes) - len(self.candidates))
        return list(zip(sizes, self.candidates + repeats, strict=True))

    def nominal_top(self, grid: FrequencyGrid) -> float:
        """Return about the share of the frequencies that is left after the last stage."""
        return round(self.keep ** len(self.stages(grid)), 4)


def _default_patch_sizes(grid: FrequencyGrid) -> tuple[int, ...]:
    """Return the side of each stage's patches for this image size, from coarse to fine."""
    side = min(grid.height, grid.width)
    counts = _PATCHES_A_SMALL_SIDE if side <= _LARGEST_SMALL_SIDE else _PATCHES_A_LARGE_SIDE
    return tuple(max(1, round(side / count)) for count in counts)


def hfss_mask(
    evaluator: Evaluator, images: Tensor, label: int, settings: HfssSettings, seed: int
) -> Tensor:
    """Return bool `[F]`: the mask under which the class's `images` have the lowest loss.

    Each stage draws its candidates from within the best masks of the stage before, with smaller
    patches. The candidates take turns between an even tiling and a half-shifted one.
    """
    grid = evaluator.grid
    rng = generator("hfss", seed, label)
    parents = torch.ones(1, grid.count, dtype=torch.bool)
    for patch_size, n_candidates in settings.stages(grid):
        batch = images[torch.randperm(len(images), generator=rng)[: settings.images]]
        tilings = (grid.patches(patch_size), grid.patches(patch_size, shift=patch_size // 2))
        best_masks = torch.empty(0, grid.count, dtype=torch.bool)
        best_losses = torch.empty(0, dtype=torch.float64)
        for numbers in torch.arange(n_candidates).split(_MASKS_AT_ONCE):
            masks = torch.stack(
                [_child(parents, tilings[n % 2], settings.keep, rng) for n in numbers.tolist()]
            )
            losses = torch.cat([best_losses, _mean_losses(evaluator, batch, label, masks)])
            winners = losses.argsort(stable=True)[: settings.parents]
            best_masks = torch.cat([best_masks, masks])[winners]
            best_losses = losses[winners]
        parents = best_masks
    return parents[0].clone()


def _mean_losses(evaluator: Evaluator, images: Tensor, label: int, masks: Tensor) -> Tensor:
    """Return `[M]`: the mean loss of the `images` with only each of the `masks [M, F]` kept."""
    spectra = half_spectrum(evaluator.placed(images))
    pairs = torch.cartesian_prod(torch.arange(len(masks)), torch.arange(len(images)))
    mask_rows, image_rows = pairs.T

    def masked(part: slice) -> Tensor:
        return from_spectrum(spectra[image_rows[part]], masks[mask_rows[part]], evaluator.grid)

    odds = log_odds(evaluator.logits(len(pairs), masked), label)
    return loss_of(odds).view(len(masks), -1).mean(1)


def _child(parents: Tensor, patch_of: Tensor, keep: float, rng: torch.Generator) -> Tensor:
    """Return a random one of the masks `parents`, cut down to the share `keep` of its patches.

    `patch_of [F]` holds the number of each frequency's patch.
    """
    parent = parents[int(torch.randint(len(parents), (), generator=rng))]
    patches = patch_of[parent].unique()
    n_kept = max(1, round(keep * len(patches)))
    kept_patches = patches[torch.randperm(len(patches), generator=rng)[:n_kept]]
    return parent & torch.isin(patch_of, kept_patches)
