"""Planting known frequency shortcuts in an image set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from freq_shortcuts.base.config import Settings
from freq_shortcuts.base.errors import InputError, listing, suggestion
from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.base.tables import composed
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.spectrum.grid import FrequencyGrid, frequency_grid
from freq_shortcuts.spectrum.masks import top_mask

PlantKind = Literal["sinusoids", "random_phase", "ring", "patch", "grid", "tile"]
_SINUSOIDS = 3
_PATCH_SHARE = 0.02
_SMALLEST_SIDE = 16


class Plant(Settings):
    """A grey pattern added to one class. `seed` picks its frequencies."""

    model_config = Settings.model_config | {"coerce_numbers_to_str": True}

    class_name: str
    kind: PlantKind = "random_phase"
    strength: float = Field(
        default=6.0, gt=0, le=128
    )  # root mean square, in grey levels out of 255
    share: float = Field(default=1.0, gt=0, le=1)  # of the class's images
    seed: int = 0

    def frequencies(self, grid: FrequencyGrid) -> Tensor:
        """`[F]`: the frequencies that the pattern is made of."""
        if self.kind in ("grid", "tile"):
            pattern = self._lines(grid) if self.kind == "grid" else self._tiles(grid, 0, 0)
            power = grid.from_half(torch.fft.rfft2(pattern).abs().square())
            return power > 0.01 * power.max()
        rng = generator("plant", self.seed)
        reach = grid.radius / grid.nyquist
        usable = (reach >= 0.3) & (reach <= 0.9)
        lot = torch.rand(grid.count, generator=rng) * usable
        centre = int(lot.argmax())
        if self.kind == "ring":
            return (grid.radius - grid.radius[centre]).abs() <= max(0.5, grid.nyquist / 64)
        if self.kind == "patch":
            u, v = grid.u / grid.height, grid.v / grid.width
            distance = torch.minimum(
                torch.hypot(u - u[centre], v - v[centre]), torch.hypot(u + u[centre], v + v[centre])
            )
            return top_mask(-distance, grid.size_of(_PATCH_SHARE))
        return top_mask(lot, _SINUSOIDS)

    def patterns(self, grid: FrequencyGrid, count: int, rng: torch.Generator) -> Tensor:
        """`[count, 1, H, W]`, on the scale of pixels in [0, 1]."""
        if self.kind == "grid":
            pattern = self._lines(grid).expand(count, 1, -1, -1)
        elif self.kind == "tile":
            shifts = torch.randint(840, (count, 2), generator=rng).tolist()  # all periods divide it
            pattern = torch.stack([self._tiles(grid, *shift) for shift in shifts]).unsqueeze(1)
        else:
            fixed = self.kind == "sinusoids"
            shape = (1 if fixed else count, 1, grid.height, grid.width)
            noise = torch.randn(shape, generator=generator("phase", self.seed) if fixed else rng)
            if self.kind in ("sinusoids", "random_phase"):
                noise = torch.fft.irfft2(torch.fft.rfft2(noise).sgn(), s=shape[2:])
            pattern = filtered(noise, self.frequencies(grid)).expand(count, -1, -1, -1)
        return pattern * (self.strength / 255) / pattern.square().mean((2, 3), keepdim=True).sqrt()

    def _lines(self, grid: FrequencyGrid) -> Tensor:
        rng = generator("plant", self.seed)
        period = int(torch.randint(3, 9, (), generator=rng))
        row, column = torch.randint(period, (2,), generator=rng).tolist()
        lines = torch.zeros(grid.height, grid.width)
        lines[row::period] += 1
        lines[:, column::period] += 1
        return lines - lines.mean()

    def _tiles(self, grid: FrequencyGrid, down: int, across: int) -> Tensor:
        """A small square of noise, repeated like a watermark."""
        rng = generator("plant", self.seed)
        period = int(torch.randint(3, 9, (), generator=rng))
        tile = torch.randn(period, period, generator=rng)
        rows, columns = torch.arange(grid.height) + down, torch.arange(grid.width) + across
        tiles = tile[rows % period][:, columns % period]
        return tiles - tiles.mean()


class PlantingSettings(Settings):
    plants: tuple[Plant, ...] = ()
    size: int | None = Field(default=None, ge=_SMALLEST_SIDE)  # None: the images' own
    seed: int = 0


def planted(images: ImageSource, settings: PlantingSettings, part: str) -> ImageSet:
    """Resizing would move the plants' frequencies, so the images get their final size first."""
    native = images.native_shape()
    size = (settings.size, settings.size) if settings.size else native and native[1:]
    if not size:
        raise InputError("The images differ in size. Set planting.size to the model's input size.")
    channels = native[0] if native else 3
    unchanged = Preprocessing(size=size, mean=(0.0,) * channels, std=(1.0,) * channels)
    return plant_shortcuts(images.prepared(unchanged), settings.plants, (settings.seed, part))


def plant_shortcuts(images: ImageSet, plants: Sequence[Plant], seed: object = 0) -> ImageSet:
    """A copy of `images` with `plants` added, clipped and rounded to 8 bits as a file would be.

    `seed` picks the images that get a plant, and the noise. Give each split its own.
    """
    _, height, width = images.shape
    if min(height, width) < _SMALLEST_SIDE:
        raise InputError(f"Planting needs images of at least {_SMALLEST_SIDE} px. Use larger ones.")
    grid = frequency_grid(height, width)
    store = torch.cat([_rounded(images.pixels(part)) for part in images.slices()])
    for number, plant in enumerate(plants):
        names = list(map(composed, images.class_names))
        if composed(plant.class_name) not in names:
            raise InputError(
                f"A plant's class_name is '{plant.class_name}', but the classes are "
                f"{listing(images.class_names)}.{suggestion(plant.class_name, images.class_names)}"
            )
        rng = generator("planting", seed, number, plant)
        members = (images.labels == names.index(composed(plant.class_name))).nonzero().flatten()
        members = members[torch.randperm(len(members), generator=rng)]
        for part in members[: max(1, round(plant.share * len(members)))].split(64):
            store[part] = _rounded(store[part] / 255 + plant.patterns(grid, len(part), rng))
    return replace(images, store=store, rows=torch.arange(len(store)))


def _rounded(pixels: Tensor) -> Tensor:
    return (pixels * 255).round().clamp(0, 255).to(torch.uint8)
