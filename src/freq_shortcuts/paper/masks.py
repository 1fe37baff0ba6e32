"""A class's TPR and FPR with only a mask kept, beside those of a shuffled mask."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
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


@dataclass(frozen=True)
class _Filter:
    control: str
    name: str
    keep: Tensor  # `[M, F]`: masks that the images take in turn
    sample: ClassSample


def shuffled_masks(mask: Tensor, grid: FrequencyGrid, count: int, rng: torch.Generator) -> Tensor:
    """`[count, F]`: masks with as many frequencies in each ring as `mask [F]` has.

    They avoid its own, or the control of a ring would be that ring. A full ring spills over.
    """
    lot = torch.rand(count, grid.count, generator=rng)
    ring = grid.radius.round().long()
    rings = int(ring.max()) + 1
    wanted = torch.bincount(ring[mask], minlength=rings)
    free = torch.bincount(ring[~mask], minlength=rings)
    quota = torch.minimum(wanted, free)
    for full in (wanted > free).nonzero().flatten().tolist():
        near = (torch.arange(rings) - full - 0.25).abs().argsort()
        room = (free - quota)[near]
        quota[near] += (
            (wanted[full] - free[full] - (room.cumsum(0) - room)).clamp(min=0).minimum(room)
        )
    # Frequencies are numbered by radius, so sorting by ring leaves each ring in its place.
    order = (2.0 * ring + mask + lot.double()).argsort(dim=1)
    place = torch.arange(grid.count) - torch.searchsorted(ring, ring)
    return torch.zeros_like(lot, dtype=torch.bool).scatter(
        1, order, (place < quota[ring]).expand_as(lot)
    )


def mask_rates(
    evaluator: Evaluator, sample: ClassSample, masks: Mapping[float, Tensor], seed: int
) -> pd.DataFrame:
    """For each of the `masks [F]`, by its top. Its control and its removal get half the images."""
    half, rows = sample.first(max(_FEWEST_FOR_A_CONTROL, len(sample.own) // 2)), []
    for top, mask in masks.items():
        rng = generator("control", seed, sample.label, "ring")
        shuffled = shuffled_masks(mask, evaluator.grid, len(half.others), rng)
        for each in (
            _Filter("none", "kept", mask[None], sample),
            _Filter("ring", "kept", shuffled, half),
            _Filter("none", "removed", ~mask[None], half),
        ):
            row = {
                "top": top,
                "size": int(mask.sum()),
                "control": each.control,
                "filter": each.name,
            }
            sides = {"tpr": each.sample.own, "fpr": each.sample.others}
            for name, images in list(sides.items())[: 1 + (each.name == "kept")]:
                groups = None if images.groups is None else images.groups.numpy()
                row |= rate(name, _margins(evaluator, images, each.keep, sample.label), groups)
            rows.append(row)
    return pd.DataFrame(rows).assign(label=sample.label)


def _margins(evaluator: Evaluator, images: ImageSet, keep: Tensor, label: int) -> np.ndarray:
    turns = torch.arange(len(images)) % len(keep)

    def masked(part: slice) -> Tensor:
        return filtered(evaluator.placed(images[part]), keep[turns[part]])

    logits = evaluator.logits(len(images), masked, failures=True)
    return margins(logits, label).numpy()


def rate_masks(
    runner: JobRunner, images: ImageSet, masks: Masks, seed: int, others: int = 25
) -> pd.DataFrame:
    """The table `rates`. Each class is set against at least so many `others`."""

    def rows(label: int) -> pd.DataFrame:
        sample, tables = ClassSample.draw(images, label, seed, least=others), []
        for search, tops in masks.items():
            own = {top: grid_of(maps).from_map(maps[label]) for top, maps in tops.items()}
            tables.append(runner.run(mask_rates, sample, own, seed).assign(search=search))
        return pd.concat(tables).assign(**{"class": images.class_names[label]})

    return RATES.of(pd.concat(runner.each_class(rows, "Rating the masks")))
