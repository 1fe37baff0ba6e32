"""How far each class's images lie from the others' in how they were made. It needs no model.

A direction is fitted on half of the groups, and the distance is measured along it on the other
half, in units of the images' spread. That is averaged over several such halves.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from freq_shortcuts.base.fingerprints import derived_seed
from freq_shortcuts.edits import signatures
from freq_shortcuts.edits.marks import relief
from freq_shortcuts.edits.peaks import prominence
from freq_shortcuts.images.sampling import search_half

Scores = Callable[[Tensor, Tensor], Tensor]  # from the labels and the fitted half, to `[N, K]`
SIGNATURES = ("detail", "surround", "peaks", "marks")  # `shapes` is what the pictures show
_MEASURES = (
    signatures.detail,
    signatures.content,
    signatures.surround,
    signatures.shapes,
    prominence,
    relief,
)
_HALVINGS = 3
_CONTENT_RIDGE, _RIDGE = 0.05, 0.1
_BY_CHANCE = 2.5  # the value of t below which a place or a frequency doesn't count
_MAD_TO_SD = 1.4826


def class_gaps(
    batches: Iterable[Tensor], labels: Tensor, groups: Tensor, seed: int
) -> pd.DataFrame:
    """A row for each class, with its gap in each signature. `batches` are of pixels."""
    parts = ([measure(batch).flatten(1).cpu() for measure in _MEASURES] for batch in batches)
    detail, content, surround, shapes, peaks, marks = map(torch.cat, zip(*parts, strict=True))
    scores: dict[str, Scores] = {
        "detail": partial(_unexplained, detail.double(), content.double()),
        "surround": partial(_discriminant, surround.double()),
        "peaks": partial(_sparse, peaks),
        "marks": partial(_sparse, marks),
        "shapes": partial(_discriminant, shapes.double()),
    }
    halves = list(_halves(labels, groups, seed))
    gaps = {
        name: torch.stack([_distances(score(labels, fit)[~fit], labels[~fit]) for fit in halves])
        for name, score in scores.items()
    }
    return pd.DataFrame({name: each.mean(0).clamp(min=0).numpy() for name, each in gaps.items()})


def _halves(labels: Tensor, groups: Tensor, seed: int) -> Iterator[Tensor]:
    for number in range(_HALVINGS):
        yield (half := search_half(labels, groups, derived_seed("gap", seed, number)))
        yield ~half


def _within(values: Tensor, labels: Tensor, fit: Tensor) -> tuple[Tensor, Tensor]:
    """Of the `fit` rows: how each class's mean differs from the others', and the residuals."""
    members = one_hot(labels)[fit].to(values)
    means = members.T @ values[fit] / members.sum(0)[:, None]
    leads = (means - means.mean(0)) * len(means) / (len(means) - 1)
    return leads, values[fit] - means[labels[fit]]


def _ridge(residuals: Tensor, amount: float, right: Tensor) -> Tensor:
    covariance = residuals.T @ residuals / len(residuals)
    solution: Tensor = torch.linalg.solve(covariance + amount * torch.eye(len(covariance)), right)
    return solution


def _standardised(values: Tensor, labels: Tensor, fit: Tensor) -> Tensor:
    return values / (_within(values, labels, fit)[1].std(0) + 1e-6)


def _discriminant(values: Tensor, labels: Tensor, fit: Tensor) -> Tensor:
    """Fisher's, of each class against the rest."""
    leads, residuals = _within(values := _standardised(values, labels, fit), labels, fit)
    return values @ _ridge(residuals, _RIDGE, leads.T)


def _unexplained(values: Tensor, content: Tensor, labels: Tensor, fit: Tensor) -> Tensor:
    """The discriminant of what `content` doesn't predict, by slopes from within the classes."""
    content = _standardised(content, labels, fit)
    causes, effects = (_within(numbers, labels, fit)[1] for numbers in (content, values))
    slopes = _ridge(causes, _CONTENT_RIDGE, causes.T @ effects / len(causes))
    return _discriminant(values - content @ slopes, labels, fit)


def _sparse(values: Tensor, labels: Tensor, fit: Tensor) -> Tensor:
    """For thousands of numbers of which few matter: each counts as far as it is beyond chance."""
    leads, residuals = _within(values, labels, fit)
    counts, spread = torch.bincount(labels[fit]), residuals.std(0) + 1e-3
    t = leads / spread / (1 / counts + 1 / (counts.sum() - counts)).sqrt()[:, None]
    return values @ (t.sign() * (t.abs() - _BY_CHANCE).clamp(min=0) / spread).T


def _distances(scores: Tensor, labels: Tensor) -> Tensor:
    """`[K]`: how far the class's median is beyond most other classes', over their robust spread.

    Most means more than half, so that one class which stands out doesn't make two others do so.
    """
    classes = torch.arange(scores.shape[1])
    medians = torch.stack([scores[labels == label].quantile(0.5, 0) for label in classes])
    deviations = (scores - medians[labels]).abs()
    own = labels[:, None] == classes
    if len(classes) > 2:  # of two, each is the other's rest, and both get one gap
        deviations = deviations.masked_fill(own, torch.nan)
    rest = medians.masked_fill(classes[:, None] == classes, torch.nan)
    rest = rest.nanquantile(0.5, 0, interpolation="higher")
    spread = _MAD_TO_SD * deviations.nanquantile(0.5, 0)
    return (medians.diag() - rest) / spread.maximum(1e-2 * scores.std(0) + 1e-9)
