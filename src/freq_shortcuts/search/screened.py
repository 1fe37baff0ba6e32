"""First-order scores, corrected by exact evaluation of the cells that matter most.

A cell is one image without one frequency. A few images carry most of a class's loss, so choosing
cells is a better use of a budget than choosing whole frequencies.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from freq_shortcuts.base.progress import Advance
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import GRADIENT_COST
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import loss_of
from freq_shortcuts.search.exact import cell_odds, cells_a_job
from freq_shortcuts.search.gradient import first_order_batches
from freq_shortcuts.spectrum.filtering import energy, present

_MOST_CELLS = 2**21  # held in memory: those of the images whose loss is steepest
_ROUNDS = 8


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
    inputs = images.inputs(cells.rows)
    amplitude = energy(inputs).clamp(min=0).sqrt().double()
    unknown = present(inputs)
    cells.change *= unknown
    reach = cells.slope[:, None] * amplitude  # the typical size of a cell's change
    mean = weights[:, cells.rows]
    error = 0.5  # of a first-order change, as a share of `reach`, until some have been measured
    ratios = []
    for done in range(_ROUNDS):
        count = min(budget // (_ROUNDS - done), int(unknown.sum()))
        if count <= 0:
            continue
        steepness = torch.sigmoid(-cells.odds)[:, None]
        variance = (error * reach * steepness * mean[0][:, None]).square() * unknown
        doubt = _doubt(
            rest[0] + mean[0] @ cells.rise(), variance.sum(0), [grid.size_of(t) for t in tops]
        )
        priority = (
            (variance.log() + doubt).nan_to_num(neginf=-1e300).masked_fill(~unknown, -torch.inf)
        )
        chosen = priority.flatten().topk(count).indices.sort().values
        rows, frequencies = chosen // grid.count, chosen % grid.count
        change = _evaluate(runner, inputs, label, rows, frequencies, advance) - cells.odds[rows]
        ratios.append((change - cells.change[rows, frequencies]) / reach[rows, frequencies])
        error = float(torch.cat(ratios).nan_to_num(0, 0, 0).abs().median()) * 1.5 + 1e-9
        cells.change[rows, frequencies] = change
        unknown[rows, frequencies] = False
        budget -= count
    return rest + mean @ cells.rise()


def _doubt(scores: Tensor, variance: Tensor, sizes: Sequence[int]) -> Tensor:
    """`[F]`: the log of what a unit of variance removed from a frequency's score is worth."""
    ordered = scores.sort(descending=True).values
    variance = variance.clamp(min=1e-300)
    worth = [
        # Student's tails: first-order errors are far from normal.
        -2.5 * torch.log1p((scores - ordered[size - 1]).square() / variance / 4)
        for size in sizes
    ]
    return torch.stack(worth).logsumexp(0) - variance.log()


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
        odds.append(result["odds"])
        advance(len(result["odds"]))
    return torch.cat(odds)
