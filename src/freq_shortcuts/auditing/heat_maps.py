"""Fourier heat maps (Yin et al., NeurIPS 2019): the error rate under one added wave at a time."""

import math

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.paper.exact import cells_a_job
from freq_shortcuts.spectrum.grid import FrequencyGrid
from freq_shortcuts.utils.fingerprints import generator

_FEWEST_IMAGES, _MOST_IMAGES = 10, 25


def default_norm(height: int, width: int) -> float:
    """The paper's 4 at 32 px and 15.7 at 224 px, and a power of the size through those two."""
    return 4 * (math.sqrt(height * width) / 32) ** (math.log(15.7 / 4) / math.log(7))


def black_to_white(images: ImageSet) -> float:
    """1 for pixels. For tensors that are normalised already, their range stands in for it."""
    if not images.normalised:
        return 1.0
    ends = torch.stack([end((0, 2, 3)) for b in images.batches() for end in (b.amin, b.amax)])
    return float((ends.amax(0) - ends.amin(0)).mean())


def error_rates(
    evaluator: Evaluator, images: ImageSet, label: int, frequencies: Tensor, norm: float, seed: int
) -> Tensor:
    """For each of the `frequencies`, with its wave added to every image."""
    rng = generator("heat map", seed, label, frequencies)
    cells, (channels, height, width) = torch.arange(len(frequencies) * len(images)), images.shape
    signs = 2 * torch.randint(2, (len(cells), channels), generator=rng) - 1

    def disturbed(part: slice) -> Tensor:
        grid, chosen = evaluator.grid, frequencies[cells[part] // len(images)]
        down = grid.u[chosen].view(-1, 1, 1) * torch.arange(height).view(-1, 1) % height / height
        across = grid.v[chosen].view(-1, 1, 1) * torch.arange(width) % width / width
        waves = torch.cos(2 * math.pi * (evaluator.placed(down) + evaluator.placed(across)))
        waves = norm * waves / waves.norm(dim=(1, 2), keepdim=True)
        pixels = evaluator.placed(images.pixels(cells[part] % len(images)))
        directions = evaluator.placed(signs[part, :, None, None])
        return images.normalise(pixels + directions * waves[:, None])

    wrong = margins(evaluator.logits(len(cells), disturbed), label) <= 0
    return wrong.view(len(frequencies), -1).float().mean(1)


def heat_maps(
    runner: JobRunner, images: ImageSet, norm: float | None, budget: int, seed: int
) -> list[Tensor]:
    """One for each class."""
    norm = norm or default_norm(*images.shape[1:]) * black_to_white(images)
    return runner.each_class(
        lambda label: heat_map(runner, images.of_class(label), label, norm, budget, seed),
        "Fourier heat maps",
    )


def heat_map(
    runner: JobRunner, images: ImageSet, label: int, norm: float, budget: int, seed: int
) -> Tensor:
    """`[H, W]`, centred. Where `budget` is short, one frequency stands for a patch of them.

    Each channel gets the wave with the L2 `norm` and a random sign, before the normalisation.
    """
    grid = runner.evaluator.grid
    count = min(len(images), max(_FEWEST_IMAGES, min(_MOST_IMAGES, budget // grid.count)))
    patch_of, centres = _patches(grid, max(1, budget // count))
    few = images.subset(torch.arange(count))
    parts = centres.split(max(1, cells_a_job(runner.evaluator) // count))
    results = runner.map(error_rates, ((few, label, part, norm, seed) for part in parts))
    return grid.to_map(torch.cat(list(results))[patch_of])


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
