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

# A class's map is made from as many of its images as the budget allows, between these limits.
_FEWEST_IMAGES = 10
_MOST_IMAGES = 25
_FEWEST_PATCHES = 4  # that are allowed, however short the budget
# The L2 norms of the wave that Yin et al. use, and the sides in px at which they use them.
_SMALL_NORM = 4
_SMALL_SIDE = 32
_LARGE_NORM = 15.7
_LARGE_SIDE = 224


def default_norm(height: int, width: int) -> float:
    """Return the wave's L2 norm: a power law through the paper's at 32 and 224 px."""
    exponent = math.log(_LARGE_NORM / _SMALL_NORM) / math.log(_LARGE_SIDE / _SMALL_SIDE)
    return _SMALL_NORM * math.pow(math.sqrt(height * width) / _SMALL_SIDE, exponent)


def black_to_white(images: ImageSet) -> float:
    """Return the distance from black to white, which is 1 for pixels.

    For tensors that are normalised already, the mean range of their channels stands in for it.
    """
    if not images.normalised:
        return 1.0
    extremes = []
    for batch in images.batches():
        extremes += [batch.amin((0, 2, 3)), batch.amax((0, 2, 3))]
    by_channel = torch.stack(extremes)
    return float((by_channel.amax(0) - by_channel.amin(0)).mean())


def error_rates(
    evaluator: Evaluator, images: ImageSet, label: int, frequencies: Tensor, norm: float, seed: int
) -> Tensor:
    """Return, for each of the `frequencies`, the share of the images that its wave gets wrong.

    The wave has the L2 `norm`, and a random sign in each channel of each image.
    """
    rng = generator("heat map", seed, label, frequencies)
    channels = images.shape[0]
    pairs = torch.arange(len(frequencies) * len(images))  # every image, for each frequency in turn
    signs = 2 * torch.randint(2, (len(pairs), channels), generator=rng) - 1

    def disturbed(part: slice) -> Tensor:
        waves = _waves(evaluator, frequencies[pairs[part] // len(images)], norm)
        pixels = evaluator.placed(images.pixels(pairs[part] % len(images)))
        directions = evaluator.placed(signs[part, :, None, None])
        return images.normalise(pixels + directions * waves[:, None])

    is_wrong = margins(evaluator.logits(len(pairs), disturbed), label) <= 0
    return is_wrong.view(len(frequencies), -1).float().mean(1)


def _waves(evaluator: Evaluator, frequencies: Tensor, norm: float) -> Tensor:
    """Return `[n, H, W]`, on the model's device: each frequency's cosine, with the L2 `norm`."""
    grid = evaluator.grid
    rows = torch.arange(grid.height).view(-1, 1)
    columns = torch.arange(grid.width)
    # Each pixel's phase, in cycles.
    down = grid.u[frequencies].view(-1, 1, 1) * rows % grid.height / grid.height
    across = grid.v[frequencies].view(-1, 1, 1) * columns % grid.width / grid.width
    waves = torch.cos(2 * math.pi * (evaluator.placed(down) + evaluator.placed(across)))
    scaled: Tensor = norm * waves / waves.norm(dim=(1, 2), keepdim=True)
    return scaled


def heat_maps(
    runner: JobRunner, images: ImageSet, norm: float | None, budget: int, seed: int
) -> list[Tensor]:
    """Return each class's `heat_map`. Without a `norm`, the wave's follows from the image size."""
    wave_norm = norm or default_norm(*images.shape[1:]) * black_to_white(images)

    def map_class(label: int) -> Tensor:
        return heat_map(runner, images.of_class(label), label, wave_norm, budget, seed)

    return runner.each_class(map_class, "Fourier heat maps")


def heat_map(
    runner: JobRunner, images: ImageSet, label: int, norm: float, budget: int, seed: int
) -> Tensor:
    """Return `[H, W]`, centred: the error rate on a class's `images` with each wave added.

    Each channel gets the wave with the L2 `norm` and a random sign, before the normalisation.
    Where the `budget` of evaluations is short, one frequency stands for a patch of them.
    """
    grid = runner.evaluator.grid
    affordable = max(_FEWEST_IMAGES, min(_MOST_IMAGES, budget // grid.count))
    n_images = min(len(images), affordable)
    patch_of, centres = _patches(grid, max(1, budget // n_images))
    sample = images.subset(torch.arange(n_images))
    parts = centres.split(max(1, cells_a_job(runner.evaluator) // n_images))
    results = runner.map(error_rates, ((sample, label, part, norm, seed) for part in parts))
    rate_by_patch = torch.cat(list(results))
    return grid.to_map(rate_by_patch[patch_of])


def _patches(grid: FrequencyGrid, max_patches: int) -> tuple[Tensor, Tensor]:
    """Return each frequency's patch, and each patch's central frequency, for the finest tiling.

    It has at most `max_patches` patches, or `_FEWEST_PATCHES` if that is more.
    """
    size = max(1, math.isqrt(grid.count // max_patches))
    patch_of = grid.patches(size, shift=size // 2)
    while int(patch_of.max()) >= max(max_patches, _FEWEST_PATCHES):
        size += 1
        patch_of = grid.patches(size, shift=size // 2)
    return patch_of, _central_frequencies(grid, patch_of)


def _central_frequencies(grid: FrequencyGrid, patch_of: Tensor) -> Tensor:
    """Return the frequency nearest to each patch's centroid. `patch_of [F]` numbers the patches."""
    points = torch.stack([grid.u, grid.v], 1).float()
    sizes = torch.bincount(patch_of)
    centroids = torch.zeros(len(sizes), 2).index_add(0, patch_of, points) / sizes[:, None]
    nearest_first = (points - centroids[patch_of]).norm(dim=1).argsort(stable=True)
    by_patch: Tensor = nearest_first[patch_of[nearest_first].argsort(stable=True)]
    first_of_each_patch = sizes.cumsum(0) - sizes
    return by_patch[first_of_each_patch]
