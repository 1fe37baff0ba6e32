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
_REACHES_TO_NYQUIST = 28  # at 224 px, the gradient is averaged over 4 frequencies each way
_MIDDLE_RADIUS = 0.35  # of Nyquist's: where the term for the radius is 0
_SMALLEST_RADIUS = 0.2  # of that middle radius, so that DC has a logarithm
_MEAN_DEVIATION_TO_SD = 1.25  # for a normal distribution
# The prior mean and variance of each term's coefficient.
_TERM_PRIORS = (
    (0.0, 0.5),  # a constant
    (0.0, 0.2),  # the log of the radius
    (-0.2, 0.1),  # the first-order change, for an image that has no smoothed gradients
    (0.4, 0.05),  # how far the weaker noise moves the first-order change
    (0.25, 0.05),  # how far the stronger noise moves it
)


def typical_changes(grid: FrequencyGrid, change: Tensor, energy: Tensor) -> Tensor:
    """Return `[N, F]`: each cell's amplitude, times the gradient's strength around its frequency.

    That is the size which the first-order `change [N, F]` typically has there, whatever the phase.
    `energy [N, F]` is the images' own.
    """
    reach = max(1, round(grid.nyquist / _REACHES_TO_NYQUIST))
    gradient_power = grid.to_map(change.square() / energy.clamp(min=1e-30)).unsqueeze(1)
    padded = torch.nn.functional.pad(gradient_power, (reach,) * 4, mode="replicate")
    local_power = torch.nn.functional.avg_pool2d(padded, 2 * reach + 1, stride=1).squeeze(1)
    return (grid.from_map(local_power) * energy).sqrt()


@dataclass
class CellModel:
    """A Bayesian regression, for each image, of the first-order changes' errors on a few terms.

    Attributes:
        first_order: `[N, F]`, each cell's change in log-odds according to the gradient.
        change: `[N, F]`, the first-order change, or the exact one where it is `known`.
        known: bool `[N, F]`, the cells that were evaluated, or whose frequency the image lacks.
        error: `[N, F]`, the first-order change's typical error, up to a factor for each image.
        terms: `[N, F, terms]`, the regression's predictors, in units of `error`.
    """

    first_order: Tensor
    change: Tensor
    known: Tensor
    error: Tensor
    terms: Tensor

    @classmethod
    def of(
        cls, grid: FrequencyGrid, change: Tensor, size: Tensor, present: Tensor, smoothed: Tensor
    ) -> "CellModel":
        """Return the model as it is before any cell has been evaluated.

        Args:
            change: `[N, F]`, the first-order changes.
            size: `[N, F]`, the `typical_changes`.
            present: bool `[N, F]`, false where the image lacks the frequency.
            smoothed: `[N, 2, F]`, the first-order changes with the gradient averaged over noise of
                two strengths, or NaN for an image that has none.
        """
        size = size.clamp(min=1e-100)
        typical_size = size.topk(grid.size_of(_TYPICAL_SHARE)).values[:, -1:]
        error = size * (_TYPICAL_ERROR * (size / typical_size).sqrt()).clamp(max=1)

        radius = (grid.radius / grid.nyquist / _MIDDLE_RADIUS).clamp(min=_SMALLEST_RADIUS)
        is_unsmoothed = smoothed[:, 0, :1].isnan()
        shifts_by_noise = ((smoothed - change[:, None]) / error[:, None]).nan_to_num(0.0)
        terms = [
            torch.ones_like(size),
            radius.log().expand_as(size),
            torch.where(is_unsmoothed, change / size, 0),
            *shifts_by_noise.unbind(1),
        ]
        first_order = change.where(present, 0)
        return cls(
            first_order=first_order,
            change=first_order.clone(),
            known=~present,
            error=error.where(present, 0),
            terms=torch.stack(terms, dim=2).float(),
        )

    def learn(self, rows: Tensor, frequencies: Tensor, change: Tensor) -> None:
        """Record the exact `change[i]` of image `rows[i]` without frequency `frequencies[i]`."""
        self.change[rows, frequencies] = change
        self.known[rows, frequencies] = True

    def estimate(self) -> tuple[Tensor, Tensor]:
        """Return each cell's likeliest change, and that guess's standard deviation, both `[N, F]`.

        For each image, the errors seen in its evaluated cells are regressed on the terms. The fit
        corrects its other cells, and the residuals scale their deviation.
        """
        prior_mean, prior_variance = torch.tensor(_TERM_PRIORS, dtype=torch.float64).T
        change = self.change.clone()
        deviation = self.error.where(~self.known, 0)
        for row, terms in enumerate(self.terms):
            evaluated = self.known[row] & (self.error[row] > 0)
            predictors = terms[evaluated].double()
            errors = (self.change[row] - self.first_order[row])[evaluated]
            errors = errors / self.error[row, evaluated]
            coefficients = torch.linalg.solve(
                predictors.T @ predictors + torch.diag(1 / prior_variance),
                predictors.T @ errors + prior_mean / prior_variance,
            )
            change[row] += deviation[row] * (terms.double() @ coefficients)
            residuals = errors - predictors @ coefficients
            summed_deviation = _MEAN_DEVIATION_TO_SD * residuals.abs().sum()
            deviation[row] *= (summed_deviation + _PRIOR_CELLS) / (len(errors) + _PRIOR_CELLS)
        return change, deviation
