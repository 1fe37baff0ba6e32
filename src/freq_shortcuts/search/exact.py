"""The paper's sweep: every frequency of every image is removed in turn."""

from collections.abc import Iterator

import torch
from torch import Tensor

from freq_shortcuts.base.progress import Advance
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import log_odds, loss_of
from freq_shortcuts.spectrum.filtering import present

_FLOPS_A_JOB = 3e12  # about 20 s on two cores: the most that a killed run loses
_MOST_CELLS_A_JOB = 2**15


def cells_a_job(evaluator: Evaluator) -> int:
    speed = 1 if evaluator.device.type == "cpu" else 50
    return max(1, min(int(speed * _FLOPS_A_JOB / evaluator.flops), _MOST_CELLS_A_JOB))


def cell_odds(
    evaluator: Evaluator, images: Tensor, label: int, rows: Tensor, frequencies: Tensor
) -> dict[str, Tensor]:
    """The class's log-odds for each cell: image `rows[i]` without frequency `frequencies[i]`."""
    return {"odds": log_odds(evaluator.without(images, rows, frequencies), label)}


def sweep(
    evaluator: Evaluator, images: Tensor, label: int, start: int, stop: int
) -> dict[str, Tensor]:
    """`rise [F]`: the loss rises of frequencies `start` to `stop`, summed over `images`."""
    rows, frequencies = present(images)[:, start:stop].nonzero().T
    frequencies = frequencies + start
    clean = loss_of(log_odds(evaluator.clean(images), label))
    odds = cell_odds(evaluator, images, label, rows, frequencies)["odds"]
    rise = torch.zeros(evaluator.grid.count, dtype=torch.float64)
    rise.index_add_(0, frequencies, loss_of(odds) - clean[rows])
    return {"rise": rise[start:stop], "first": torch.tensor(start), "images": torch.tensor(len(images))}


def exact_scores(runner: JobRunner, images: ImageSet, label: int, advance: Advance) -> Tensor:
    """`[F]`. A frequency that an image lacks changes nothing in it, and is skipped."""
    count, cells = runner.evaluator.grid.count, cells_a_job(runner.evaluator)

    def tasks() -> Iterator[tuple[Tensor, int, int, int]]:
        for indices in torch.arange(len(images)).split(max(1, cells // count)):
            inputs = images.inputs(indices)
            for start in range(0, count, cells):
                yield inputs, label, start, min(start + cells, count)

    total = torch.zeros(count, dtype=torch.float64)
    for result in runner.map(sweep, tasks()):
        first, rise = int(result["first"]), result["rise"]
        total[first : first + len(rise)] += rise
        advance(int(result["images"]) * len(rise))
    return total / len(images)
