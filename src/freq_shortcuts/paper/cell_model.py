"""What is known about each cell, and how sure it is.

A cell is one image without one frequency, and its value is the change in the class's log-odds. The
first-order change misses the units that the removal switches on or off. That error grows with the
1.5th power of the change's typical size. A part of it is regular within an image, and is fitted to
the cells that have been evaluated.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from freq_shortcuts.spectrum.grid import FrequencyGrid

_TYPICAL_SHARE = 0.1  # the frequency with this share of them above it is an image's typical one
_TYPICAL_ERROR = 0.3  # of that frequency's change
_PRIOR_CELLS = 3.0  # that guess weighs as much as this many evaluated cells
# The prior mean and variance of each term's factor.
_TERMS = ((0.0, 0.5), (0.0, 0.2), (-0.2, 0.1), (0.4, 0.05), (0.25, 0.05))


def typical_changes(grid: FrequencyGrid, change: Tensor, energy: Tensor) -> Tensor:
    """`[N, F]`: each cell's amplitude, times the gradient's strength around its frequency."""
    reach = max(1, round(grid.nyquist / 28))
    power = grid.to_map(change.square() / energy.clamp(min=1e-30)).unsqueeze(1)
    around = torch.nn.functional.pad(power, (reach,) * 4, mode="replicate")
    local = torch.nn.functional.avg_pool2d(around, 2 * reach + 1, stride=1).squeeze(1)
    return (grid.from_map(local) * energy).sqrt()


@dataclass
class CellModel:
    """All are `[N, F]`. `change` is the first-order one, or the exact one where it is `known`."""

    first_order: Tensor
    change: Tensor
    known: Tensor
    error: Tensor  # of the first-order change, up to a factor for each image
    terms: Tensor  # [N, F, terms], in units of `error`

    @classmethod
    def of(
        cls, grid: FrequencyGrid, change: Tensor, size: Tensor, present: Tensor, smoothed: Tensor
    ) -> "CellModel":
        """`size` holds the `typical_changes`, and `smoothed [N, 2, F]` the first-order changes with
        the gradient averaged over noise of two strengths, or NaN for an image that has none.
        """
        size = size.clamp(min=1e-100)
        typical = size.topk(grid.size_of(_TYPICAL_SHARE)).values[:, -1:]
        error = size * (_TYPICAL_ERROR * (size / typical).sqrt()).clamp(max=1)
        radius = (grid.radius / grid.nyquist / 0.35).clamp(min=0.2).log().expand_as(size)
        plain = smoothed[:, 0, :1].isnan()
        shifts = ((smoothed - change[:, None]) / error[:, None]).nan_to_num(0.0).unbind(1)
        terms = torch.stack([torch.ones_like(size), radius, change / size * plain, *shifts], dim=2)
        change = change * present
        return cls(change, change.clone(), ~present, error * present, terms.float())

    def learn(self, rows: Tensor, frequencies: Tensor, change: Tensor) -> None:
        self.change[rows, frequencies] = change
        self.known[rows, frequencies] = True

    def estimate(self) -> tuple[Tensor, Tensor]:
        """Each cell's likeliest change, and that guess's standard deviation."""
        prior, variance = torch.tensor(_TERMS, dtype=torch.float64).T
        change, deviation = self.change.clone(), self.error * ~self.known
        for row, terms in enumerate(self.terms):
            seen = self.known[row] & (self.error[row] > 0)
            given = terms[seen].double()
            missed = (self.change[row] - self.first_order[row])[seen] / self.error[row, seen]
            factors = torch.linalg.solve(
                given.T @ given + torch.diag(1 / variance), given.T @ missed + prior / variance
            )
            change[row] += deviation[row] * (terms.double() @ factors)
            left = 1.25 * (missed - given @ factors).abs().sum()  # a normal's sd is 1.25 of this
            deviation[row] *= (left + _PRIOR_CELLS) / (len(missed) + _PRIOR_CELLS)
        return change, deviation
