"""Numbers that tell how a picture was made, and as little as may be of what it shows.

Each function takes pixels `[N, C, H, W]` in [0, 1], and gives `[N, numbers]`.
"""

from collections.abc import Iterator
from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from freq_shortcuts.spectrum.cosines import cell_means, cosines, opponent, polar

_ROUNDING = 1 / 255**2 / 12  # the energy that rounding to 8 bits leaves at every frequency
_RINGS = torch.tensor([0.1, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1.0, 1.15])
_BLOCK = 8
# One product with this is many times as fast as two small ones for each block.
_BLOCK_COSINES = cosines(torch.eye(_BLOCK**2).double().view(-1, _BLOCK, _BLOCK)).flatten(1)


def _planes(pixels: Tensor) -> Tensor:
    return opponent(pixels) if pixels.shape[1] == 3 else pixels.mean(1, keepdim=True)


def _log_energy(coefficients: Tensor) -> Tensor:
    """Of the brightness, and of the two colour differences together."""
    energy = coefficients.square()
    both = [energy[:, :1], energy[:, 1:].mean(1, keepdim=True)][: min(2, energy.shape[1])]
    return (torch.cat(both, 1) + _ROUNDING).log()


def _in_blocks(planes: Tensor, shift: int) -> Tensor:
    """`[N, 1 or 2, 8, 8]`: the mean log energy of the blocks, in which flat ones count little."""
    count, channels = planes.shape[:2]
    cut = planes[..., shift:, shift:].unfold(2, _BLOCK, _BLOCK).unfold(3, _BLOCK, _BLOCK)
    blocks = cut.reshape(count, channels, -1, _BLOCK, _BLOCK)
    spread = blocks[:, :1].var((3, 4), keepdim=True)
    weight = spread / (spread + 10 * _ROUNDING) + 1e-6
    coefficients = (blocks.flatten(3) @ _BLOCK_COSINES.to(blocks)).view_as(blocks)
    return (_log_energy(coefficients) * weight).sum(2) / weight.sum(2)


def _slopes(levels: Tensor) -> list[Tensor]:
    """How the log energy falls from ring to ring, and how the directions differ in that."""
    radius, direction = polar(*levels.shape[-2:])
    rings = torch.bucketize(radius, _RINGS).unique(return_inverse=True)[1]
    part = (radius > 0.1).long() + (radius > 0.45).long() - 2 * (radius > 1)
    sectors = cell_means(levels[:, 0], 3 * part.clamp(min=0) + direction)
    fall = sectors[:, 6:9] - sectors[:, 3:6]
    return [cell_means(levels, rings)[..., 1:].diff().flatten(1), fall.diff()]


def texture(pixels: Tensor) -> Tensor:
    """The shape of the spectrum, whole and in blocks; JPEG's grid; and how even the detail is."""
    planes = _planes(pixels)
    aligned, shifted = _in_blocks(planes, 0), _in_blocks(planes, _BLOCK // 2)
    grid = (aligned - shifted).flatten(2)[..., 1:].mean(2)
    curvature = planes[:, 0].diff(2, 1).diff(2, 2).flatten(1).square() + _ROUNDING
    evenness = curvature.log().mean(1) - curvature.mean(1).log()
    levels = _log_energy(cosines(planes))
    numbers = [*_slopes(levels), *_slopes((aligned + shifted) / 2), *_lines(levels[:, 0])]
    return torch.cat([*numbers, grid, evenness[:, None], _evenness(planes), *_fringes(planes)], 1)


def _lines(levels: Tensor) -> Iterator[Tensor]:
    """How far whole rows, and whole columns, stand out. A sensor's lines make them."""
    for side in (levels, levels.mT):
        fine = side[:, side.shape[1] // 4 :]
        yield (fine[..., 0] - fine[..., 1:4].mean(2)).mean(1, keepdim=True)


def _evenness(planes: Tensor) -> Tensor:
    """The mean log of the steps between pixels, less the log of their mean. Noise raises it."""
    levels = (_log_energy(planes.diff(1, dim)).flatten(2) for dim in (2, 3))
    return torch.stack([level.mean(2) - level.exp().mean(2).log() for level in levels]).mean(0)


def _fringes(planes: Tensor) -> list[Tensor]:
    """How the colour follows the slope of the brightness, as where channels are out of line."""
    if planes.shape[1] != 3:
        return []
    fine = planes - smoothed(planes, 1)
    grey, colour = fine[:, :1], fine[:, 1:, 1:-1, 1:-1].flatten(2)
    slopes = ((grey.roll(-1, d) - grey.roll(1, d))[..., 1:-1, 1:-1].flatten(2) for d in (2, 3))
    power = colour.square().mean(2) + _ROUNDING
    return [
        (colour * s).mean(2) / (power * (s.square().mean(2) + _ROUNDING)).sqrt() for s in slopes
    ]


def extremes(pixels: Tensor) -> list[Tensor]:
    """The darkest and the brightest value `[N, C]`, of patches, in which noise evens out."""
    values = avg_pool2d(pixels, max(2, min(pixels.shape[2:]) // 32)).flatten(2)
    count = 1 + round(0.005 * (values.shape[2] - 1))
    return [values.topk(count, largest=top).values[..., -1] for top in (False, True)]


def saturation(pixels: Tensor) -> Tensor:
    """`[N, 1]`: the log energy of the colour differences."""
    return (
        opponent(avg_pool2d(pixels, 4))[:, 1:].square().mean((1, 2, 3))[:, None] + _ROUNDING
    ).log()


def tone(pixels: Tensor) -> Tensor:
    """The darkest, mean and brightest values, the colour of the extremes, and the saturation."""
    (dark, bright), values = extremes(pixels), pixels.flatten(2)
    count = max(1, values.shape[2] // 500)
    least, most = (values.topk(count, largest=top).values[..., -1] for top in (False, True))
    ends = [(room.mean(1, True).clamp(min=0) + 0.04).log() for room in (least, 1 - most)]
    numbers = [dark.mean(1, True), bright.mean(1, True), values.mean((1, 2))[:, None], *ends]
    if pixels.shape[1] == 3:
        numbers += [dark.diff(), bright.diff(), least.diff(), most.diff(), saturation(pixels)]
    return torch.cat(numbers, 1)


def depth(height: int, width: int) -> Tensor:
    """`[H, W]`: each pixel's distance from the edge, as a share of the side."""
    down, across = ((torch.arange(n) + 0.5) / n for n in (height, width))
    return torch.minimum(torch.minimum(down, 1 - down)[:, None], torch.minimum(across, 1 - across))


def frame(pixels: Tensor) -> Tensor:
    """How the brightness changes from the edge inwards, and in the corners."""
    grey = (pixels.mean(1).clamp(min=0) + 0.05).log()
    rings = torch.bucketize(depth(*grey.shape[1:]), torch.tensor([1, 2, 3, 4, 6]) / 32)
    down, across = (torch.linspace(-1, 1, side).abs() for side in grey.shape[1:])
    outer = torch.bucketize(torch.hypot(down[:, None], across), torch.tensor([0.6, 0.9, 1.2]))
    parts = (cell_means(grey, cells.unique(return_inverse=True)[1]) for cells in (rings, outer))
    peaks = torch.stack([grey[:, outer == zone].amax(1) for zone in outer.unique()], 1)
    return torch.cat([part.diff() for part in (*parts, peaks)], 1)


def smoothed(maps: Tensor, reach: int) -> Tensor:
    """The mean over a square of `2 * reach + 1`, one direction after the other."""
    padded, side = pad(maps, (reach,) * 4, "replicate"), 2 * reach + 1
    height, width = maps.shape[-2:]
    rows = reduce(torch.add, (padded.narrow(-2, step, height) for step in range(side)))
    return reduce(torch.add, (rows.narrow(-1, step, width) for step in range(side))) / side**2


def relief(pixels: Tensor) -> Tensor:
    """`[N, 1, H, W]`: whether each pixel is brighter or darker than its surroundings, softly."""
    grey = pixels.mean(1, keepdim=True)
    return ((grey - smoothed(grey, max(1, min(grey.shape[2:]) // 64))) / 0.03).tanh()
