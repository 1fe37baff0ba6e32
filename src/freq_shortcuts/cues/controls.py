"""Control masks: like a found mask in one respect, and otherwise arbitrary."""

import torch
from torch import Tensor

from freq_shortcuts.spectrum.grid import FrequencyGrid
from freq_shortcuts.spectrum.masks import lowest, top_mask

CONTROLS = ("ring", "random", "energy", "low_pass")


def control_masks(
    control: str,
    mask: Tensor,
    grid: FrequencyGrid,
    energy: Tensor,
    count: int,
    rng: torch.Generator,
) -> Tensor:
    """`[count, F]`: independent draws of a control for `mask [F]`.

    The drawn controls avoid the mask's own frequencies. Otherwise the control of a ring would be
    that ring, and would hide it. `energy [F]` is the class's mean energy.
    """
    if control == "low_pass":
        return lowest(grid, int(mask.sum())).expand(count, -1)
    lot = torch.rand(count, grid.count, generator=rng)
    if control == "random":
        return top_mask(lot - mask.float(), int(mask.sum())) & ~mask
    if control == "ring":
        return _same_rings(mask, grid, lot)
    return _same_energy(mask, energy, lot)


def _same_rings(mask: Tensor, grid: FrequencyGrid, lot: Tensor) -> Tensor:
    """As many frequencies in each ring as `mask` has; a full ring spills into its neighbours."""
    ring = grid.radius.round().long()
    rings = int(ring.max()) + 1
    wanted = torch.bincount(ring[mask], minlength=rings)
    free = torch.bincount(ring[~mask], minlength=rings)
    quota = torch.minimum(wanted, free)
    for full in (wanted > free).nonzero().flatten().tolist():
        near = (torch.arange(rings) - full - 0.25).abs().argsort()
        room = (free - quota)[near]
        quota[near] += (
            (wanted[full] - free[full] - (room.cumsum(0) - room)).clamp(min=0).minimum(room)
        )
    # Frequencies are numbered by radius, so sorting by ring leaves each ring in its place.
    order = (2.0 * ring + mask + lot.double()).argsort(dim=1)
    place = torch.arange(grid.count) - torch.searchsorted(ring, ring)
    return torch.zeros_like(lot, dtype=torch.bool).scatter(
        1, order, (place < quota[ring]).expand_as(lot)
    )


def _same_energy(mask: Tensor, energy: Tensor, lot: Tensor) -> Tensor:
    """Frequencies in random order until they hold the mask's energy, or none is left."""
    target = energy[mask].sum()
    eligible = ~mask & (energy <= target)
    order = lot.argsort(dim=1)
    step = (energy * eligible)[order]
    taken = (step.cumsum(1) - step / 2 <= target) & eligible[order]
    return torch.zeros_like(taken).scatter(1, order, taken)
