"""First-order scores, corrected by exact evaluation of the cells that matter most.

A cell is one image without one frequency. A few images carry most of a class's loss, so choosing
cells is a better use of a budget than choosing whole frequencies.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import GRADIENT_COST, Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import loss_of
from freq_shortcuts.paper.cell_model import CellModel, typical_changes
from freq_shortcuts.paper.exact import cell_odds, cells_a_job
from freq_shortcuts.paper.gradient import first_order_batches
from freq_shortcuts.spectrum.filtering import energy, filtered, inner_products, present
from freq_shortcuts.spectrum.grid import FrequencyGrid
from freq_shortcuts.spectrum.masks import top_mask
from freq_shortcuts.utils.fingerprints import generator
from freq_shortcuts.utils.progress import Advance

_MOST_CELLS = 2**21  # held in memory: those of the images whose loss is steepest
_ROUNDS = 12  # that the budget is spread over, each of which learns from those before
_FAVOURED_TOP = 0.05  # the edges of larger DFMs are crowded, and would take the whole budget
_NOISE_STRENGTHS = (0.6, 1.5)  # for smoothed gradients, in units of one middling frequency
_NOISE_DRAWS = 2  # of each strength; each is used with both signs
_HEAVY_SHARE = 0.04  # an image with this share of the class's variance gets smoothed gradients
_MOST_FOR_SMOOTHING = 0.1  # of the budget
_MIDDLING_FROM = 0.01  # the middling frequencies rank between these two shares of them all
_MIDDLING_TO = 0.15
_DEGREES_OF_FREEDOM = 4  # of Student's t, for the cells' errors, which are far from normal


@dataclass
class _Cells:
    """Some images of a class, and the change in log-odds of each of their cells, as far as known.

    Attributes:
        odds: `[N]`, the log-odds of the unedited images.
        slope: `[N]`, the root mean square of their gradient.
        change: `[N, F]`.
        rows: `[N]`, the images' numbers within the class.
    """

    odds: Tensor
    slope: Tensor
    change: Tensor
    rows: Tensor

    def rise(self) -> Tensor:
        """Return `[N, F]`: the rise in loss that each cell's change brings."""
        return loss_of(self.odds[:, None] + self.change) - loss_of(self.odds)[:, None]

    def pick(self, chosen: Tensor) -> "_Cells":
        """Return the cells of the `chosen` images."""
        return _Cells(self.odds[chosen], self.slope[chosen], self.change[chosen], self.rows[chosen])

    @staticmethod
    def concatenate(parts: Sequence["_Cells"]) -> "_Cells":
        """Return the cells of all the `parts`' images."""
        return _Cells(
            odds=torch.cat([part.odds for part in parts]),
            slope=torch.cat([part.slope for part in parts]),
            change=torch.cat([part.change for part in parts]),
            rows=torch.cat([part.rows for part in parts]),
        )


def screened_scores(
    runner: JobRunner,
    images: ImageSet,
    label: int,
    advance: Advance,
    budget: int,
    tops: Sequence[float],
) -> Tensor:
    """Return `[F]`: the rise in the images' mean loss without each frequency, within a `budget`.

    Every cell starts with its first-order estimate. In a few rounds, the remaining evaluations go
    to the cells whose error is likeliest to move a frequency across the edge of one of the `tops`.
    """
    grid = runner.evaluator.grid
    budget -= GRADIENT_COST * len(images)
    max_cells = max(_MOST_CELLS, 2 * budget)
    cells, rise_of_the_rest = _steepest(runner, images, label, advance, max_cells)
    inputs = images.inputs(cells.rows)
    model, spent = _initial_model(runner, inputs, label, cells, advance, budget)
    budget -= spent

    def current_scores() -> Tensor:
        return (rise_of_the_rest + cells.rise().sum(0)) / len(images)

    for rounds_left in range(_ROUNDS, 0, -1):
        count = min(budget // rounds_left, int((~model.known).sum()))
        if count <= 0:
            continue
        cells.change, deviation = model.estimate()
        # From the uncertainty of a cell's log-odds to that of its part of the mean loss.
        uncertainty = deviation * torch.sigmoid(-(cells.odds[:, None] + cells.change)) / len(images)
        priority = _priority(grid, current_scores(), uncertainty, tops)
        chosen = priority.masked_fill(model.known, -1).flatten().topk(count).indices.sort().values
        rows = chosen // grid.count
        frequencies = chosen % grid.count
        exact_odds = _evaluate(runner, inputs, label, rows, frequencies, advance)
        model.learn(rows, frequencies, exact_odds - cells.odds[rows])
        budget -= count
    cells.change, _ = model.estimate()
    return current_scores()


def _initial_model(
    runner: JobRunner, inputs: Tensor, label: int, cells: _Cells, advance: Advance, budget: int
) -> tuple[CellModel, int]:
    """Return the model of the `cells` of the images `inputs`, and the evaluations spent on it.

    The images that carry much of the scores' variance get smoothed gradients, if those are cheap
    and the `budget` doesn't pay for every cell anyway.
    """
    grid = runner.evaluator.grid
    is_present = present(inputs)
    energies = energy(inputs).clamp(min=0).double()
    sizes = typical_changes(grid, cells.change.where(is_present, 0), energies)
    variance = (sizes * torch.sigmoid(-cells.odds[:, None])).square()
    middling = _middling(grid, variance.sum(0))
    is_heavy = variance @ middling.double() >= _HEAVY_SHARE * variance[:, middling].sum()
    heavy_rows = is_heavy.nonzero().flatten()

    shape = (len(inputs), len(_NOISE_STRENGTHS), grid.count)
    smoothed = torch.full(shape, torch.nan, dtype=torch.float64)
    copies_per_image = len(_NOISE_STRENGTHS) * 2 * _NOISE_DRAWS
    cost = len(heavy_rows) * copies_per_image * GRADIENT_COST
    spent = 0
    if cost <= _MOST_FOR_SMOOTHING * budget and budget < is_present.sum():
        tasks = ((inputs[row, None], label, middling) for row in heavy_rows)
        for row, changes in zip(heavy_rows, runner.map(smoothed_changes, tasks), strict=True):
            smoothed[row] = changes
        advance(cost)
        spent = cost
    return CellModel.of(grid, cells.change, sizes, is_present, smoothed), spent


def _middling(grid: FrequencyGrid, variance: Tensor) -> Tensor:
    """Return bool `[F]`: the frequencies with about the `variance` of those near a DFM's edge."""
    strongest = top_mask(variance, grid.size_of(_MIDDLING_FROM))
    return top_mask(variance, grid.size_of(_MIDDLING_TO) + 1) & ~strongest


def smoothed_changes(evaluator: Evaluator, image: Tensor, label: int, among: Tensor) -> Tensor:
    """Return `[2, F]`: first-order changes, with the gradient averaged over noise of two strengths.

    The noise is made of the frequencies `among [F]` of the `image [1, C, H, W]`, with random signs.
    It is as strong as one of them, so it switches the same kind of units.
    """
    n_strengths = len(_NOISE_STRENGTHS)
    draws = torch.rand(n_strengths, _NOISE_DRAWS, len(among), generator=generator("noise", label))
    signs = (draws - 0.5).sign().where(among, 0)
    gains = signs * torch.tensor(_NOISE_STRENGTHS).view(-1, 1, 1) / among.sum().sqrt()
    gains = torch.cat([gains, -gains], dim=1).flatten(0, 1)
    copies = evaluator.placed(image).expand(len(gains), -1, -1, -1)
    _, gradient = evaluator.gradients(copies + filtered(copies, gains), label)
    changes = -inner_products(gradient, copies)
    return changes.unflatten(0, (n_strengths, -1)).mean(1).cpu()


def _priority(
    grid: FrequencyGrid, scores: Tensor, uncertainty: Tensor, tops: Sequence[float]
) -> Tensor:
    """Return `[N, F]`: about the chance that a cell's exact value moves its frequency over an edge.

    Args:
        scores: `[F]`, as they are estimated so far.
        uncertainty: `[N, F]`, the standard deviation of each cell's part of its score.
        tops: the DFMs' sizes. An edge is the score that divides a DFM from the other frequencies.
    """
    ordered = scores.sort(descending=True).values
    largest = uncertainty.max()
    # A floor, relative to the largest, keeps the divisions below finite.
    relative = (uncertainty / largest.clamp(min=1e-300)).clamp(min=1e-30)
    uncertainty = relative * largest.clamp(min=1e-100)
    chance = torch.zeros_like(uncertainty)
    for top in tops:
        size = grid.size_of(top)
        edge = ordered[size - 1 : size + 1].mean()
        t = (scores - edge) / uncertainty
        density = (1 + t.square() / _DEGREES_OF_FREEDOM) ** (-(_DEGREES_OF_FREEDOM + 1) / 2)
        chance += min(1.0, _FAVOURED_TOP / top) ** 2 * density
    # Among the cells of one frequency, the more uncertain come first.
    priority: Tensor = chance * uncertainty / uncertainty.norm(dim=0)
    return priority


def _steepest(
    runner: JobRunner, images: ImageSet, label: int, advance: Advance, max_cells: int
) -> tuple[_Cells, Tensor]:
    """Return the cells of the images whose loss is steepest, and the rest's summed rise in loss.

    Both are first-order estimates. About `max_cells` are kept, and the other images are dropped
    batch by batch, which leaves only their sum `[F]` in memory.
    """
    n_frequencies = runner.evaluator.grid.count
    n_kept = max(1, max_cells // n_frequencies)
    rise_of_the_rest = torch.zeros(n_frequencies, dtype=torch.float64)
    held: list[_Cells] = []
    for part, result in first_order_batches(runner, images, label, advance):
        rows = torch.arange(len(images))[part]
        held.append(
            _Cells(result["odds"], result["slope"].double(), result["change"].double(), rows)
        )
        cells = _Cells.concatenate(held)
        loss_slope = cells.slope * torch.sigmoid(-cells.odds)
        order = loss_slope.argsort(descending=True, stable=True)
        rise_of_the_rest += cells.pick(order[n_kept:]).rise().sum(0)
        held = [cells.pick(order[:n_kept])]
    return held[0], rise_of_the_rest


def _evaluate(
    runner: JobRunner,
    inputs: Tensor,
    label: int,
    rows: Tensor,
    frequencies: Tensor,
    advance: Advance,
) -> Tensor:
    """Return the exact log-odds of each cell: image `inputs[rows[i]]` without `frequencies[i]`."""

    def arguments_of_job(part: Tensor) -> tuple[Tensor, int, Tensor, Tensor]:
        """A job is sent only the images that its cells need."""
        needed, renumbered = rows[part].unique(return_inverse=True)
        return inputs[needed], label, renumbered, frequencies[part]

    parts = torch.arange(len(rows)).split(cells_a_job(runner.evaluator))
    odds = []
    for result in runner.map(cell_odds, map(arguments_of_job, parts)):
        odds.append(result)
        advance(len(result))
    return torch.cat(odds)
