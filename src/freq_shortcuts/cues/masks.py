"""The mask: a cue that is a set of frequencies, and is taken off by emptying them."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.cues.controls import CONTROLS, control_masks
from freq_shortcuts.cues.cue import Candidate, Control, Cue
from freq_shortcuts.cues.ranking import Ranking
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.spectrum.filtering import energy, filtered
from freq_shortcuts.spectrum.grid import FrequencyGrid, frequency_grid
from freq_shortcuts.spectrum.masks import band_numbers, ranking
from freq_shortcuts.spectrum.spikes import spikes

_MOST_DRAWS = 100
_MOST_IN_A_PATTERN, _FILLED = 64, 0.5  # the share of its rings that a band fills
_LEAST_SHARE_OF_BEST, _MOST_USED = 0.1, 12


@dataclass(frozen=True, eq=False)
class Mask(Cue):
    """`mask` is bool `[F]`, or `[M, F]` for draws that the images take in turn."""

    mask: Tensor
    shape: tuple[int, int]  # of the images
    scores: Tensor | None = None  # [F], which order its frequencies
    band: str = ""  # in words, if it is a band or a ring

    @classmethod
    def on(cls, grid: FrequencyGrid, mask: Tensor, scores: Tensor | None = None) -> Self:
        return cls(mask, (grid.height, grid.width), scores)

    @property
    def grid(self) -> FrequencyGrid:
        return frequency_grid(*self.shape)

    @property
    def frequencies(self) -> Tensor:
        return self.mask

    @property
    def cause(self) -> str:
        grid, radii = self.grid, self.grid.radius[self.mask.reshape(-1, self.grid.count)[0]]
        filled = (
            ((grid.radius >= radii.min()) & (grid.radius <= radii.max())).sum() if self.size else 0
        )
        if self.band or (self.size > _MOST_USED and self.size >= _FILLED * filled):
            return "band"
        return "pattern" if self.marked or self.size <= _MOST_IN_A_PATTERN else "spectrum"

    def describe(self) -> str:
        bands = torch.bincount(band_numbers(self.grid, "circular")[self.mask], minlength=1)
        words = f"{self.size:,} {'frequency' if self.size == 1 else 'frequencies'}"
        if bands.max() >= 0.8 * self.size:
            words += f" {'mostly ' * bool(bands.max() < self.size)}in band B{int(bands.argmax())}"
        return f"a mask of {self.band or words}"

    def measure(self, images: Tensor) -> Tensor:
        """The root mean square of the images' content at its frequencies."""
        return (energy(images).cpu() * self.mask).sum(1).div(images[0].numel()).clamp(min=0).sqrt()

    def take_off(self, images: Tensor) -> Tensor:
        return filtered(images, ~self.mask)

    def alone(self, images: Tensor) -> Tensor:
        return filtered(images, self.mask)

    def put_on(self, images: Tensor, donors: Tensor) -> Tensor:
        return images + self.alone(donors - images)

    def for_rows(self, rows: Tensor) -> Self:
        return self if self.mask.ndim == 1 else replace(self, mask=self.mask[rows % len(self.mask)])

    def controls(self, sample: ClassSample, seed: int) -> list[Control]:
        """The low-pass is no baseline for removal, which would destroy any picture."""
        *drawn, low = (Control(name, self.drawn(name, sample, seed)) for name in CONTROLS)
        return [*drawn, replace(low, baseline_for=("kept", "pasted"))]

    def drawn(self, control: str, sample: ClassSample, seed: int) -> Self:
        count = min(max(len(sample.own), len(sample.others)), _MOST_DRAWS)
        rng = generator("control", seed, sample.label, control)
        masks = control_masks(control, self.mask, self.grid, sample.own_energy, count, rng)
        return self.on(self.grid, masks)

    def impostors(self, sample: ClassSample, count: int, seed: int) -> list[Self]:
        rng = generator("impostors", seed, sample.label)
        masks = control_masks("ring", self.mask, self.grid, sample.own_energy, count, rng)
        return [self.on(self.grid, mask) for mask in masks]

    def bulk(self, sample: ClassSample) -> float:
        """Its share of the other classes' energy, discounted as far as this class has more."""
        own, other = (
            float(e[self.mask].sum() / e.sum().clamp(min=1e-30))
            for e in (sample.own_energy, sample.other_energy)
        )
        return other * min(1.0, other / max(own, 1e-30))

    def components(self, sample: ClassSample) -> list[dict[str, Any]]:
        """The few frequencies that carry it, if it has such, with the role `used`.

        Further spikes in the class's images are `present`: a model often learns only part of a
        pattern, and would turn to the rest if that part were removed.
        """
        scores = self.mask * (1.0 if self.scores is None else self.scores)
        used = self.mask & (scores >= _LEAST_SHARE_OF_BEST * scores.max())
        if not 0 < used.sum() <= _MOST_USED:
            return []
        roles = {number: "used" for number in ranking(scores).tolist() if used[number]}
        heights = spikes(*sample.tensors())
        for number in ranking(heights)[: int((heights > 0).sum())].tolist():
            roles.setdefault(number, "used" if self.mask[number] else "present")
        return [_stripes(self.grid, number) | {"role": role} for number, role in roles.items()]


def _stripes(grid: FrequencyGrid, number: int) -> dict[str, Any]:
    """The orientation runs anticlockwise: 0 is horizontal, 90 vertical."""
    if not number:
        return {"u": 0, "v": 0, "period_px": math.inf, "orientation_deg": math.nan}
    u, v = int(grid.u[number]), int(grid.v[number])
    down, across = u / grid.height, v / grid.width
    angle = (math.degrees(math.atan2(-down, across)) + 90) % 180
    return {"u": u, "v": v, "period_px": 1 / math.hypot(down, across), "orientation_deg": angle}


def best_masks(grid: FrequencyGrid, ranked: Ranking, sizes: list[int]) -> list[Candidate]:
    return [
        Candidate(Mask.on(grid, ranked.top(size), ranked.scores), float(ranked.stability[size - 1]))
        for size in sizes
    ]


def candidate_sizes(count: int, steps: int = 7) -> list[int]:
    """From 3 frequencies to a tenth of all `count`, evenly on a log scale."""
    largest = max(3, round(count / 10))
    sizes = torch.logspace(0, 1, steps, base=largest / 3, dtype=torch.float64) * 3
    return sorted({min(round(size), count) for size in sizes.tolist()})
