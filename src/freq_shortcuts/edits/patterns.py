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

_ROUNDS = 6  # the most in which further frequencies join a pattern
_FLAT = 0.2  # of the images' standard deviation: a step between pixels that is no edge
_LEAST_RADIUS = 3.5  # below it lie the layouts of the classes' scenes
_FAINTEST = 1e-5  # of the images' variance; rounding to 8 bits leaves fainter fixed waves
_LEAST_Z = 3.5  # for a frequency that is known to be a likely one
_LEAST_GAIN = 1.45  # times the other classes' level; the pictures of a class rarely differ by more
_SUBTRACTED_Z = 2.5  # lower, since subtracting a wave costs the pictures nothing
_OF_THE_HIGHEST = 0.6  # a lower z-score may be an echo of the highest, and waits for a later round


def find_pattern(mask: Tensor, own: Tensor, others: Tensor) -> Pattern:
    """Return the pattern that lies on a class's images. It is empty if there is none.

    First the rest of the pattern's frequencies are found. Inpainting them then splits each image
    into the picture and an overlay, which is the pattern and a little of the picture. What the
    class's overlays have in common is the pattern's fixed part. The frequencies at which they are
    still stronger than the other classes' are its changing part. Any others are left out.

    Args:
        mask: bool `[F]`, the frequencies that are known to be a part of the pattern.
        own: `[N, C, H, W]`, the class's images.
        others: images of the other classes.
    """
    grid = grid_of(own)
    n_own = len(own)
    if min(n_own, len(others)) < 2:
        no_frequencies = grid.to_map(torch.zeros_like(mask))
        return Pattern(fixed=torch.zeros(own.shape[1:]), changing=no_frequencies)

    images = torch.cat([own, others]).float()
    mask = _complete_mask(mask & (grid.radius >= _LEAST_RADIUS), images, n_own)
    pictures = inpainted(images, mask, periodic=False)
    overlays = images - pictures
    fixed = _fixed_part(overlays, n_own, mask)
    is_stronger = _stronger_in_class(without_fixed(overlays, fixed[None]), pictures, n_own)
    return Pattern(fixed=fixed, changing=grid.to_map(mask & is_stronger))


def _fixed_part(overlays: Tensor, n_own: int, mask: Tensor) -> Tensor:
    """Return `[C, H, W]`: the class's mean overlay, at the frequencies that have a fixed phase.

    It is all zeros unless some frequency of `mask [F]` has one beyond chance. The first `n_own` of
    the `overlays [N, C, H, W]` are the class's.
    """
    grid = grid_of(overlays)
    waves = grid.from_half(half_spectrum(overlays))
    z = _fixed_phase_z(waves, n_own).amax(0).where(mask, 0)  # in the channel where it is highest
    has_fixed_part = z.max() > _chance_z(grid)
    return filtered(overlays[:n_own].mean(0), (z > _SUBTRACTED_Z) & has_fixed_part)


def _stronger_in_class(overlays: Tensor, pictures: Tensor, n_own: int) -> Tensor:
    """Return bool `[F]`: where the first `n_own` overlays are surely far stronger than the rest.

    An overlay holds a little of its picture, so it is measured against that picture's detail.
    """
    radius = grid_of(pictures).radius.float()
    detail = (_amplitudes(pictures) * radius).mean(1, keepdim=True)
    levels = _amplitudes(overlays) / (detail + 1e-30)
    gains = levels / (levels[n_own:].mean(0) + 1e-30)  # the other classes' mean becomes 1
    is_sure = z_score(gains[:n_own], gains[n_own:]) > _LEAST_Z
    is_large = gains[:n_own].mean(0) > _LEAST_GAIN
    return is_sure & is_large


def _amplitudes(images: Tensor) -> Tensor:
    """Return `[N, F]`: the root of each frequency's energy."""
    return energy(images).clamp(min=0).sqrt()


def _complete_mask(mask: Tensor, images: Tensor, n_own: int) -> Tensor:
    """Return `mask [F]`, with each further frequency that sets the first `n_own` images apart.

    Each round inpaints the frequencies that are known, and adds the clearest of those left.
    """
    grid = grid_of(images)
    grey = images.mean(1, keepdim=True)
    mean_image = grey[:n_own].mean(0, keepdim=True)
    fixed_power = energy(mean_image)[0] / grey[0].numel()
    is_visible = fixed_power > _FAINTEST * grey.var()
    for _ in range(_ROUNDS):
        waves = _waves_in_flat_areas(inpainted(grey, mask, periodic=False))
        z = _evidence_to_join(grid, waves, n_own, mask, is_visible)
        if not z.any():
            break
        mask = mask | (z >= _OF_THE_HIGHEST * z.max())
    return mask


def _evidence_to_join(
    grid: FrequencyGrid, waves: Tensor, n_own: int, mask: Tensor, is_visible: Tensor
) -> Tensor:
    """Return `[F]`: a z-score for each frequency that may join the `mask`, and 0 for the others.

    A frequency may join if it has a fixed phase in the class, or if it is louder in the class and
    lies beside the mask or alone.

    Args:
        waves: complex coefficients `[N, F]`, of which the first `n_own` rows are the class's.
        is_visible: bool `[F]`, where the class's mean image has more than rounding would leave.
    """
    chance = _chance_z(grid)
    phase_z = _fixed_phase_z(waves, n_own)
    has_fixed_phase = (phase_z > chance) & is_visible

    amplitude_z = z_score(waves[:n_own].abs(), waves[n_own:].abs())
    over_neighbours = amplitude_z - grid.neighbours(amplitude_z).median(0).values
    is_lone_peak = (amplitude_z > chance) & (over_neighbours > _LEAST_Z)
    is_beside_mask = (amplitude_z > _LEAST_Z) & grid.neighbours(mask).any(0)

    z = torch.maximum(
        phase_z.where(has_fixed_phase, 0), amplitude_z.where(is_lone_peak | is_beside_mask, 0)
    )
    return z.where(~mask & (grid.radius >= _LEAST_RADIUS), 0)


def _chance_z(grid: FrequencyGrid) -> float:
    """Return a z-score above the largest that chance gives among all the grid's frequencies."""
    return 1 + math.sqrt(2 * math.log(grid.count))


def _fixed_phase_z(waves: Tensor, n_own: int) -> Tensor:
    """Return a z-score for each frequency's having the same phase in the first `n_own` images.

    Complex `waves [N, ..., F]` with random phases average to 0. So the class's mean must lie far
    from 0, and far from the mean of the other images too.
    """
    waves = waves / (waves.abs().mean(0) + 1e-30)
    own = waves[:n_own]
    from_others = z_score(own, waves[n_own:]).abs()
    from_zero = z_score(own, torch.zeros_like(own)).abs()
    # The variance of a complex number is shared between its two parts.
    return math.sqrt(2) * torch.minimum(from_others, from_zero)


def _waves_in_flat_areas(images: Tensor) -> Tensor:
    """Return `[N, F]`: the Fourier coefficients of grey images' curvature, mostly in flat areas.

    The slopes get little weight where an image has edges. Each image's coefficients are scaled to
    a median magnitude of 1.
    """
    images = images / (images.std() + 1e-12)
    down = images.diff(dim=2, append=images[:, :, -1:])
    across = images.diff(dim=3, append=images[..., -1:])
    edge_energy = avg_pool2d(
        down.square() + across.square(), 3, stride=1, padding=1, count_include_pad=False
    )
    down = down / (edge_energy + _FLAT**2)
    across = across / (edge_energy + _FLAT**2)
    curvature = down - down.roll(1, 2) + across - across.roll(1, 3)
    waves = grid_of(images).from_half(half_spectrum(curvature[:, 0]))
    return waves / (waves.abs().median(1, keepdim=True).values + 1e-12)
