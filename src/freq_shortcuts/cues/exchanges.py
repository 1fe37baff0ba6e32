"""Exchanges: cues that need no name, since an image is given one property of a donor.

With donors from an image's own side as the control, both arms suffer the edit's damage alike.
"""

import abc
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from freq_shortcuts.cues import signatures
from freq_shortcuts.cues.cue import Control, Cue
from freq_shortcuts.cues.gauges import Gauge
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.spectrum.cosines import cell_means, cosines, from_cosines, opponent, polar
from freq_shortcuts.spectrum.spikes import z_score
from freq_shortcuts.verdicts.observations import OWN_SIDE

_RINGS, _COARSE_RINGS = 16, 4
_LAGS = 4  # px at 32 px: the reach of the filters that `Notches` can undo
_PLACE_SHARE, _OF_THE_PEAK = 0.1, 0.25
_MOST_SATURATED = 8  # times, beyond which only the rounding would be raised
_BORDER = 1 / 10  # of the side
_BROAD = (0.7, 0.25, 0.25)  # of the edge of fine detail, in brightness and in the two colour planes


@dataclass(frozen=True, eq=False)
class Exchange(Cue):
    """A kind of exchange says how to `give` pixels the property of donors."""

    gauge: Gauge

    words: ClassVar[str]
    replaced = True

    @abc.abstractmethod
    def give(self, pixels: Tensor, donors: Tensor) -> Tensor: ...

    def describe(self) -> str:
        return self.words

    def measure(self, images: Tensor) -> Tensor:
        return self.gauge(images)

    def put_on(self, images: Tensor, donors: Tensor) -> Tensor:
        levels = self.gauge.levels
        return levels.inputs(self.give(levels.pixels(images), levels.pixels(donors))).to(images)

    def take_off(self, images: Tensor) -> Tensor:
        """With no donors at hand, the images lend it to each other."""
        return self.put_on(images, images.roll(1, 0))

    def controls(self, sample: ClassSample, seed: int) -> list[Control]:
        return [Control(OWN_SIDE, self, own_side=True)]


def _fineness(pixels: Tensor) -> Tensor:
    """1 at the edge of a scene's layout, which takes 8 cycles at 32 px, and 14 at 224 px."""
    side = min(pixels.shape[2:])
    edge = min(0.5, 16 * (side / 32) ** 0.3 / side)
    return (polar(*pixels.shape[2:])[0] / edge).to(pixels.device)


class Detail(Exchange):
    kind, cause, words = "detail", "spectrum", "fine detail"

    def give(self, pixels: Tensor, donors: Tensor) -> Tensor:
        return pixels + from_cosines(cosines(donors - pixels) * (_fineness(pixels) >= 1))


class BroadDetail(Exchange):
    """Sensors and codecs keep less of colour than of brightness, so its traces are coarser."""

    kind, cause, words = "broad_detail", "spectrum", "medium and fine detail"

    def give(self, pixels: Tensor, donors: Tensor) -> Tensor:
        edges = _BROAD if pixels.shape[1] == 3 else _BROAD[:1]
        fineness = _fineness(pixels)
        given = torch.stack([fineness >= edge for edge in edges])
        change = from_cosines(cosines(opponent(donors - pixels)) * given)
        return pixels + opponent(change, back=True)


class Envelope(Exchange):
    """How the energy falls from the coarse rings outwards. Edges and contrast are kept."""

    kind, cause, words = "envelope", "spectrum", "sharpness and noise at each scale"

    def give(self, pixels: Tensor, donors: Tensor) -> Tensor:
        radius, direction = polar(*pixels.shape[2:])
        ring = (radius * _RINGS).long().clamp(min=_COARSE_RINGS - 1) - (_COARSE_RINGS - 1)
        cells = (3 * ring + direction).to(pixels.device)
        own, given = (cosines(opponent(images)) for images in (pixels, donors))
        layout = (radius >= 1 / _RINGS).to(own)
        have, want = (cell_means(part.square() * layout, cells) + 1e-6 for part in (own, given))
        ratio = want / have
        gain = (ratio[..., cells] / ratio[..., cells % 3]).sqrt()
        return opponent(from_cosines(own * gain), back=True)


class Notches(Exchange):
    """The envelope in finer cells, which also tell the two diagonals apart. A shake leaves such."""

    kind, cause, words = "notches", "spectrum", "peaks and dips in the spectrum"

    def give(self, pixels: Tensor, donors: Tensor) -> Tensor:
        size, planes = pixels.shape[2:], opponent(pixels)
        gain = (self._levels(opponent(donors)) - self._levels(planes)) / 2
        down, across = torch.fft.fftfreq(size[0])[:, None], torch.fft.rfftfreq(size[1])
        radius = 2 * torch.hypot(down, across).to(pixels.device)
        coarse = (radius < 1 / _COARSE_RINGS) & (radius >= 1 / _RINGS)
        gain = (gain - gain[..., coarse].mean(2)[..., None, None]) * (radius >= 1 / 8)
        changed = torch.fft.irfft2(torch.fft.rfft2(planes) * gain.exp(), s=size)
        return opponent(changed, back=True)

    @staticmethod
    def _levels(planes: Tensor) -> Tensor:
        """The log energy at each frequency, smoothed by cutting the cepstrum short."""
        size = planes.shape[2:]
        energy = torch.fft.rfft2(planes, norm="ortho").abs().square() + 1e-6
        down, across = (torch.fft.fftfreq(side, 1 / side) for side in size)
        lags = torch.hypot(down[:, None], across) / (_LAGS * (min(size) / 32) ** 0.5)
        cepstrum = torch.fft.irfft2(energy.log(), s=size) * (-lags.square() / 2).exp().to(planes)
        return torch.fft.rfft2(cepstrum).real


class Amplitudes(Exchange):
    kind, cause, words = "amplitudes", "spectrum", "amplitudes at all frequencies"

    def give(self, pixels: Tensor, donors: Tensor) -> Tensor:
        own, given = (torch.fft.rfft2(opponent(images)) for images in (pixels, donors))
        spectrum = own.sgn() * given.abs()
        spectrum[..., 0, 0] = given[..., 0, 0]
        return opponent(torch.fft.irfft2(spectrum, s=pixels.shape[2:]), back=True)


class Tone(Exchange):
    """The histogram of brightness, the saturation, and the tint of the extremes.

    The hues in between are those of the things shown.
    """

    kind, cause, words = "tone", "tone", "brightness, contrast, saturation and tint"

    def give(self, pixels: Tensor, donors: Tensor) -> Tensor:
        own, given = (images.mean(1).flatten(1) for images in (pixels, donors))
        ordered = own.sort().values
        # Equal values get the middle of their ranks, so that a flat area stays flat.
        ranks = torch.searchsorted(ordered, own) + torch.searchsorted(ordered, own, right=True)
        change = given.sort().values.gather(1, (ranks - 1) // 2) - own
        if pixels.shape[1] == 3:
            gain = ((signatures.saturation(donors) - signatures.saturation(pixels)) / 2).exp()
            grey = pixels.mean(1, keepdim=True)
            pixels = grey + (pixels - grey) * gain.clamp(max=_MOST_SATURATED)[..., None, None]
        tint = torch.stack(signatures.extremes(donors)) - torch.stack(signatures.extremes(pixels))
        tint = (tint - tint.mean(2, keepdim=True)).mean(0)
        return pixels + change.view_as(pixels[:, :1]) + tint[..., None, None]


class Border(Exchange):
    kind, cause, words = "border", "overlay", "border"

    def give(self, pixels: Tensor, donors: Tensor) -> Tensor:
        outside = signatures.depth(*pixels.shape[2:]) < _BORDER
        return torch.where(outside.to(pixels.device), donors, pixels)


@dataclass(frozen=True, eq=False)
class Place(Exchange):
    """`region` is bool `[H, W]`."""

    region: Tensor

    kind, cause = "place", "overlay"

    @classmethod
    def fitted(cls, levels: Levels, own: Tensor, others: Tensor) -> "Place":
        """Where the same fine structure recurs in one side's images, and not in the other's."""
        first, second = (signatures.relief(levels.pixels(side)) for side in (own, others))
        z, reach = z_score(first, second)[None], max(1, min(own.shape[2:]) // 32)
        heat = signatures.smoothed(z.square(), reach)
        core = heat >= max(_OF_THE_PEAK * heat.max(), heat.quantile(1 - _PLACE_SHARE))
        region = signatures.smoothed(core.float(), reach)[0, 0] > 0.2
        weights = (z * z.abs() * core).flatten()
        spread = sum((side.flatten(1) @ weights).var() for side in (first, second)) / 2
        return cls(Gauge("relief", levels, weights.double() / (spread**0.5 + 1e-6)), region)

    def describe(self) -> str:
        rows, columns = self.region.nonzero().float().median(0).values / torch.tensor(
            self.region.shape
        )
        where = (
            ("top", "middle", "bottom")[int(3 * rows)],
            ("left", "centre", "right")[int(3 * columns)],
        )
        return f"fixed place around the {' '.join(where)}".replace("middle centre", "centre")

    def give(self, pixels: Tensor, donors: Tensor) -> Tensor:
        return torch.where(self.region.to(pixels.device), donors, pixels)


@dataclass(frozen=True, eq=False)
class Combination(Exchange):
    """For a model with several ways to the same answer, none of which it needs."""

    parts: tuple[Exchange, ...]

    kind, cause = "combination", "spectrum"

    def describe(self) -> str:
        return f"look as a whole ({'; '.join(part.describe() for part in self.parts)})"

    def give(self, pixels: Tensor, donors: Tensor) -> Tensor:
        for part in self.parts:
            pixels = part.give(pixels, donors)
        return pixels
