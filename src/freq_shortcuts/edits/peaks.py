"""Narrow parts of the spectrum: single frequencies, small patches, thin rings and lines."""

from dataclasses import dataclass
from itertools import starmap
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.edits.edit import ROUNDING, Edit, noise_like, t_statistic
from freq_shortcuts.edits.filters import blurred, spectrum
from freq_shortcuts.spectrum.cosines import opponent

_REACH = 3  # of the neighbourhood that a frequency is set against
_SURE, _SURE_TOGETHER, _LEANING = 4.0, 5.5, 1.0  # values of t


def prominence(images: Tensor) -> Tensor:
    """`[N, H, W]`: each frequency's amplitude in the brightness, over that of its neighbours."""
    amplitude = spectrum(images.mean(1)).abs()
    amplitude[:, 0, 0] = amplitude[:, 0, 1]
    floor = amplitude + ROUNDING**0.5
    return floor / blurred(floor.log(), _REACH, "circular").exp()


def standing_out(t: Tensor) -> Tensor:
    """bool `[H, W]`: where `t` is beyond chance, alone or with its patch, ring, row or column."""
    down, across = (torch.fft.fftfreq(side, device=t.device) for side in t.shape)
    rings = (torch.hypot(down[:, None], across) * min(t.shape)).round().long()
    each = t.clamp(-_SURE, _SURE)  # or one spike would carry its whole row
    sums, counts = (
        torch.bincount(rings.flatten(), v.flatten()) for v in (each, torch.ones_like(t))
    )
    together = [3 * blurred(each[None], 1, "circular")[0], (sums / (2 * counts).sqrt())[rings]]
    together += [each.sum(dim, keepdim=True) / (2 * t.shape[dim]) ** 0.5 for dim in (0, 1)]
    backed = torch.stack([pooled * t.sign() > _SURE_TOGETHER for pooled in together]).any(0)
    return ((t.abs() > _SURE) | backed & (t.abs() > _LEANING)) & (rings > 1)


@dataclass(frozen=True, eq=False)
class Peaks(Edit):
    """At each frequency `[C, H, W]`: the share to `cut`, and the noise to be `added`.

    The planes are the brightness and the opponent colours. What has the same phase in every image
    is a `fixed` picture, and no noise.
    """

    cut: Tensor
    added: Tensor
    fixed: Tensor

    @classmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        planes = zip(opponent(source).split(1, 1), opponent(target).split(1, 1), strict=True)
        return cls(*map(torch.stack, zip(*starmap(_of_a_plane, planes), strict=True)))

    def __call__(self, images: Tensor) -> Tensor:
        if not (self.cut.any() or self.fixed.any()):
            return images
        planes = opponent(images)
        phases = torch.fft.fft2(noise_like(images)).sgn()
        change = self.added.to(images) * phases - self.cut.to(images) * spectrum(planes)
        change = torch.fft.ifft2(change, norm="ortho").real + self.fixed.to(images)
        return images + opponent(change, back=True)


def _of_a_plane(source: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    t = t_statistic(prominence(source), prominence(target))
    chosen = standing_out(t.cpu()).to(t.device)  # a GPU's weighted counts vary from run to run
    spectra = [spectrum(x[:, 0]) for x in (source, target)]
    start, end = (each.mean(0) for each in spectra)
    before, after = ((each - each.mean(0)).abs().mean(0) + ROUNDING**0.5 for each in spectra)
    cut = (1 - after / before).clamp(min=0) * (chosen & (t < 0))
    added = (after**2 - before**2).clamp(min=0).sqrt() * (chosen & (t > 0))
    return cut, added, torch.fft.ifft2((end - (1 - cut) * start) * chosen, norm="ortho").real
