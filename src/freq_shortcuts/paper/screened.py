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
_ROUNDS = 12
_FAVOURED_TOP = 0.05  # the edges of larger DFMs are crowded, and would take the whole budget
_NOISE, _NOISE_DRAWS = (0.6, 1.5), 2
_HEAVY = 0.04  # an image with this share of the class's variance gets smoothed gradients
_MOST_FOR_SMOOTHING = 0.1  # of the budget


@dataclass
class _Cells:
    """The images `rows`, and for each of their cells the change in log-odds, as far as known."""

    rows: Tensor
    odds: Tensor
    slope: Tensor
    change: Tensor

    def rise(self) -> Tensor:
        return loss_of(self.odds[:, None] + self.change) - loss_of(self.odds)[:, None]

    def pick(self, chosen: Tensor) -> "_Cells":
        return _Cells(*(values[chosen] for values in vars(self).values()))


def screened_scores(
    runner: JobRunner,
    images: ImageSet,
    label: int,
    weights: Tensor,
    advance: Advance,
    budget: int,
    tops: Sequence[float],
) -> Tensor:
    """`[R, F]`: the rise in loss, averaged with each row of `weights [R, N]`.

    In a few rounds, the budget goes to the cells whose error is likeliest to move a frequency
    across the edge of one of the `tops`.
    """
    grid = runner.evaluator.grid
    budget -= GRADIENT_COST * len(images)
    cells, rest = _steepest(runner, images, label, weights, advance, max(_MOST_CELLS, 2 * budget))
    inputs, mean = images.inputs(cells.rows), weights[:, cells.rows]
    there, odds = present(inputs), cells.odds[:, None]
    size = typical_changes(grid, cells.change * there, energy(inputs).clamp(min=0).double())
    weight = (size * torch.sigmoid(-odds)).square()
    smoothed = torch.full((len(inputs), len(_NOISE), grid.count), torch.nan, dtype=torch.float64)
    middling = _middling(grid, weight.sum(0))
    heavy = (weight @ middling.double() >= _HEAVY * weight[:, middling].sum()).nonzero().flatten()
    cost = len(heavy) * len(_NOISE) * 2 * _NOISE_DRAWS * GRADIENT_COST
    if cost <= _MOST_FOR_SMOOTHING * budget and budget < there.sum():
        tasks = ((inputs[row, None], label, middling) for row in heavy)
        for row, change in zip(heavy, runner.map(smoothed_changes, tasks), strict=True):
            smoothed[row] = change
        advance(cost)
        budget -= cost
    model = CellModel.of(grid, cells.change, size, there, smoothed)
    for done in range(_ROUNDS):
        count = min(budget // (_ROUNDS - done), int((~model.known).sum()))
        if count <= 0:
            continue
        cells.change, deviation = model.estimate()
        doubt = deviation * torch.sigmoid(-(odds + cells.change)) * mean[0][:, None]
        worth = _worth(grid, rest[0] + mean[0] @ cells.rise(), doubt, tops)
        chosen = worth.masked_fill(model.known, -1).flatten().topk(count).indices.sort().values
        rows, frequencies = chosen // grid.count, chosen % grid.count
        exact = _evaluate(runner, inputs, label, rows, frequencies, advance)
        model.learn(rows, frequencies, exact - cells.odds[rows])
        budget -= count
    cells.change = model.estimate()[0]
    return rest + mean @ cells.rise()


def _middling(grid: FrequencyGrid, weight: Tensor) -> Tensor:
    """`[F]`: frequencies of about the weight that those near a DFM's edge have."""
    return top_mask(weight, grid.size_of(0.15) + 1) & ~top_mask(weight, grid.size_of(0.01))


def smoothed_changes(evaluator: Evaluator, image: Tensor, label: int, among: Tensor) -> Tensor:
    """`[2, F]`: first-order changes, with the gradient averaged over noise of two strengths.

    The noise is as strong as one frequency `among` those, so it switches the same kind of units.
    """
    lot = torch.rand(len(_NOISE), _NOISE_DRAWS, len(among), generator=generator("noise", label))
    gains = (lot - 0.5).sign() * among * torch.tensor(_NOISE).view(-1, 1, 1) / among.sum().sqrt()
    gains = torch.cat([gains, -gains], dim=1).flatten(0, 1)
    copies = evaluator.placed(image).expand(len(gains), -1, -1, -1)
    gradient = evaluator.gradients(copies + filtered(copies, gains), label)[1]
    return -inner_products(gradient, copies).unflatten(0, (len(_NOISE), -1)).mean(1).cpu()


def _worth(grid: FrequencyGrid, scores: Tensor, doubt: Tensor, tops: Sequence[float]) -> Tensor:
    """`[N, F]`: about the chance that a cell's exact value moves its frequency across an edge."""
    ordered = scores.sort(descending=True).values
    doubt = (doubt / doubt.max().clamp(min=1e-300)).clamp(min=1e-30) * doubt.max().clamp(min=1e-100)
    worth = torch.zeros_like(doubt)
    for top in tops:
        size = grid.size_of(top)
        distance = (scores - ordered[size - 1 : size + 1].mean()) / doubt
        # Student's tails: the errors are far from normal.
        worth += min(1.0, _FAVOURED_TOP / top) ** 2 * (1 + distance.square() / 4) ** -2.5
    return worth * doubt / doubt.norm(dim=0)


def _steepest(
    runner: JobRunner, images: ImageSet, label: int, weights: Tensor, advance: Advance, most: int
) -> tuple[_Cells, Tensor]:
    """About `most` cells, of the steepest images, and the other images' part of the scores."""
    count = runner.evaluator.grid.count
    rest = torch.zeros(len(weights), count, dtype=torch.float64)
    held: list[_Cells] = []
    for part, result in first_order_batches(runner, images, label, advance):
        rows = torch.arange(len(images))[part]
        held.append(
            _Cells(rows, result["odds"], result["slope"].double(), result["change"].double())
        )
        cells = _Cells(*map(torch.cat, zip(*(vars(c).values() for c in held), strict=True)))
        order = (cells.slope * torch.sigmoid(-cells.odds)).argsort(descending=True, stable=True)
        kept = max(1, most // count)
        dropped = cells.pick(order[kept:])
        rest += weights[:, dropped.rows] @ dropped.rise()
        held = [cells.pick(order[:kept])]
    return held[0], rest


def _evaluate(
    runner: JobRunner,
    inputs: Tensor,
    label: int,
    rows: Tensor,
    frequencies: Tensor,
    advance: Advance,
) -> Tensor:
    def task(part: Tensor) -> tuple[Tensor, int, Tensor, Tensor]:
        needed, renumbered = rows[part].unique(return_inverse=True)
        return inputs[needed], label, renumbered, frequencies[part]

    parts = torch.arange(len(rows)).split(cells_a_job(runner.evaluator))
    odds = []
    for result in runner.map(cell_odds, map(task, parts)):
        odds.append(result)
        advance(len(result))
    return torch.cat(odds)
