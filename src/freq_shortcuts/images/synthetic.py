"""The paper's synthetic datasets Syn_B1 … Syn_B4."""

from typing import Literal, get_args

import torch
from pydantic import Field
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.spectrum.grid import FrequencyGrid, frequency_grid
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
_BANDS = (1, 2, 3, 4)
# An image is a sum of 8 to 14 cosines, with whole amplitudes from 1 to 7. See docs/method.md.
_FEWEST_COSINES = 8
_MOST_COSINES = 14
_LARGEST_AMPLITUDE = 7
_STRONG_PATTERN_GAIN = 3  # of the special pattern, in the reading `strong_pattern`


class SynthesisSettings(Settings):
    """The number of images in each class of a synthetic dataset, and its seed."""

    train_per_class: int = Field(default=600, ge=2)
    test_per_class: int = Field(default=100, ge=2)
    seed: int = 0


def special_pattern() -> Tensor:
    """Return bool `[F]`: the eight frequencies that only C0 holds."""
    grid = frequency_grid(SIZE, SIZE)
    mask = torch.zeros(grid.count, dtype=torch.bool)
    mask[[grid.number(u, v) for u, v in SPECIAL_FREQUENCIES]] = True
    return mask


def class_bands(band: int) -> dict[str, tuple[int, ...]]:
    """Return the bands that each class of Syn_B`band` draws from."""
    other_bands = tuple(other for other in _BANDS if other != band)
    return dict(zip(CLASS_NAMES, (other_bands, other_bands, _BANDS, (band,)), strict=True))


def synthetic_images(
    band: int,
    per_class: int,
    part: Literal["train", "test"] = "train",
    seed: int = 0,
    reading: Reading = "ours",
) -> ImageSet:
    """Return one `part` of the dataset Syn_B`band`, with `per_class` images of each class.

    The pixels are floats in [0, 1]: rounding them to 8 bits would fill the empty frequencies.
    `reading` picks one way of making an image from its cosines.
    """
    grid = frequency_grid(SIZE, SIZE)
    images = []
    for name, bands in class_bands(band).items():
        rng = generator("synthetic", seed, band, part, name)
        frequencies = _draw_frequencies(grid, bands, per_class, rng)
        amplitudes = _draw_spectra(grid, frequencies, rng)
        if name == "C0":
            gain = _STRONG_PATTERN_GAIN if reading == "strong_pattern" else 1
            special = _draw_amplitudes(per_class, len(SPECIAL_FREQUENCIES), rng)
            amplitudes[:, special_pattern()] = gain * special
        images.append(_render(grid, amplitudes, rng, reading))
    labels = torch.arange(len(CLASS_NAMES)).repeat_interleave(per_class)
    return ImageSet.of(torch.cat(images), labels, CLASS_NAMES)


def _draw_frequencies(
    grid: FrequencyGrid, bands: tuple[int, ...], count: int, rng: torch.Generator
) -> Tensor:
    """Return `[count, _MOST_COSINES]`: different frequencies of the `bands` for each image."""
    band_of = band_numbers(grid, "circular")
    allowed = torch.isin(band_of, torch.tensor(bands)) & ~special_pattern() & (grid.radius > 0)
    # A ring is drawn with probability 1 / (r + 1), and then a frequency on it.
    ring = grid.radius.floor().long()
    allowed_on_ring = torch.bincount(ring, allowed.double())[ring].clamp(min=1)
    weights = torch.where(allowed, 1 / (ring + 1), 0.0) / allowed_on_ring
    # The first cosines go one to each band, so that every image holds all its class's bands.
    from_each_band = []
    for band in bands:
        band_weights = weights.where(band_of == band, 0.0).expand(count, -1)
        from_each_band.append(torch.multinomial(band_weights, 1, generator=rng))
    first = torch.cat(from_each_band, 1)
    unused_weights = weights.expand(count, -1).scatter(1, first, 0.0)
    rest = torch.multinomial(unused_weights, _MOST_COSINES - len(bands), generator=rng)
    return torch.cat([first, rest], 1)


def _draw_spectra(grid: FrequencyGrid, frequencies: Tensor, rng: torch.Generator) -> Tensor:
    """Return `[count, F]`: random amplitudes at the first 8 to 14 of each image's `frequencies`."""
    count = len(frequencies)
    n_cosines = torch.randint(_FEWEST_COSINES, _MOST_COSINES + 1, (count, 1), generator=rng)
    is_used = torch.arange(_MOST_COSINES) < n_cosines
    amplitudes = _draw_amplitudes(count, _MOST_COSINES, rng).where(is_used, 0.0)
    return torch.zeros(count, grid.count).double().scatter(1, frequencies, amplitudes)


def _draw_amplitudes(count: int, n_cosines: int, rng: torch.Generator) -> Tensor:
    return torch.randint(1, _LARGEST_AMPLITUDE + 1, (count, n_cosines), generator=rng).double()


def _render(
    grid: FrequencyGrid, amplitudes: Tensor, rng: torch.Generator, reading: Reading
) -> Tensor:
    """Return `[count, 3, H, W]` in [0, 1]: the cosines' sum, times a random gain a channel."""
    count = len(amplitudes)
    spectrum = (amplitudes / grid.members)[:, grid.half_index]
    gain = 2 * torch.rand(count, 3, 1, 1, generator=rng).double() - 1
    if reading == "random_phases":
        spectrum = spectrum * torch.fft.rfft2(torch.randn(count, SIZE, SIZE, generator=rng)).sgn()
    images = torch.fft.irfft2(spectrum, s=(SIZE, SIZE)).unsqueeze(1) * gain
    peak = images.abs().amax((1, 2, 3), keepdim=True)
    if reading == "fixed_scale":  # the highest peak that any image can have
        peak.fill_((_MOST_COSINES + len(SPECIAL_FREQUENCIES)) * _LARGEST_AMPLITUDE / SIZE**2)
    return (0.5 + 0.5 * images / peak).float()
