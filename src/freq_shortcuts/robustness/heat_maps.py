"""Fourier heat maps (Yin et al., NeurIPS 2019): the error rate under one added wave at a time."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner, Result
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.search.exact import cells_a_job
from freq_shortcuts.spectrum.grid import FrequencyGrid, frequency_grid

_FEWEST_IMAGES, _MOST_IMAGES = 10, 25


def default_norm(height: int, width: int) -> float:
    """The paper's 4 at 32 px and 15.7 at 224 px, and a power of the size through those two."""
    return 4 * (math.sqrt(height * width) / 32) ** (math.log(15.7 / 4) / math.log(7))


@dataclass(frozen=True)
class _Disturbed:
    """Every image under each of the `frequencies` in turn, made when it is asked for."""

    images: ImageSet
    frequencies: Tensor
    signs: Tensor  # [cells, C]
    norm: float

    def __len__(self) -> int:
        return len(self.signs)

    def __getitem__(self, part: slice) -> Tensor:
        cells, (_, height, width) = torch.arange(len(self))[part], self.images.shape
        grid, chosen = frequency_grid(height, width), self.frequencies[cells // len(self.images)]
        down = grid.u[chosen].view(-1, 1, 1) * torch.arange(height).view(-1, 1) % height / height
        across = grid.v[chosen].view(-1, 1, 1) * torch.arange(width) % width / width
        waves = torch.cos(2 * math.pi * (down + across))
        waves = self.norm * waves / waves.norm(dim=(1, 2), keepdim=True)
        pixels = self.images.pixels(cells % len(self.images))
        return self.images.normalise(pixels + self.signs[part, :, None, None] * waves[:, None])


def error_rates(
    evaluator: Evaluator, images: ImageSet, label: int, frequencies: Tensor, norm: float, seed: int
) -> Result:
    rng = generator("heat map", seed, label, frequencies)
    signs = torch.randint(2, (len(frequencies) * len(images), images.shape[0]), generator=rng)
    logits = evaluator.clean(_Disturbed(images, frequencies, 2 * signs - 1, norm))
    return {"error": (margins(logits, label) <= 0).view(len(frequencies), -1).float().mean(1)}


def heat_map(
    runner: JobRunner, images: ImageSet, label: int, norm: float | None, budget: int, seed: int
) -> Tensor:
    """`[H, W]`, centred. Where `budget` is short, one frequency stands for a patch of them.

    Each channel gets the wave with the L2 `norm` and a random sign, before the normalisation.
    """
    grid = runner.evaluator.grid
    count = min(len(images), max(_FEWEST_IMAGES, min(_MOST_IMAGES, budget // grid.count)))
    patch_of, centres = _patches(grid, max(1, budget // count))
    few, norm = images.subset(torch.arange(count)), norm or default_norm(grid.height, grid.width)
    parts = centres.split(max(1, cells_a_job(runner.evaluator) // count))
    results = runner.map(error_rates, ((few, label, part, norm, seed) for part in parts))
    return grid.to_map(torch.cat([result["error"] for result in results])[patch_of])


def _patches(grid: FrequencyGrid, most: int) -> tuple[Tensor, Tensor]:
    """Each frequency's patch, and the frequency in the middle of each of at most `most` patches."""
    size = max(1, math.isqrt(grid.count // most))
    while int((patch_of := grid.patches(size, size // 2)).max()) >= max(most, 4):
        size += 1
    points, counts = torch.stack([grid.u, grid.v], 1).float(), torch.bincount(patch_of)
    middles = torch.zeros(len(counts), 2).index_add(0, patch_of, points) / counts[:, None]
    nearest_first = (points - middles[patch_of]).norm(dim=1).argsort(stable=True)
    by_patch = nearest_first[patch_of[nearest_first].argsort(stable=True)]
    return patch_of, by_patch[counts.cumsum(0) - counts]
