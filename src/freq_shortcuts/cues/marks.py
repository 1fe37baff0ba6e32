"""Marks: frequencies at which one class's images stand out. No model is involved.

Natural differences between classes are broad. A mark is narrow: a few spikes, a ring or a blob that
towers over its surroundings in the spectrum.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from freq_shortcuts.cues.cue import Candidate
from freq_shortcuts.cues.masks import Mask
from freq_shortcuts.cues.ranking import Ranking, resampling_weights
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.spectrum.filtering import energy
from freq_shortcuts.spectrum.grid import FrequencyGrid, grid_of
from freq_shortcuts.spectrum.inpainting import inpainted
from freq_shortcuts.spectrum.spikes import spikes, z_score

_LEAST_Z = 5.8  # above what thousands of chance comparisons reach
_MOST_SPIKES = 64
_BULKIEST_SPIKE = 0.002  # of a picture's energy; stronger frequencies draw the shapes of things
_BLOB_SHARES = (0.01, 0.025)  # of all the frequencies
_FRINGE = 0.4  # of the core's excess, for a frequency beside it to belong to the mark
_SMALLEST_SIDE = 16

Shape = tuple[float, Tensor, Tensor]  # a z-score, a core `[F]`, and the core with its surroundings


class Mark(Mask):
    """It lies on top of the pictures, so it and its controls are taken off by inpainting."""

    marked = True

    def take_off(self, images: Tensor) -> Tensor:
        return inpainted(images.float(), self.mask)


def find_marks(sample: ClassSample, seed: int) -> list[Candidate]:
    """The class's spikes as one mask, its clearest ring and its clearest blob, if it has them."""
    own, others = sample.tensors()
    grid = grid_of(own)
    if min(len(own), len(others)) < 2 or 2 * grid.nyquist < _SMALLEST_SIDE:
        return []
    levels = _levels(energy(own).clamp(min=0), energy(others).clamp(min=0))
    weights = resampling_weights(len(own), seed, sample.label).float()
    excess = weights @ levels[: len(own)] - levels[len(own) :].mean(0)
    ranked = Ranking.of(excess)

    def candidate(mask: Tensor, scores: Tensor) -> Candidate:
        stability = float(ranked.stability[int(mask.sum()) - 1])
        return Candidate(Mark.on(grid, mask, scores), stability)

    slight = sample.other_energy <= _BULKIEST_SPIKE * sample.other_energy.sum()
    heights = spikes(own, others, _MOST_SPIKES) * slight
    found = [candidate(heights > 0, heights)] if heights.max() >= _LEAST_Z else []
    for shapes in (_rings, _blobs):
        z, core, near = max(shapes(grid, levels, len(own)), key=lambda shape: shape[0])
        if z >= _LEAST_Z:
            fringe = near & (excess[0] >= _FRINGE * excess[0, core].mean())
            found.append(candidate(core | fringe, excess[0]))
    return found


def _levels(own: Tensor, others: Tensor) -> Tensor:
    """`[own + others, F]`: log energy, relative to that of the other classes' median image."""
    floor = 1e-8 * own.mean() + 1e-30
    relative = (torch.cat([own, others]) + floor) / (others.median(0).values + floor)
    return (relative + 0.1).log().float()


def _towering(core: Tensor, sides: list[Tensor], own: int) -> Tensor:
    """From mean levels `[images, places]`: by how much a core leads its highest side."""
    leads = [core - side for side in sides]
    louder = 2 * z_score(core[:own], core[own:])  # a dip beside a core doesn't make it a mark
    return torch.stack([louder, *(z_score(lead[:own], lead[own:]) for lead in leads)]).amin(0)


def _rings(grid: FrequencyGrid, levels: Tensor, own: int) -> Iterator[Shape]:
    width = max(1.0, grid.nyquist / 32)
    offset = (grid.radius - torch.arange(3 * width, grid.nyquist, width / 4).unsqueeze(1)) / width
    cores = offset.abs() <= 0.5
    zones = [cores, *((offset * sign > 0.75) & (offset * sign <= 1.75) for sign in (-1, 1))]
    core, *sides = (levels @ zone.float().T / zone.sum(1).clamp(min=1) for zone in zones)
    z, best = _towering(core, sides, own).max(0)
    yield float(z), cores[best], offset[best].abs() <= 1.5


def _blobs(grid: FrequencyGrid, levels: Tensor, own: int) -> Iterator[Shape]:
    down, across = torch.meshgrid(
        torch.fft.fftfreq(grid.height), torch.fft.fftfreq(grid.width), indexing="ij"
    )
    distance = torch.hypot(down, across)
    quarter = (torch.atan2(down, across) * 2 / math.pi + 0.5).floor() % 4

    def smoother(values: Tensor, kernels: list[Tensor]) -> list[Tensor]:
        """The mean of `values [..., F]` around each frequency, for each kernel."""
        spectrum = torch.fft.rfft2(grid.to_map(values))
        gains = (torch.fft.rfft2(kernel / kernel.sum().clamp(min=1)) for kernel in kernels)
        return [grid.from_map(torch.fft.irfft2(spectrum * g, s=distance.shape)) for g in gains]

    for share in _BLOB_SHARES:
        reach = math.sqrt(share / 2 / math.pi)
        disc, around = distance <= reach, (distance > 1.4 * reach) & (distance <= 2.6 * reach)
        core, *sides = smoother(levels, [disc, *(around & (quarter == n) for n in range(4))])
        clear_of_dc = grid.radius > 4 * reach * grid.nyquist
        z, best = (_towering(core, sides, own) * clear_of_dc).max(0)
        point = (torch.arange(grid.count) == best).float()
        inner, outer = smoother(point, [disc, distance <= 2.2 * reach])
        yield float(z), inner > inner.max() / 4, outer > outer.max() / 4
