"""Planting known shortcuts in an image set: added patterns, and traces."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet, ImageSource, eight_bits
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.images.traces import TRACES, traced
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.spectrum.grid import FrequencyGrid, grid_of
from freq_shortcuts.spectrum.masks import top_mask
from freq_shortcuts.utils.config import Settings
from freq_shortcuts.utils.errors import InputError, listing, suggestion
from freq_shortcuts.utils.fingerprints import generator
from freq_shortcuts.utils.tables import to_nfc

PATTERNS = ("sinusoids", "random_phase", "ring", "patch", "grid", "tile")
_SINUSOIDS = 3  # the number of frequencies in `sinusoids` and `random_phase`
_PATCH_SHARE = 0.02  # of the spectrum, which a `patch` covers
# Frequencies are drawn between these radii, as shares of the Nyquist frequency.
_MIN_RADIUS = 0.3
_MAX_RADIUS = 0.9
_RING_HALF_WIDTH = 1 / 64  # as a share of the Nyquist frequency
_MIN_RING_HALF_WIDTH = 0.5  # in steps of the frequency grid
# The period of a `grid` or a `tile`, in pixels.
_MIN_PERIOD = 3
_MAX_PERIOD = 8
_COMMON_PERIOD = 840  # all those periods divide it, so every shift of a tile is as likely
_MIN_POWER_SHARE = 0.01  # of its strongest frequency's, for another to count as the pattern's
_SMALLEST_SIDE = 16  # of an image that takes a plant
_IMAGES_AT_ONCE = 64  # the random draws depend on it


class Plant(Settings):
    """A grey pattern added to one class, or a trace left in it.

    A pattern's `strength` is its root mean square in grey levels out of 255, and `seed` picks its
    frequencies. A trace's `strength` is its dose, such as a JPEG quality.
    """

    model_config = Settings.model_config | {"coerce_numbers_to_str": True}

    class_name: str
    kind: str = "random_phase"
    strength: float = Field(default=6.0, gt=0, le=128)
    share: float = Field(default=1.0, gt=0, le=1)  # of the class's images
    seed: int = 0

    @model_validator(mode="before")
    @classmethod
    def _usual_dose(cls, values: Any) -> Any:
        """Return the `values` with a trace's usual dose as the default strength."""
        if not isinstance(values, dict):
            return values
        trace = TRACES.get(str(values.get("kind")))
        if trace is None:
            return values
        return {"strength": trace.usual} | values

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        """Refuse an unknown kind, or a trace whose strength is outside its limits."""
        if self.kind not in (*PATTERNS, *TRACES):
            raise ValueError(
                f"the kind '{self.kind}' is unknown. Use {listing([*PATTERNS, *TRACES], 40)}"
            )
        if self.kind in TRACES:
            low, high = TRACES[self.kind].limits
            if not low <= self.strength <= high:
                raise ValueError(f"for {self.kind}, give a strength from {low:g} to {high:g}")
        return self

    def laid_on(self, pixels: Tensor, rng: torch.Generator) -> Tensor:
        """Return uint8 `pixels [N, C, H, W]` with the pattern or the trace in every image."""
        if self.kind in TRACES:
            seed = int(torch.randint(2**31, (), generator=rng))
            return traced(pixels, TRACES[self.kind], self.strength, seed)
        return eight_bits(pixels / 255 + self.patterns(grid_of(pixels), len(pixels), rng))

    def frequencies(self, grid: FrequencyGrid) -> Tensor:
        """Return bool `[F]`: the frequencies that the pattern is made of."""
        if self.kind in ("grid", "tile"):
            pattern = self._lines(grid) if self.kind == "grid" else self._tiles(grid, 0, 0)
            power = grid.from_half(torch.fft.rfft2(pattern).abs().square())
            return power > _MIN_POWER_SHARE * power.max()
        relative_radius = grid.radius / grid.nyquist
        is_usable = (relative_radius >= _MIN_RADIUS) & (relative_radius <= _MAX_RADIUS)
        priority = torch.rand(grid.count, generator=generator("plant", self.seed))
        priority = priority.where(is_usable, 0.0)
        centre = int(priority.argmax())
        if self.kind == "ring":
            half_width = max(_MIN_RING_HALF_WIDTH, grid.nyquist * _RING_HALF_WIDTH)
            return (grid.radius - grid.radius[centre]).abs() <= half_width
        if self.kind == "patch":
            return _patch_around(centre, grid)
        return top_mask(priority, _SINUSOIDS)

    def patterns(self, grid: FrequencyGrid, count: int, rng: torch.Generator) -> Tensor:
        """Return `[count, 1, H, W]`: a pattern for each image, on the scale of pixels in [0, 1]."""
        if self.kind == "grid":
            pattern = self._lines(grid).expand(count, 1, -1, -1)
        elif self.kind == "tile":
            shifts = torch.randint(_COMMON_PERIOD, (count, 2), generator=rng).tolist()
            tiles = [self._tiles(grid, down, across) for down, across in shifts]
            pattern = torch.stack(tiles).unsqueeze(1)
        else:
            pattern = self._filtered_noise(grid, count, rng)
        root_mean_square = pattern.square().mean((2, 3), keepdim=True).sqrt()
        return pattern * (self.strength / 255) / root_mean_square

    def _filtered_noise(self, grid: FrequencyGrid, count: int, rng: torch.Generator) -> Tensor:
        """Return `[count, 1, H, W]`: noise that holds only the plant's frequencies."""
        size = (grid.height, grid.width)
        if self.kind == "sinusoids":  # the same phases in every image
            noise = torch.randn((1, 1, *size), generator=generator("phase", self.seed))
        else:
            noise = torch.randn((count, 1, *size), generator=rng)
        if self.kind in ("sinusoids", "random_phase"):  # the same amplitude at every frequency
            noise = torch.fft.irfft2(torch.fft.rfft2(noise).sgn(), s=size)
        return filtered(noise, self.frequencies(grid)).expand(count, -1, -1, -1)

    def _lines(self, grid: FrequencyGrid) -> Tensor:
        """Return `[H, W]`: evenly spaced horizontal and vertical lines, with a mean of 0."""
        rng = generator("plant", self.seed)
        period = _random_period(rng)
        row, column = torch.randint(period, (2,), generator=rng).tolist()
        lines = torch.zeros(grid.height, grid.width)
        lines[row::period] += 1
        lines[:, column::period] += 1
        return lines - lines.mean()

    def _tiles(self, grid: FrequencyGrid, down: int, across: int) -> Tensor:
        """Return `[H, W]`: a small square of noise, repeated like a watermark, with a mean of 0.

        `down` and `across` shift it by so many pixels.
        """
        rng = generator("plant", self.seed)
        period = _random_period(rng)
        tile = torch.randn(period, period, generator=rng)
        rows = torch.arange(grid.height) + down
        columns = torch.arange(grid.width) + across
        tiles = tile[rows % period][:, columns % period]
        return tiles - tiles.mean()


def _random_period(rng: torch.Generator) -> int:
    return int(torch.randint(_MIN_PERIOD, _MAX_PERIOD + 1, (), generator=rng))


def _patch_around(centre: int, grid: FrequencyGrid) -> Tensor:
    """Return bool `[F]`: the frequencies nearest to number `centre`, or to its mirror image."""
    u = grid.u / grid.height
    v = grid.v / grid.width
    to_centre = torch.hypot(u - u[centre], v - v[centre])
    to_mirror_image = torch.hypot(u + u[centre], v + v[centre])
    distance = torch.minimum(to_centre, to_mirror_image)
    return top_mask(-distance, grid.size_of(_PATCH_SHARE))


class PlantingSettings(Settings):
    """The shortcuts to plant, and the size that the images get first."""

    plants: tuple[Plant, ...] = ()
    size: int | None = Field(default=None, ge=_SMALLEST_SIDE)  # None: the images' own
    seed: int = 0


def planted(images: ImageSource, settings: PlantingSettings, part: str) -> ImageSet:
    """Return the images with the plants of `settings`. `part` names the split, for the seed.

    Resizing would move the plants' frequencies, so the images get their final size first.
    """
    native_shape = images.native_shape()
    if settings.size:
        size = (settings.size, settings.size)
    elif native_shape:
        size = native_shape[1:]
    else:
        raise InputError("The images differ in size. Set planting.size to the model's input size.")
    channels = native_shape[0] if native_shape else 3
    resize_only = Preprocessing(size=size, mean=(0.0,) * channels, std=(1.0,) * channels)
    return plant_shortcuts(images.prepared(resize_only), settings.plants, (settings.seed, part))


def plant_shortcuts(images: ImageSet, plants: Sequence[Plant], seed: object = 0) -> ImageSet:
    """Return a copy of `images` with `plants` added, clipped and rounded to 8 bits as a file is.

    `seed` picks the images that get a plant, and the noise. Give each split its own.
    """
    _, height, width = images.shape
    if min(height, width) < _SMALLEST_SIDE:
        raise InputError(f"Planting needs images of at least {_SMALLEST_SIDE} px. Use larger ones.")
    store = torch.cat([eight_bits(images.pixels(part)) for part in images.slices()])
    for number, plant in enumerate(plants):
        names = list(map(to_nfc, images.class_names))
        if to_nfc(plant.class_name) not in names:
            raise InputError(
                f"A plant's class_name is '{plant.class_name}', but the classes are "
                f"{listing(images.class_names)}.{suggestion(plant.class_name, images.class_names)}"
            )
        rng = generator("planting", seed, number, plant)
        label = names.index(to_nfc(plant.class_name))
        rows = (images.labels == label).nonzero().flatten()
        rows = rows[torch.randperm(len(rows), generator=rng)]
        n_planted = max(1, round(plant.share * len(rows)))
        for part in rows[:n_planted].split(_IMAGES_AT_ONCE):
            store[part] = plant.laid_on(store[part], rng)
    return replace(images, store=store, rows=torch.arange(len(store)))
