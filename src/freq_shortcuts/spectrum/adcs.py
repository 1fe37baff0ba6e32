"""The accumulated difference of class-wise average spectra (ADCS)."""

from collections.abc import Iterable

import torch
from torch import Tensor

from freq_shortcuts.spectrum.grid import grid_of


def class_adcs(classes: Iterable[Iterable[Tensor]]) -> Tensor:
    """`[K, H, W]` from each class's batches `[N, C, H, W]`.

    Two mean amplitudes that differ by less than the images' own rounding count as equal. Otherwise
    a frequency that no class holds would get the sign of rounding noise.
    """
    means, tie = [], 0.0
    for batches in classes:
        total, count = torch.zeros(()), 0
        for batch in batches:
            grid = grid_of(batch)
            exact = batch.detach().cpu().double()
            total = total + grid.from_half(torch.fft.rfft2(exact).abs().sum(0))
            count += len(batch)
            rounding = 1e-13 if batch.dtype == torch.float64 else torch.finfo(torch.float32).eps
            tie = max(tie, rounding * float(exact.abs().max()) * (grid.height * grid.width) ** 0.5)
        means.append(total / count)
    channels = len(means[0])
    balance = torch.zeros(len(means), grid.count)
    for channel in range(channels):
        amplitude = torch.stack([mean[channel] for mean in means], dim=1)  # [F, K]
        ordered = amplitude.sort(dim=1).values
        weaker = torch.searchsorted(ordered, amplitude - tie)
        stronger = len(means) - torch.searchsorted(ordered, amplitude + tie, right=True)
        balance += (weaker - stronger).T
    return grid.to_map(balance / channels)
