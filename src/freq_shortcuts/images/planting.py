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
_SINUSOIDS = 3
_PATCH_SHARE = 0.02
_SMALLEST_SIDE = 16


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
        trace = TRACES.get(str(values.get("kind"))) if isinstance(values, dict) else None
        return {"strength": trace.usual} | values if trace else values

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if self.kind not in (*PATTERNS, *TRACES):
            raise ValueError(
                f"the kind '{self.kind}' is unknown. Use {listing([*PATTERNS, *TRACES], 40)}"
            )
        low, high = TRACES[self.kind].limits if self.kind in TRACES else (0, self.strength)
        if not low <= self.strength <= high:
            raise ValueError(f"for {self.kind}, give a strength from {low:g} to {high:g}")
        return self

    def laid_on(self, pixels: Tensor, rng: torch.Generator) -> Tensor:
        """uint8 `[N, C, H, W]` with the plant."""
        if self.kind in TRACES:
            seed = int(torch.randint(2**31, (), generator=rng))
            return traced(pixels, TRACES[self.kind], self.strength, seed)
        return eight_bits(pixels / 255 + self.patterns(grid_of(pixels), len(pixels), rng))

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
    store = torch.cat([eight_bits(images.pixels(part)) for part in images.slices()])
    for number, plant in enumerate(plants):
        names = list(map(to_nfc, images.class_names))
        if to_nfc(plant.class_name) not in names:
            raise InputError(
                f"A plant's class_name is '{plant.class_name}', but the classes are "
                f"{listing(images.class_names)}.{suggestion(plant.class_name, images.class_names)}"
            )
        rng = generator("planting", seed, number, plant)
        members = (images.labels == names.index(to_nfc(plant.class_name))).nonzero().flatten()
        members = members[torch.randperm(len(members), generator=rng)]
        for part in members[: max(1, round(plant.share * len(members)))].split(64):
            store[part] = plant.laid_on(store[part], rng)
    return replace(images, store=store, rows=torch.arange(len(store)))
