"""Narrow parts of the spectrum: single frequencies, small patches, thin rings and lines."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.edits.edit import ROUNDING, Edit, noise_like, t_statistic
from freq_shortcuts.edits.filters import blurred, spectrum
from freq_shortcuts.spectrum.cosines import opponent

_REACH = 3  # of the neighbourhood that a frequency is set against
_T_ALONE = 4.0  # the value of t at which a frequency stands out by itself
_T_OF_GROUP = 5.5  # that at which a patch, ring, row or column stands out as a whole
_T_IN_GROUP = 1.0  # that which a frequency needs to stand out with such a group


def prominence(images: Tensor) -> Tensor:
    """Return `[N, H, W]`: each frequency's amplitude in the brightness, over its neighbours'.

    The layout is that of `fft2`, and the neighbours' amplitude is their geometric mean.
    """
    amplitude = spectrum(images.mean(1)).abs()
    amplitude[:, 0, 0] = amplitude[:, 0, 1]  # or DC would tower over its neighbours
    amplitude = amplitude + ROUNDING**0.5
    return amplitude / blurred(amplitude.log(), _REACH, "circular").exp()


def standing_out(t: Tensor) -> Tensor:
    """Return bool `[H, W]`: where `t` is beyond chance, alone or with its patch, ring or line.

    `t` has a t statistic for each frequency, in the layout of `fft2`. DC and the first ring never
    stand out.
    """
    height, width = t.shape
    down = torch.fft.fftfreq(height, device=t.device)
    across = torch.fft.fftfreq(width, device=t.device)
    rings = (torch.hypot(down[:, None], across) * min(height, width)).round().long()
    is_backed = [pooled * t.sign() > _T_OF_GROUP for pooled in _pooled_t(t, rings)]
    stands_out_in_group = torch.stack(is_backed).any(0) & (t.abs() > _T_IN_GROUP)
    stands_out_alone = t.abs() > _T_ALONE
    return (stands_out_alone | stands_out_in_group) & (rings > 1)


def _pooled_t(t: Tensor, rings: Tensor) -> list[Tensor]:
    """Return `t [H, W]` pooled over each frequency's 3 × 3 patch, ring, column and row.

    Each is a sum over the root of its number of terms. For rings and lines that number is doubled,
    since they can hold both members of a pair. `rings [H, W]` has each frequency's ring.
    """
    height, width = t.shape
    clipped = t.clamp(-_T_ALONE, _T_ALONE)  # or one spike would carry its whole row
    ring_sums = torch.bincount(rings.flatten(), clipped.flatten())
    ring_sizes = torch.bincount(rings.flatten(), torch.ones_like(t).flatten())
    return [
        3 * blurred(clipped[None], 1, "circular")[0],
        (ring_sums / (2 * ring_sizes).sqrt())[rings],
        clipped.sum(0, keepdim=True) / (2 * height) ** 0.5,
        clipped.sum(1, keepdim=True) / (2 * width) ** 0.5,
    ]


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
        """Return the edit that gives the source the target's peaks, fitted plane by plane."""
        source_planes = opponent(source).split(1, dim=1)
        target_planes = opponent(target).split(1, dim=1)
        fits = map(_fit_plane, source_planes, target_planes)
        cut, added, fixed = zip(*fits, strict=True)
        return cls(torch.stack(cut), torch.stack(added), torch.stack(fixed))

    def __call__(self, images: Tensor) -> Tensor:
        """Return the images with peaks cut, others added at random phases, and the fixed part."""
        if not (self.cut.any() or self.fixed.any()):
            return images
        planes = opponent(images)
        phases = torch.fft.fft2(noise_like(images)).sgn()
        change = self.added.to(images) * phases - self.cut.to(images) * spectrum(planes)
        change = torch.fft.ifft2(change, norm="ortho").real + self.fixed.to(images)
        return images + opponent(change, back=True)


def _fit_plane(source: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the `cut`, `added` and `fixed` of `Peaks`, each `[H, W]`, for planes `[N, 1, H, W]`.

    Only the frequencies whose prominence surely differs between the two groups are changed.
    """
    t = t_statistic(prominence(source), prominence(target))
    differs = standing_out(t.cpu()).to(t.device)  # a GPU's weighted counts vary from run to run
    source_mean, source_spread = _mean_and_spread(spectrum(source[:, 0]))
    target_mean, target_spread = _mean_and_spread(spectrum(target[:, 0]))
    cut = (1 - target_spread / source_spread).clamp(min=0).where(differs & (t < 0), 0)
    added = (target_spread**2 - source_spread**2).clamp(min=0).sqrt().where(differs & (t > 0), 0)
    missing_mean = target_mean - (1 - cut) * source_mean
    fixed = torch.fft.ifft2(missing_mean * differs, norm="ortho").real
    return cut, added, fixed


def _mean_and_spread(spectra: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean of complex `spectra [N, H, W]`, and their mean distance from it."""
    mean = spectra.mean(0)
    return mean, (spectra - mean).abs().mean(0) + ROUNDING**0.5
