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
_GPU_SPEEDUP = 50  # a round figure, which only sets the size of a job


def cells_a_job(evaluator: Evaluator) -> int:
    """Return how many cells one job evaluates. A cell is one image without one frequency."""
    speedup = 1 if evaluator.device.type == "cpu" else _GPU_SPEEDUP
    affordable = int(speedup * _FLOPS_A_JOB / evaluator.flops)
    return max(1, min(affordable, _MOST_CELLS_A_JOB))


def cell_odds(
    evaluator: Evaluator, images: Tensor, label: int, rows: Tensor, frequencies: Tensor
) -> Tensor:
    """Return the class's log-odds for each cell: image `rows[i]` without `frequencies[i]`."""
    remove = FrequencyRemover(evaluator.placed(images).to(evaluator.runnable.dtype))
    logits = evaluator.logits(len(rows), lambda part: remove(rows[part], frequencies[part]))
    return log_odds(logits, label)


def sweep(evaluator: Evaluator, images: Tensor, label: int, start: int, stop: int) -> Tensor:
    """Return `[N, stop - start]`: each image's rise in loss without each of those frequencies.

    A frequency that an image lacks changes nothing in it, and is skipped.
    """
    rows, columns = present(images)[:, start:stop].nonzero().T
    clean_loss = loss_of(log_odds(evaluator.clean(images), label))
    odds = cell_odds(evaluator, images, label, rows, columns + start)
    rises = torch.zeros(len(images), stop - start, dtype=torch.float64)
    return rises.index_put((rows, columns), loss_of(odds) - clean_loss[rows])


def exact_scores(runner: JobRunner, images: ImageSet, label: int, advance: Advance) -> Tensor:
    """Return `[F]`: the rise in the images' mean loss when each frequency alone is removed.

    A job takes several whole images, or one image and a range of the frequencies.
    """
    n_frequencies = runner.evaluator.grid.count
    cells_per_job = cells_a_job(runner.evaluator)
    images_per_job = max(1, cells_per_job // n_frequencies)
    blocks = [
        (rows, start, min(start + cells_per_job, n_frequencies))
        for rows in torch.arange(len(images)).split(images_per_job)
        for start in range(0, n_frequencies, cells_per_job)
    ]
    tasks = ((images.inputs(rows), label, start, stop) for rows, start, stop in blocks)
    total = torch.zeros(n_frequencies, dtype=torch.float64)
    for (_, start, stop), rises in zip(blocks, runner.map(sweep, tasks), strict=True):
        total[start:stop] += rises.sum(0)
        advance(rises.numel())
    return total / len(images)
