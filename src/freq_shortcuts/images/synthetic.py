"""The paper's synthetic datasets Syn_B1 … Syn_B4."""

from typing import Literal, get_args

import torch
from pydantic import Field
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.spectrum.masks import band_numbers
from freq_shortcuts.utils.config import Settings
from freq_shortcuts.utils.fingerprints import generator

DatasetName = Literal["syn_b1", "syn_b2", "syn_b3", "syn_b4"]
DATASETS: tuple[str, ...] = get_args(DatasetName)
# How an image is made from its cosines, which the supplement doesn't say.
Reading = Literal["ours", "random_phases", "fixed_scale", "strong_pattern"]
SIZE = 32
CLASS_NAMES = ("C0", "C1", "C2", "C3")
SPECIAL_FREQUENCIES = tuple((n, n) for n in range(1, 16, 2))
_FEWEST_COSINES, _MOST_COSINES, _LARGEST_AMPLITUDE = 8, 14, 7


class SynthesisSettings(Settings):
    train_per_class: int = Field(default=600, ge=2)
    test_per_class: int = Field(default=100, ge=2)
    seed: int = 0


def special_pattern() -> Tensor:
    """`[F]`: the eight frequencies that only C0 holds."""
    grid = frequency_grid(SIZE, SIZE)
    mask = torch.zeros(grid.count, dtype=torch.bool)
    mask[[grid.number(u, v) for u, v in SPECIAL_FREQUENCIES]] = True
    return mask


def class_bands(band: int) -> dict[str, tuple[int, ...]]:
    """The bands that each class of Syn_B`band` draws from."""
    others = tuple(b for b in (1, 2, 3, 4) if b != band)
    return dict(zip(CLASS_NAMES, (others, others, (1, 2, 3, 4), (band,)), strict=True))


def synthetic_images(
    band: int,
    per_class: int,
    part: Literal["train", "test"] = "train",
    seed: int = 0,
    reading: Reading = "ours",
) -> ImageSet:
    """Float pixels in [0, 1]: rounding them to 8 bits would fill the empty frequencies."""
    images = [
        _draw(
            bands, name == "C0", per_class, generator("synthetic", seed, band, part, name), reading
        )
        for name, bands in class_bands(band).items()
    ]
    labels = torch.arange(len(CLASS_NAMES)).repeat_interleave(per_class)
    return ImageSet.of(torch.cat(images), labels, CLASS_NAMES)


def _draw(
    bands: tuple[int, ...], special: bool, count: int, rng: torch.Generator, reading: Reading
) -> Tensor:
    grid, pattern = frequency_grid(SIZE, SIZE), special_pattern()
    band = band_numbers(grid, "circular")
    allowed = torch.isin(band, torch.tensor(bands)) & ~pattern & (grid.radius > 0)
    # A ring is drawn with probability 1 / (r + 1), and then a frequency on it.
    ring = grid.radius.floor().long()
    weight = allowed / (ring + 1) / torch.bincount(ring, allowed.double())[ring].clamp(min=1)
    # The first cosines go one to each band, so that every image holds all its class's bands.
    chosen = [
        torch.multinomial((weight * (band == b)).expand(count, -1), 1, generator=rng) for b in bands
    ]
    unused = weight.expand(count, -1).scatter(1, torch.cat(chosen, 1), 0.0)
    chosen.append(torch.multinomial(unused, _MOST_COSINES - len(bands), generator=rng))

    def amplitudes(number: int) -> Tensor:
        return torch.randint(1, _LARGEST_AMPLITUDE + 1, (count, number), generator=rng).double()

    cosines = torch.randint(_FEWEST_COSINES, _MOST_COSINES + 1, (count, 1), generator=rng)
    drawn = amplitudes(_MOST_COSINES) * (torch.arange(_MOST_COSINES) < cosines)
    amplitude = torch.zeros(count, grid.count).double().scatter(1, torch.cat(chosen, 1), drawn)
    if special:
        strength = 3 if reading == "strong_pattern" else 1
        amplitude[:, pattern] = strength * amplitudes(len(SPECIAL_FREQUENCIES))
    spectrum = (amplitude / grid.members)[:, grid.half_index]
    gain = 2 * torch.rand(count, 3, 1, 1, generator=rng).double() - 1
    if reading == "random_phases":
        spectrum = spectrum * torch.fft.rfft2(torch.randn(count, SIZE, SIZE, generator=rng)).sgn()
    images = torch.fft.irfft2(spectrum, s=(SIZE, SIZE)).unsqueeze(1) * gain
    peak = images.abs().amax((1, 2, 3), keepdim=True)
    if reading == "fixed_scale":  # the highest peak that any image can have
        peak.fill_((_MOST_COSINES + len(SPECIAL_FREQUENCIES)) * _LARGEST_AMPLITUDE / SIZE**2)
    return (0.5 + 0.5 * images / peak).float()
