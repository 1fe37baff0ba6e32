"""For a model without gradients: remove regions of the spectrum, and halve those that matter."""

import heapq
import itertools
from collections.abc import Callable

import torch
from torch import Tensor

from freq_shortcuts.spectrum.filtering import energy
from freq_shortcuts.spectrum.grid import FrequencyGrid

_FEWEST_IMAGES = 4
_REGIONS_WANTED = 300  # images are left out until the budget pays for this many regions
_EVEN_SHARE = 0.2  # of the regions go to an even tiling, since cues can mask each other


def affordable_images(count: int, budget: int) -> int:
    """Return how many of `count` images to bisect on, with `budget` evaluations.

    With a small budget, fine regions on a few images tell more than coarse ones on all.
    """
    return min(count, max(_FEWEST_IMAGES, budget // _REGIONS_WANTED))


def bisect(
    grid: FrequencyGrid, effect: Callable[[Tensor], Tensor], images: Tensor, max_regions: int
) -> Tensor:
    """Return `[N, F]`: each frequency's part of the `effect` of the smallest region that holds it.

    The spectrum is first tiled evenly. Then the region with the most effect for the root of its
    size is halved, again and again. Within a region, the effect is shared out by the energy that
    the `images` have at each frequency.

    Args:
        effect: from a region, bool `[F]`, to a value for each image.
        max_regions: how often `effect` may be called.
    """
    energies = energy(images).double().clamp(min=1e-30)
    result = torch.zeros_like(energies)
    heap: list[tuple[float, int, Tensor]] = []
    arrival = itertools.count()  # breaks ties in the heap

    def measure(region: Tensor) -> None:
        """Write the effect of these frequency numbers into the result, and queue them."""
        effects = effect(torch.zeros(grid.count, dtype=torch.bool).index_fill(0, region, True))
        shares = energies[:, region] / energies[:, region].sum(1, keepdim=True)
        result[:, region] = effects[:, None] * shares
        if len(region) > 1:
            priority = float(effects.mean() / torch.tensor(float(len(region))).sqrt())
            heapq.heappush(heap, (-priority, next(arrival), region))

    tiles = [torch.arange(grid.count)]
    while 2 * len(tiles) <= min(_EVEN_SHARE * max_regions, grid.count):
        tiles = [half for tile in tiles for half in _halves(grid, tile)]
    for tile in tiles:
        measure(tile)

    for _ in range((max_regions - len(tiles)) // 2):
        if not heap:
            break
        _, _, best_region = heapq.heappop(heap)
        for half in _halves(grid, best_region):
            measure(half)
    return result


def _halves(grid: FrequencyGrid, region: Tensor) -> tuple[Tensor, ...]:
    """Return the frequency numbers `region` in two halves, cut across its longer side."""
    longer = max(grid.u[region], grid.v[region], key=lambda axis: int(axis.max() - axis.min()))
    return region[longer.argsort(stable=True)].tensor_split(2)
