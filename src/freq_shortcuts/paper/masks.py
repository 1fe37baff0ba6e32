"""A class's TPR and FPR with only a mask kept, beside those of a shuffled mask."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.spectrum.grid import FrequencyGrid, grid_of
from freq_shortcuts.utils.fingerprints import generator
from freq_shortcuts.utils.schemas import RATES
from freq_shortcuts.utils.statistics import rate

Masks = dict[str, dict[float, Tensor]]  # `{search: {top: bool [K, H, W]}}`
_FEWEST_FOR_A_CONTROL = 12  # images a side
_FEWEST_OTHERS = 25  # images of the other classes, against which a class is rated
_OUTWARD_BIAS = 0.25  # of a ring: of two rings that are equally near, the outer is filled first


@dataclass(frozen=True)
class _Filter:
    """One way to filter a `sample`, which gives one row of the table `rates`."""

    control: str  # "ring" for shuffled masks, else "none"
    name: str  # whether the mask is "kept" or "removed"
    keep: Tensor  # `[M, F]`: masks that the images take in turn
    sample: ClassSample


def shuffled_masks(mask: Tensor, grid: FrequencyGrid, count: int, rng: torch.Generator) -> Tensor:
    """Return `[count, F]`: random masks with as many frequencies in each ring as `mask [F]` has.

    They avoid its own, or the control of a ring would be that ring. A full ring spills over.
    """
    draws = torch.rand(count, grid.count, generator=rng)
    ring_of = grid.radius.round().long()
    # Sort by ring, then with the mask's own frequencies last, then at random. Frequencies are
    # numbered by radius, so that leaves each ring in its place.
    order = (2.0 * ring_of + mask + draws.double()).argsort(dim=1)
    place_in_ring = torch.arange(grid.count) - torch.searchsorted(ring_of, ring_of)
    is_taken = place_in_ring < _ring_quotas(mask, ring_of)[ring_of]
    return torch.zeros_like(draws, dtype=torch.bool).scatter(1, order, is_taken.expand_as(draws))


def _ring_quotas(mask: Tensor, ring_of: Tensor) -> Tensor:
    """Return how many frequencies a shuffled `mask [F]` takes from each ring.

    That is as many as the mask has there. Where too few are left outside the mask, the nearest
    rings with room make up for it. `ring_of [F]` holds each frequency's ring.
    """
    n_rings = int(ring_of.max()) + 1
    wanted = torch.bincount(ring_of[mask], minlength=n_rings)
    free = torch.bincount(ring_of[~mask], minlength=n_rings)
    quotas = torch.minimum(wanted, free)
    for full_ring in (wanted > free).nonzero().flatten().tolist():
        overflow = wanted[full_ring] - free[full_ring]
        nearest_first = (torch.arange(n_rings) - full_ring - _OUTWARD_BIAS).abs().argsort()
        room = (free - quotas)[nearest_first]
        room_in_nearer_rings = room.cumsum(0) - room
        quotas[nearest_first] += (overflow - room_in_nearer_rings).clamp(min=0).minimum(room)
    return quotas


def mask_rates(
    evaluator: Evaluator, sample: ClassSample, masks: Mapping[float, Tensor], seed: int
) -> pd.DataFrame:
    """Return one class's rates with each mask kept, with it shuffled, and with it removed.

    `masks` has a bool `[F]` for each top. The shuffled control and the removal get half the images,
    and the removal has no FPR.
    """
    half_sample = sample.first(max(_FEWEST_FOR_A_CONTROL, len(sample.own) // 2))
    rows = []
    for top, mask in masks.items():
        rng = generator("control", seed, sample.label, "ring")
        shuffled = shuffled_masks(mask, evaluator.grid, len(half_sample.others), rng)
        for test in (
            _Filter("none", "kept", mask[None], sample),
            _Filter("ring", "kept", shuffled, half_sample),
            _Filter("none", "removed", ~mask[None], half_sample),
        ):
            row = {
                "top": top,
                "size": int(mask.sum()),
                "control": test.control,
                "filter": test.name,
            }
            row |= _filtered_rate("tpr", evaluator, test.sample.own, test.keep, sample.label)
            if test.name == "kept":
                row |= _filtered_rate("fpr", evaluator, test.sample.others, test.keep, sample.label)
            rows.append(row)
    return pd.DataFrame(rows).assign(label=sample.label)


def _filtered_rate(
    name: str, evaluator: Evaluator, images: ImageSet, keep: Tensor, label: int
) -> dict[str, float]:
    """Return the columns of the rate `name`: how often the filtered `images` are called `label`.

    The images take the masks `keep [M, F]` in turn.
    """
    mask_rows = torch.arange(len(images)) % len(keep)

    def masked(part: slice) -> Tensor:
        return filtered(evaluator.placed(images[part]), keep[mask_rows[part]])

    logits = evaluator.logits(len(images), masked, failures=True)
    return _rate_of(name, logits, images, label)


def _rate_of(name: str, logits: Tensor, images: ImageSet, label: int) -> dict[str, float]:
    """Return the columns of the rate `name`: how often the `images`' `logits` predict `label`."""
    groups = None if images.groups is None else images.groups.numpy()
    return rate(name, margins(logits, label).numpy(), groups)


def unfiltered_rates(images: ImageSet, seed: int) -> pd.DataFrame:
    """Return each class's TPR and FPR with no filter, on the sample that `rate_masks` draws.

    The `images` must have their logits.
    """
    rows = []
    for label in range(len(images.class_names)):
        sample = ClassSample.draw(images, label, seed, least=_FEWEST_OTHERS)
        row: dict[str, float] = {"label": label}
        for name, side in (("tpr", sample.own), ("fpr", sample.others)):
            assert side.logits is not None
            row |= _rate_of(name, side.logits, side, label)
        rows.append(row)
    return pd.DataFrame(rows)


def rate_masks(
    runner: JobRunner, images: ImageSet, masks: Masks, seed: int, others: int = _FEWEST_OTHERS
) -> pd.DataFrame:
    """Return the table `rates`, with the TPR and FPR of every class under each of its masks.

    Each class is set against at least `others` images of the other classes.
    """

    def rate_class(label: int) -> pd.DataFrame:
        sample = ClassSample.draw(images, label, seed, least=others)
        tables = []
        for search, maps_by_top in masks.items():
            class_masks = {
                top: grid_of(maps).from_map(maps[label]) for top, maps in maps_by_top.items()
            }
            table = runner.run(mask_rates, sample, class_masks, seed)
            tables.append(table.assign(search=search))
        return pd.concat(tables).assign(**{"class": images.class_names[label]})

    return RATES.of(pd.concat(runner.each_class(rate_class, "Rating the masks")))
