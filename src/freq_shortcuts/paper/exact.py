"""The paper's sweep: every frequency of every image is removed in turn."""

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import log_odds, loss_of
from freq_shortcuts.spectrum.filtering import FrequencyRemover, present
from freq_shortcuts.utils.progress import Advance

_FLOPS_A_JOB = 3e12  # about 20 s on two cores: the most that a killed run loses
_MOST_CELLS_A_JOB = 2**15


def cells_a_job(evaluator: Evaluator) -> int:
    speed = 1 if evaluator.device.type == "cpu" else 50
    return max(1, min(int(speed * _FLOPS_A_JOB / evaluator.flops), _MOST_CELLS_A_JOB))


def cell_odds(
    evaluator: Evaluator, images: Tensor, label: int, rows: Tensor, frequencies: Tensor
) -> Tensor:
    """The class's log-odds for each cell: image `rows[i]` without frequency `frequencies[i]`."""
    remove = FrequencyRemover(evaluator.placed(images).to(evaluator.runnable.dtype))
    logits = evaluator.logits(len(rows), lambda part: remove(rows[part], frequencies[part]))
    return log_odds(logits, label)


def sweep(evaluator: Evaluator, images: Tensor, label: int, start: int, stop: int) -> Tensor:
    """`[N, stop - start]`: each image's rise in loss without each of those frequencies.

    A frequency that an image lacks changes nothing in it, and is skipped.
    """
    rows, columns = present(images)[:, start:stop].nonzero().T
    clean = loss_of(log_odds(evaluator.clean(images), label))
    odds = cell_odds(evaluator, images, label, rows, columns + start)
    rise = torch.zeros(len(images), stop - start, dtype=torch.float64)
    return rise.index_put((rows, columns), loss_of(odds) - clean[rows])


def exact_scores(
    runner: JobRunner, images: ImageSet, label: int, weights: Tensor, advance: Advance
) -> Tensor:
    """`[R, F]`: the rise in loss, averaged over the images with each row of `weights [R, N]`."""
    count, cells = runner.evaluator.grid.count, cells_a_job(runner.evaluator)
    blocks = [
        (rows, start, min(start + cells, count))
        for rows in torch.arange(len(images)).split(max(1, cells // count))
        for start in range(0, count, cells)
    ]
    tasks = ((images.inputs(rows), label, start, stop) for rows, start, stop in blocks)
    total = torch.zeros(len(weights), count, dtype=torch.float64)
    for (rows, start, stop), rise in zip(blocks, runner.map(sweep, tasks), strict=True):
        total[:, start:stop] += weights[:, rows] @ rise
        advance(rise.numel())
    return total
