"""First-order scores, corrected by exact evaluation of the cells that matter most.

A cell is one image without one frequency. A few images carry most of a class's loss, so choosing
cells is a better use of a budget than choosing whole frequencies.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from freq_shortcuts.base.progress import Advance
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import GRADIENT_COST
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import loss_of
from freq_shortcuts.search.exact import cell_odds, cells_a_job
from freq_shortcuts.search.gradient import first_order_batches
from freq_shortcuts.spectrum.filtering import energy

_MOST_IMAGES = 64  # whose cells may be evaluated: those with the steepest loss
_ROUNDS = 8


def screened_scores(
    runner: JobRunner,
    images: ImageSet,
    label: int,
    budget: int,
    tops: Sequence[float],
    advance: Advance,
) -> Tensor:
    raise NotImplementedError
