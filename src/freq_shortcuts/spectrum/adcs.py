"""The accumulated difference of class-wise average spectra (ADCS)."""

from collections.abc import Iterable

import torch
from torch import Tensor

from freq_shortcuts.spectrum.grid import grid_of

# The relative rounding of pixels. Images of any other type than float64 get float32's.
_FLOAT64_ROUNDING = 1e-13
_FLOAT32_ROUNDING = torch.finfo(torch.float32).eps


def class_adcs(classes: Iterable[Iterable[Tensor]]) -> Tensor:
    """Return the centred ADCS maps `[K, H, W]` from each class's batches `[N, C, H, W]`.

    At each frequency, a class's value is the number of classes with a lower mean amplitude, less
    the number with a higher one, averaged over the channels.

    Two mean amplitudes that differ by less than the images' own rounding count as equal. Otherwise
    a frequency that no class holds would get the sign of rounding noise.
    """
    mean_amplitudes = []  # [C, F] for each class
    tolerance = 0.0
    for batches in classes:
        total = torch.zeros(())
        count = 0
        for batch in batches:
            grid = grid_of(batch)
            exact = batch.detach().cpu().double()
            total = total + grid.from_half(torch.fft.rfft2(exact).abs().sum(0))
            count += len(batch)
            rounding = _FLOAT64_ROUNDING if batch.dtype == torch.float64 else _FLOAT32_ROUNDING
            pixel_error = rounding * float(exact.abs().max())
            tolerance = max(tolerance, pixel_error * (grid.height * grid.width) ** 0.5)
        mean_amplitudes.append(total / count)

    channels = len(mean_amplitudes[0])
    balance = torch.zeros(len(mean_amplitudes), grid.count)
    for channel in range(channels):
        amplitudes = torch.stack([mean[channel] for mean in mean_amplitudes], dim=1)
        balance += _weaker_less_stronger(amplitudes, tolerance).T
    return grid.to_map(balance / channels)


def _weaker_less_stronger(amplitudes: Tensor, tolerance: float) -> Tensor:
    """Return `[F, K]`: how many classes have a lower amplitude, less how many have a higher one.

    Two of the `amplitudes [F, K]` that are within `tolerance` of each other count as equal.
    """
    n_classes = amplitudes.shape[1]
    ordered = amplitudes.sort(dim=1).values
    weaker = torch.searchsorted(ordered, amplitudes - tolerance)
    stronger = n_classes - torch.searchsorted(ordered, amplitudes + tolerance, right=True)
    return weaker - stronger
