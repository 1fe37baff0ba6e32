"""The rest of a pattern: the frequencies that give a class away once its known ones are gone.

A pattern's faint parts, such as the lower harmonics of a grid, hide under the pictures' own energy.
They show in the flat areas of the images, which is also where a model would look for them.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from freq_shortcuts.spectrum.filtering import energy, filtered, half_spectrum
from freq_shortcuts.spectrum.grid import FrequencyGrid, grid_of
from freq_shortcuts.spectrum.inpainting import inpainted
from freq_shortcuts.spectrum.patterns import Pattern, without_fixed
from freq_shortcuts.spectrum.spikes import z_score

_ROUNDS = 6
_FLAT = 0.2  # of the images' standard deviation: a step between pixels that is no edge
_LEAST_RADIUS = 3.5  # below it lie the layouts of the classes' scenes
_FAINTEST = 1e-5  # of the images' variance; rounding to 8 bits leaves fainter fixed waves
_LEAST_Z = 3.5  # for a frequency that is known to be a likely one
_LEAST_GAIN = 1.45  # times the other classes' level; the pictures of a class rarely differ by more
_SUBTRACTED_Z = 2.5  # lower, since subtracting a wave costs the pictures nothing
_OF_THE_HIGHEST = 0.6  # a lower z-score may be an echo of the highest, and waits for a later round


def find_pattern(mask: Tensor, own: Tensor, others: Tensor) -> Pattern:
    """The pattern on `own` images of which `mask [F]` holds a part. It is empty if there is none.

    What inpainting takes out of an image is the pattern, and a little of the picture. A frequency
    of the mask that has little more of that in `own` images than in `others` is left out.
    """
    grid, count = grid_of(own), len(own)
    if min(count, len(others)) < 2:
        return Pattern(torch.zeros(own.shape[1:]), grid.to_map(torch.zeros_like(mask)))
    images = torch.cat([own, others]).float()
    mask = _completed(mask & (grid.radius >= _LEAST_RADIUS), images[:count], images[count:])
    pictures = inpainted(images, mask, periodic=False)
    on_top = images - pictures
    steady = _steadiness(grid.from_half(half_spectrum(on_top)), count).amax(0) * mask
    subtracted = (steady > _SUBTRACTED_Z) & (steady.max() > _chance(grid))
    fixed = filtered(on_top[:count].mean(0), subtracted)
    detail = (energy(pictures).clamp(min=0).sqrt() * grid.radius.float()).mean(1, keepdim=True)
    level = energy(without_fixed(on_top, fixed[None])).clamp(min=0).sqrt() / (detail + 1e-30)
    level = level / (level[count:].mean(0) + 1e-30)
    louder = z_score(level[:count], level[count:]) > _LEAST_Z
    changing = mask & louder & (level[:count].mean(0) > _LEAST_GAIN)
    return Pattern(fixed, grid.to_map(changing))


def _completed(mask: Tensor, own: Tensor, others: Tensor) -> Tensor:
    """`mask [F]`, with each further frequency that sets `own` images apart from `others`.

    A frequency joins if it has a fixed phase in the class, or if it is louder in the class and
    lies beside the mask or alone. Each round inpaints what is known, and looks at what is left.
    """
    grid, count = grid_of(own), len(own)
    images, chance = torch.cat([own, others]).mean(1, keepdim=True), _chance(grid)
    fixed = energy(images[:count].mean(0, keepdim=True))[0] / images[0].numel()
    visible = fixed > _FAINTEST * images.var()
    for _ in range(_ROUNDS):
        waves = _waves_in_flat_areas(inpainted(images, mask, periodic=False))
        steady, loud = _steadiness(waves, count), z_score(waves[:count].abs(), waves[count:].abs())
        lone = (loud > chance) & (loud - grid.neighbours(loud).median(0).values > _LEAST_Z)
        beside = (loud > _LEAST_Z) & grid.neighbours(mask).any(0)
        z = torch.maximum(steady * ((steady > chance) & visible), loud * (lone | beside))
        z = z * (~mask & (grid.radius >= _LEAST_RADIUS))
        if not z.any():
            break
        mask = mask | (z >= _OF_THE_HIGHEST * z.max())
    return mask


def _chance(grid: FrequencyGrid) -> float:
    """Above the largest of F normal values."""
    return 1 + math.sqrt(2 * math.log(grid.count))


def _steadiness(waves: Tensor, count: int) -> Tensor:
    """A z-score for the mean of the first `count` coefficients: from 0, and from the others'."""
    waves = waves / (waves.abs().mean(0) + 1e-30)
    own, others = waves[:count], waves[count:]
    return 2**0.5 * torch.minimum(z_score(own, others).abs(), z_score(own, 0 * own).abs())


def _waves_in_flat_areas(images: Tensor) -> Tensor:
    """`[N, F]`: coefficients of the images' curvature, with little weight where they have edges."""
    images = images / (images.std() + 1e-12)
    down = images.diff(dim=2, append=images[:, :, -1:])
    across = images.diff(dim=3, append=images[..., -1:])
    busy = avg_pool2d(down.square() + across.square(), 3, 1, 1, count_include_pad=False)
    down, across = down / (busy + _FLAT**2), across / (busy + _FLAT**2)
    curvature = down - down.roll(1, 2) + across - across.roll(1, 3)
    waves = grid_of(images).from_half(half_spectrum(curvature[:, 0]))
    return waves / (waves.abs().median(1, keepdim=True).values + 1e-12)
