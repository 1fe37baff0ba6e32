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

Scorer = Callable[[Tensor, Tensor], Tensor]  # from the labels and the fitted half, to `[N, K]`
# Each signature's weight in the gap. Natural classes differ broadly, and seldom in narrow peaks or
# in fixed marks, so those count more.
SIGNATURES = {"detail": 1.0, "surround": 1.0, "peaks": 1.5, "marks": 1.5}
STANDS_FAR_OUT = 4.5  # the gap from which a class is no yardstick for the others
FEWEST_IMAGES = 4  # that a class needs to have a gap
SMALLEST_SIDE = 8  # px, that the images need
_COLUMNS = [*SIGNATURES, "tone_gap", "shape_gap", "gap", "gap_low", "gap_high", "crossed_gap"]
_CLASSES_AT_ONCE = 16  # the most in one block
_HALVINGS = 3  # random splits, each of which is used both ways round
_PIXELS_AT_ONCE = 2**18  # so that the work stays in the CPU's cache
_PIXELS_AT_ONCE_ON_A_GPU = 2**21  # as in a model's batch on MPS, which has the least memory
_RIDGE = 0.1  # the share by which each variance is raised for the discriminant
_CONTENT_RIDGE = 0.05  # the same for the regression on the content
_LEAST_FEATURE_SD = 1e-4  # so that a number which never varies leaves the covariance invertible
_LEAST_SPARSE_SD = 1e-3  # added to the spread of each place or frequency, for the same reason
_LEAST_SPREAD_SHARE = 1e-2  # of the spread of all scores, which that within a class is raised to
_BY_CHANCE = 2.5  # the value of t below which a place or a frequency doesn't count
_MOST_OTHERS = 2 / 3  # of the other classes, which a class must stand out from
_MAD_TO_SD = 1.4826  # for a normal distribution


@dataclass(frozen=True, eq=False)
class Gaps(Record):
    """How far each class stands out from the others.

    Attributes:
        levels: what turns the model's inputs into the pixels that were measured.
        table: a row for each class, which is empty if its images are too few or too small.
        strengths: by label, some images' numbers and how much each resembles the class's.
    """

    levels: Levels
    table: pd.DataFrame
    strengths: dict[int, tuple[Tensor, Tensor]]

    def apart(self, label: int) -> list[int]:
        """Return the classes that are no yardstick for this one, since they stand out themselves.

        They are at most two thirds of the other classes, and those that stand out most.
        """
        far_out = self.table[self.table["gap"] >= STANDS_FAR_OUT].drop(label, errors="ignore")
        limit = int(_MOST_OTHERS * (len(self.table) - 1))
        return (far_out["gap"] + far_out["tone_gap"]).nlargest(limit).index.tolist()


def measure_gaps(
    images: ImageSet, seed: int, crossed: Tensor | None = None, device: str | torch.device = "cpu"
) -> Gaps:
    """Return how far each class's images lie from the others' in how they were made.

    Many classes are set against each other in random blocks, so the cost is linear in them.

    Args:
        crossed: bool `[N]`, the images from other sources. They are left out, and have a gap of
            their own.
        device: where the signatures are computed, which may be `auto`. Their statistics are
            computed on the CPU.
    """
    device = pick_device(device)
    levels = Levels.of(images)
    if crossed is None:
        crossed = torch.zeros(len(images), dtype=torch.bool)
    table = pd.DataFrame(math.nan, range(len(images.class_names)), _COLUMNS)
    table = table.assign(signature="", n_groups=0)
    strengths: dict[int, tuple[Tensor, Tensor]] = {}
    blocks = _class_blocks(images, crossed, seed)
    with tracked("Measuring how the images were made", blocks) as tracked_blocks:
        for block in tracked_blocks:
            rows = torch.isin(images.labels, block).nonzero().flatten()
            block_table, block_strengths = _measure_block(
                images.subset(rows), levels, crossed[rows], seed, device
            )
            labels = sorted(block.tolist())
            table.loc[labels, block_table.columns] = block_table.set_axis(labels)
            for label, values in zip(labels, block_strengths, strict=True):
                strengths[label] = (rows, values.clone())
    return Gaps(levels, table, strengths)


def _class_blocks(images: ImageSet, crossed: Tensor, seed: int) -> tuple[Tensor, ...]:
    """Return the labels of the classes that have enough images, in random blocks of like size.

    There are none if fewer than two classes have, or if the images are too small.
    """
    n_classes = len(images.class_names)
    class_sizes = torch.bincount(images.labels[~crossed], minlength=n_classes)
    labels = torch.randperm(n_classes, generator=generator("blocks", seed))
    labels = labels[class_sizes[labels] >= FEWEST_IMAGES]
    if len(labels) < 2 or min(images.shape[1:]) < SMALLEST_SIDE:
        return ()
    return labels.tensor_split(math.ceil(len(labels) / _CLASSES_AT_ONCE))


def combined(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with each class's `gap`, its interval, and the `signature` where it is widest.

    A second source shows in several signatures at once, so theirs add up as the sides of a box do.
    """
    by_signature = table[list(SIGNATURES)]
    weighted = by_signature * pd.Series(SIGNATURES)
    gap = (weighted**2).sum(axis=1, skipna=False) ** 0.5
    low, high = gap_interval(gap, table["n_groups"])
    widest = by_signature.fillna(0).idxmax(axis=1)
    return table.assign(gap=gap, gap_low=low, gap_high=high, signature=widest)


def _measure_block(
    images: ImageSet, levels: Levels, crossed: Tensor, seed: int, device: torch.device
) -> tuple[pd.DataFrame, Tensor]:
    """Return the gaps of the classes that these `images` hold, and their strengths `[K, N]`.

    The rows are in the order of the labels. A class's strengths say how far each image is made
    like that class's, in the signature where its gap is widest.
    """
    _, labels = images.labels.unique(return_inverse=True)
    groups = torch.arange(len(images)) if images.groups is None else images.groups
    halves = list(_halves(labels, groups, crossed, seed))
    gaps = {}
    strengths_by_signature = {}
    for name, scorer in _scorers(images, levels, device).items():
        gap, strengths_by_signature[name] = _cross_validate(scorer, labels, halves, crossed)
        gaps[name] = gap.numpy()

    group_labels, _ = torch.stack([labels, groups])[:, ~crossed].unique(dim=1)
    table = combined(pd.DataFrame(gaps).assign(n_groups=torch.bincount(group_labels).numpy()))
    strengths = torch.stack(
        [strengths_by_signature[name][label] for label, name in enumerate(table["signature"])]
    )
    return table.assign(crossed_gap=_crossed_gaps(table, strengths, labels, crossed)), strengths


def _cross_validate(
    scorer: Scorer, labels: Tensor, halves: list[Tensor], crossed: Tensor
) -> tuple[Tensor, Tensor]:
    """Return each class's gap `[K]` in one signature, and the images' strengths `[K, N]`.

    The `scorer` is fitted on each of the `halves` in turn, and rated on the other images that are
    not `crossed`. A strength is an image's score less that of the other classes, in units of their
    spread, averaged over the fits that left the image out.
    """
    distances = []
    summed_strengths = torch.zeros(())
    for fit in halves:
        scores = scorer(labels, fit).double()
        rated = ~crossed & ~fit
        own, rest, spread = _positions(scores[rated], labels[rated])
        distances.append((own - rest) / spread)
        summed_strengths = summed_strengths + ((scores - rest) / spread).where(~fit[:, None], 0)
    times_left_out = (~torch.stack(halves)).sum(0)
    strengths = (summed_strengths / times_left_out[:, None]).T.float()
    return torch.stack(distances).mean(0).clamp(min=0), strengths


def _crossed_gaps(
    table: pd.DataFrame, strengths: Tensor, labels: Tensor, crossed: Tensor
) -> pd.Series:
    """Return how much of each class's gap is left among the `crossed` images, from other sources.

    The median strength of the class's crossed images, less that of the other classes', is taken as
    a share of the gap in the widest signature, and the whole gap is scaled by that share. It is NaN
    for a class that has no crossed image.
    """

    def median_strength(chosen: Tensor) -> Tensor:
        return strengths.masked_fill(~chosen, torch.nan).nanquantile(0.5, dim=1)

    is_own = one_hot(labels).T.bool()
    own = median_strength(crossed & is_own)
    others = median_strength(crossed & ~is_own).nan_to_num()
    widest = table[list(SIGNATURES)].max(axis=1).clip(1e-9)
    share_left = (own - others).double().numpy() / widest
    return share_left * table["gap"]


def _signatures(images: ImageSet, levels: Levels, device: torch.device) -> dict[str, Tensor]:
    """Return each signature `[N, numbers]` by its name, on the CPU."""
    pixels_at_once = _PIXELS_AT_ONCE if device.type == "cpu" else _PIXELS_AT_ONCE_ON_A_GPU
    batch_size = max(1, pixels_at_once // (images.shape[1] * images.shape[2]))
    names = (*SIGNATURES, "tone", "shapes", "content")
    parts: dict[str, list[Tensor]] = {name: [] for name in names}
    with exact_arithmetic(device):
        for start in range(0, len(images), batch_size):
            pixels = levels.pixels(on_device(images[start : start + batch_size], device))
            for name, batches in parts.items():
                batches.append(getattr(signatures, name)(pixels).cpu())
    return {name: torch.cat(batches) for name, batches in parts.items()}


def _scorers(images: ImageSet, levels: Levels, device: torch.device) -> dict[str, Scorer]:
    """Return, for each column of gaps, the function that fits and scores on its signature."""
    features = _signatures(images, levels, device)
    content = features["content"].double()
    return {
        "detail": partial(_discriminant, features["detail"].double(), content=content),
        "surround": partial(_discriminant, features["surround"].double()),
        "peaks": partial(_sparse_scores, features["peaks"], only_more=True),
        "marks": partial(_sparse_scores, features["marks"]),
        "tone_gap": partial(_discriminant, features["tone"].double()),
        "shape_gap": partial(_discriminant, features["shapes"].double()),
    }


def _halves(labels: Tensor, groups: Tensor, crossed: Tensor, seed: int) -> Iterator[Tensor]:
    """Yield bool `[N]`: both halves of several random splits by group, without `crossed` images."""
    for number in range(_HALVINGS):
        first = search_half(labels[~crossed], groups[~crossed], derived_seed("gap", seed, number))
        for half in (first, ~first):
            yield torch.zeros_like(crossed).masked_scatter(~crossed, half)


def _contrasts_and_residuals(values: Tensor, labels: Tensor, fit: Tensor) -> tuple[Tensor, Tensor]:
    """Return each class's mean less the mean of the others', and each row less its class's mean.

    Both are of the rows of `values [N, numbers]` where the bool `fit` is true.
    """
    members = one_hot(labels)[fit].to(values)
    means = members.T @ values[fit] / members.sum(0)[:, None]
    n_classes = len(means)
    contrasts = (means - means.mean(0)) * n_classes / (n_classes - 1)
    return contrasts, values[fit] - means[labels[fit]]


def _ridge_solve(residuals: Tensor, ridge: float, right_side: Tensor) -> Tensor:
    """Return `right_side` divided by the covariance of `residuals [N, numbers]`.

    Each variance is first raised by the share `ridge`.
    """
    covariance = residuals.T @ residuals / len(residuals)
    raised = covariance + torch.diag(ridge * covariance.diag() + _LEAST_FEATURE_SD**2)
    solution: Tensor = torch.linalg.solve(raised, right_side)
    return solution


def _discriminant(
    values: Tensor, labels: Tensor, fit: Tensor, content: Tensor | None = None
) -> Tensor:
    """Return `[N, K]`: each image's score on Fisher's discriminant of each class against the rest.

    Of three classes or more, the others give the covariance, which a trace in part of the class
    would widen.

    Args:
        values: `[N, numbers]`, a signature of the images.
        fit: bool `[N]`, the images that the discriminants are fitted on.
        content: further numbers for each image. What they predict of `values` is taken out first.
    """
    contrasts, residuals = _contrasts_and_residuals(values, labels, fit)
    if content is not None:
        content_contrasts, content_residuals = _contrasts_and_residuals(content, labels, fit)
    is_pair = len(contrasts) == 2
    scores = []
    for label, contrast in enumerate(contrasts):
        reference_rows = (labels[fit] != label) | is_pair
        features = values
        within = residuals[reference_rows]
        if content is not None:
            predictors = content_residuals[reference_rows]
            slopes = _ridge_solve(predictors, _CONTENT_RIDGE, predictors.T @ within / len(within))
            features = values - content @ slopes
            within = within - predictors @ slopes
            contrast = contrast - content_contrasts[label] @ slopes
        scores.append(features @ _ridge_solve(within, _RIDGE, contrast))
    return torch.stack(scores, 1)


def _sparse_scores(values: Tensor, labels: Tensor, fit: Tensor, only_more: bool = False) -> Tensor:
    """Return `[N, K]`: each image's score for each class, from many numbers of which few matter.

    Each of the thousands of numbers in `values` is weighted by how far its t, class against rest
    in the `fit` rows, is beyond chance. With `only_more`, a class of three or more doesn't stand
    out by lacking what others have.
    """
    contrasts, residuals = _contrasts_and_residuals(values, labels, fit)
    class_sizes = torch.bincount(labels[fit])
    rest_sizes = class_sizes.sum() - class_sizes
    spread = residuals.square().mean(0).sqrt() + _LEAST_SPARSE_SD
    t = contrasts / spread / (1 / class_sizes + 1 / rest_sizes).sqrt()[:, None]
    if only_more and len(contrasts) > 2:
        t = t.clamp(min=0)
    weights = t.sign() * (t.abs() - _BY_CHANCE).clamp(min=0) / spread
    return values @ weights.T


def _positions(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return where each class lies on its own score, where the rest lie, and the rest's spread.

    `scores` is `[N, K]`, and each result is `[K]`. A class lies at its median. The rest lie at the
    median that two thirds of the other classes stay within, so that a few classes which stand out
    don't make the others do so. The spread is a robust standard deviation within a class.
    """
    classes = torch.arange(scores.shape[1])
    is_own = classes[:, None] == classes

    def class_medians(values: Tensor) -> Tensor:
        return torch.stack([values[labels == label].quantile(0.5, dim=0) for label in classes])

    def quantile_of_others(by_class: Tensor, share: float) -> Tensor:
        of_others = by_class.masked_fill(is_own, torch.nan)
        return of_others.nanquantile(share, dim=0, interpolation="higher")

    medians = class_medians(scores)
    deviations = class_medians((scores - medians[labels]).abs())
    if len(classes) == 2:  # each is the other's rest, and both get one gap
        deviations = deviations.mean(0).expand(2, 2)
    rest = quantile_of_others(medians, _MOST_OTHERS - 1e-9)  # a whole rank mustn't be rounded up
    spread = _MAD_TO_SD * quantile_of_others(deviations, 0.5)
    least_spread = _LEAST_SPREAD_SHARE * scores.std(0) + 1e-9
    return medians.diag(), rest, spread.maximum(least_spread)
