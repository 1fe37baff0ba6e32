"""For a model without gradients: remove regions of the spectrum, and halve those that matter."""

import heapq
import itertools
from collections.abc import Callable

import torch
from torch import Tensor

from freq_shortcuts.spectrum.filtering import energy
from freq_shortcuts.spectrum.grid import FrequencyGrid

_FEWEST_IMAGES, _REGIONS_WANTED = 4, 300
_EVEN_SHARE = 0.2  # of the regions go to an even tiling, since cues can mask each other


def affordable_images(count: int, budget: int) -> int:
    """With a small budget, fine regions on a few images tell more than coarse ones on all."""
    return min(count, max(_FEWEST_IMAGES, budget // _REGIONS_WANTED))


def bisect(
    grid: FrequencyGrid, effect: Callable[[Tensor], Tensor], cost: Tensor, own: Tensor, most: int
) -> Tensor:
    """`[N, F]`: each final region's `effect`, shared out by the energy of the images `own`.

    Args:
        effect: from a region, bool `[F]`, to a value for each image. It is called `most` times.
        cost: `[F]`. The region with the most effect for the root of its cost is halved next.
    """
    weight = energy(own).double().clamp(min=1e-30)
    result = torch.zeros_like(weight)
    waiting: list[tuple[float, int, Tensor]] = []
    arrival = itertools.count()

    def measure(region: Tensor) -> None:
        values = effect(torch.zeros(grid.count, dtype=torch.bool).index_fill(0, region, True))
        share = weight[:, region] / weight[:, region].sum(1, keepdim=True)
        result[:, region] = values[:, None] * share
        if len(region) > 1:
            promise = float(values.mean() / cost[region].sum().sqrt())
            heapq.heappush(waiting, (-promise, next(arrival), region))

    tiles = [torch.arange(grid.count)]
    while 2 * len(tiles) <= min(_EVEN_SHARE * most, grid.count):
        tiles = [half for tile in tiles for half in _halves(grid, tile)]
    for tile in tiles:
        measure(tile)
    for _ in range((most - len(tiles)) // 2):
        for half in _halves(grid, heapq.heappop(waiting)[2]) if waiting else ():
            measure(half)
    return result


def _halves(grid: FrequencyGrid, region: Tensor) -> tuple[Tensor, ...]:
    longer = max(grid.u[region], grid.v[region], key=lambda axis: int(axis.max() - axis.min()))
    return region[longer.argsort(stable=True)].tensor_split(2)
