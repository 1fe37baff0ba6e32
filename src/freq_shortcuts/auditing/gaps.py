"""How far each class's images lie from the others' in how they were made. It needs no model.

A direction is fitted on half of the groups, and the distance is measured along it on the other
half, in units of the images' spread. That is averaged over several such halves.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from freq_shortcuts.edits import signatures
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.images.sampling import search_half
from freq_shortcuts.models.devices import exact_arithmetic, on_device, pick_device
from freq_shortcuts.utils.fingerprints import derived_seed, generator
from freq_shortcuts.utils.progress import tracked
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.statistics import gap_interval

Scores = Callable[[Tensor, Tensor], Tensor]  # from the labels and the fitted half, to `[N, K]`
# Natural classes differ broadly, and seldom in narrow peaks or in fixed marks, so those count more.
SIGNATURES = {"detail": 1.0, "surround": 1.0, "peaks": 1.5, "marks": 1.5}
STANDS_FAR_OUT = 4.5
FEWEST_IMAGES, SMALLEST_SIDE = 4, 8
_COLUMNS = [*SIGNATURES, "tone_gap", "shape_gap", "gap", "gap_low", "gap_high", "crossed_gap"]
_CLASSES_AT_ONCE = 16
_HALVINGS = 3
_PIXELS_AT_ONCE = 2**18  # so that the work stays in the CPU's cache
_PIXELS_AT_ONCE_ON_A_GPU = 2**21  # as in a model's batch on MPS, which has the least memory
_CONTENT_RIDGE, _RIDGE, _STEADIEST = 0.05, 0.1, 1e-4
_BY_CHANCE = 2.5  # the value of t below which a place or a frequency doesn't count
_MOST_OTHERS = 2 / 3  # of the other classes, which a class must stand out from
_MAD_TO_SD = 1.4826


@dataclass(frozen=True, eq=False)
class Gaps(Record):
    """`table` has a row for each class, which is empty if its images are too few or too small.

    `strengths` has, by label, some images' numbers and how far each is made like the class's.
    """

    levels: Levels
    table: pd.DataFrame
    strengths: dict[int, tuple[Tensor, Tensor]]

    def apart(self, label: int) -> list[int]:
        """The classes that are no yardstick for this one, since they stand out themselves."""
        others = self.table[self.table["gap"] >= STANDS_FAR_OUT].drop(label, errors="ignore")
        most = int(_MOST_OTHERS * (len(self.table) - 1))
        return (others["gap"] + others["tone_gap"]).nlargest(most).index.tolist()


def measure_gaps(
    images: ImageSet, seed: int, crossed: Tensor | None = None, device: str | torch.device = "cpu"
) -> Gaps:
    """Many classes are set against each other in random blocks, so the cost is linear in them.

    The `crossed` images are from other sources. They are left out, and have a gap of their own.
    The signatures are computed on `device`, which may be `auto`, and their statistics on the CPU.
    """
    device = pick_device(device)
    levels, classes = Levels.of(images), len(images.class_names)
    crossed = torch.zeros(len(images), dtype=torch.bool) if crossed is None else crossed
    order = torch.randperm(classes, generator=generator("blocks", seed))
    order = order[
        torch.bincount(images.labels[~crossed], minlength=classes)[order] >= FEWEST_IMAGES
    ]
    measurable = len(order) > 1 and min(images.shape[1:]) >= SMALLEST_SIDE
    blocks = order.tensor_split(math.ceil(len(order) / _CLASSES_AT_ONCE)) if measurable else ()
    table = pd.DataFrame(math.nan, range(classes), _COLUMNS).assign(signature="", n_groups=0)
    strengths: dict[int, tuple[Tensor, Tensor]] = {}
    with tracked("Measuring how the images were made", blocks) as each:
        for block in each:
            rows = torch.isin(images.labels, block).nonzero().flatten()
            found, values = _block(images.subset(rows), levels, crossed[rows], seed, device)
            labels = sorted(block.tolist())
            table.loc[labels, found.columns] = found.set_axis(labels)
            strengths |= {label: (rows, v.clone()) for label, v in zip(labels, values, strict=True)}
    return Gaps(levels, table, strengths)


def combined(table: pd.DataFrame) -> pd.DataFrame:
    """With each class's `gap`, its interval, and the `signature` in which it is widest.

    A second source shows in several signatures at once, so theirs add up as the sides of a box do.
    """
    each = table[list(SIGNATURES)]
    gap = ((each * pd.Series(SIGNATURES)) ** 2).sum(axis=1, skipna=False) ** 0.5
    low, high = gap_interval(gap, table["n_groups"])
    return table.assign(
        gap=gap, gap_low=low, gap_high=high, signature=each.fillna(0).idxmax(axis=1)
    )


def _block(
    images: ImageSet, levels: Levels, crossed: Tensor, seed: int, device: torch.device
) -> tuple[pd.DataFrame, Tensor]:
    labels = images.labels.unique(return_inverse=True)[1]
    groups = torch.arange(len(images)) if images.groups is None else images.groups
    halves, usual, gaps, strengths = list(_halves(labels, groups, crossed, seed)), ~crossed, {}, {}
    for name, score in _scores(images, levels, device).items():
        distances, total = [], torch.zeros(())
        for fit in halves:
            scores, rated = score(labels, fit).double(), usual & ~fit
            own, rest, spread = _positions(scores[rated], labels[rated])
            distances.append((own - rest) / spread)
            total = total + (scores - rest) / spread * ~fit[:, None]
        gaps[name] = torch.stack(distances).mean(0).clamp(min=0).numpy()
        strengths[name] = (total / (~torch.stack(halves)).sum(0)[:, None]).T.float()
    table = pd.DataFrame(gaps)
    counts = torch.bincount(torch.stack([labels, groups])[:, usual].unique(dim=1)[0])
    table = combined(table.assign(n_groups=counts.numpy()))
    values = torch.stack([strengths[name][n] for n, name in enumerate(table["signature"])])
    sides = [crossed & (own == one_hot(labels).T) for own in (1, 0)]
    own, others = (values.masked_fill(~side, torch.nan).nanquantile(0.5, 1) for side in sides)
    left = (own - others.nan_to_num()).double().numpy() / table[list(SIGNATURES)].max(axis=1).clip(
        1e-9
    )
    return table.assign(crossed_gap=left * table["gap"]), values


def _signatures(images: ImageSet, levels: Levels, device: torch.device) -> dict[str, Tensor]:
    """Return each signature `[N, numbers]` by its name, on the CPU."""
    at_once = _PIXELS_AT_ONCE if device.type == "cpu" else _PIXELS_AT_ONCE_ON_A_GPU
    step = max(1, at_once // (images.shape[1] * images.shape[2]))
    parts: dict[str, list[Tensor]] = {n: [] for n in (*SIGNATURES, "tone", "shapes", "content")}
    with exact_arithmetic(device):
        for start in range(0, len(images), step):
            pixels = levels.pixels(on_device(images[start : start + step], device))
            for name, batches in parts.items():
                batches.append(getattr(signatures, name)(pixels).cpu())
    return {name: torch.cat(batches) for name, batches in parts.items()}


def _scores(images: ImageSet, levels: Levels, device: torch.device) -> dict[str, Scores]:
    found = _signatures(images, levels, device)
    content = found["content"].double()
    return {
        "detail": partial(_discriminant, found["detail"].double(), content=content),
        "surround": partial(_discriminant, found["surround"].double()),
        "peaks": partial(_sparse, found["peaks"], only_more=True),
        "marks": partial(_sparse, found["marks"]),
        "tone_gap": partial(_discriminant, found["tone"].double()),
        "shape_gap": partial(_discriminant, found["shapes"].double()),
    }


def _halves(labels: Tensor, groups: Tensor, crossed: Tensor, seed: int) -> Iterator[Tensor]:
    for number in range(_HALVINGS):
        half = search_half(labels[~crossed], groups[~crossed], derived_seed("gap", seed, number))
        yield from (torch.zeros_like(crossed).masked_scatter(~crossed, h) for h in (half, ~half))


def _within(values: Tensor, labels: Tensor, fit: Tensor) -> tuple[Tensor, Tensor]:
    """Of the `fit` rows: how each class's mean differs from the others', and the residuals."""
    members = one_hot(labels)[fit].to(values)
    means = members.T @ values[fit] / members.sum(0)[:, None]
    leads = (means - means.mean(0)) * len(means) / (len(means) - 1)
    return leads, values[fit] - means[labels[fit]]


def _ridge(residuals: Tensor, amount: float, right: Tensor) -> Tensor:
    """`right`, divided by the covariance with each variance raised by the share `amount`."""
    covariance = residuals.T @ residuals / len(residuals)
    raised = covariance + torch.diag(amount * covariance.diag() + _STEADIEST**2)
    solution: Tensor = torch.linalg.solve(raised, right)
    return solution


def _discriminant(
    values: Tensor, labels: Tensor, fit: Tensor, content: Tensor | None = None
) -> Tensor:
    """Fisher's, of each class against the rest, on what any `content` doesn't predict.

    Of three classes or more, the others give the covariance, which a trace in part of the class
    would widen.
    """
    leads, residuals = _within(values, labels, fit)
    if content is not None:
        content_leads, causes = _within(content, labels, fit)
    scores = []
    for label, lead in enumerate(leads):
        rows = (labels[fit] != label) | (len(leads) == 2)
        left, within = values, residuals[rows]
        if content is not None:
            slopes = _ridge(causes[rows], _CONTENT_RIDGE, causes[rows].T @ within / len(within))
            left, within = values - content @ slopes, within - causes[rows] @ slopes
            lead = lead - content_leads[label] @ slopes
        scores.append(left @ _ridge(within, _RIDGE, lead))
    return torch.stack(scores, 1)


def _sparse(values: Tensor, labels: Tensor, fit: Tensor, only_more: bool = False) -> Tensor:
    """For thousands of numbers of which few matter: each counts as far as it is beyond chance.

    With `only_more`, a class of three or more doesn't stand out by lacking what others have.
    """
    leads, residuals = _within(values, labels, fit)
    counts, spread = torch.bincount(labels[fit]), residuals.square().mean(0).sqrt() + 1e-3
    t = leads / spread / (1 / counts + 1 / (counts.sum() - counts)).sqrt()[:, None]
    t = t.clamp(min=0) if only_more and len(leads) > 2 else t
    return values @ (t.sign() * (t.abs() - _BY_CHANCE).clamp(min=0) / spread).T


def _positions(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each `[K]`: the class's median, the one that most other classes reach, and their spread.

    Most means two thirds, so that a few classes which stand out don't make the others do so.
    """
    classes = torch.arange(scores.shape[1])
    medians = torch.stack([scores[labels == label].quantile(0.5, 0) for label in classes])
    deviations = (scores - medians[labels]).abs()
    spreads = torch.stack([deviations[labels == label].quantile(0.5, 0) for label in classes])
    if len(classes) == 2:  # each is the other's rest, and both get one gap
        spreads = spreads.mean(0).expand(2, 2)
    rest, spread = (
        each.masked_fill(classes[:, None] == classes, torch.nan).nanquantile(
            share, 0, interpolation="higher"
        )
        for each, share in ((medians, _MOST_OTHERS - 1e-9), (spreads, 0.5))
    )
    return medians.diag(), rest, (_MAD_TO_SD * spread).maximum(1e-2 * scores.std(0) + 1e-9)
