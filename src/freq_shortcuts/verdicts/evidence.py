"""Measuring one class's chosen mask: first on the search images, then on the held-out ones."""

from collections.abc import Mapping
from typing import Any

import torch
from scipy import stats
from torch import Tensor

from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.search.ranking import Candidate
from freq_shortcuts.spectrum.masks import lowest
from freq_shortcuts.verdicts.controls import CONTROLS, control_masks
from freq_shortcuts.verdicts.effects import draws_in, enough, needed
from freq_shortcuts.verdicts.statistics import Effect
from freq_shortcuts.verdicts.thresholds import EFFECTS
from freq_shortcuts.verdicts.trials import Bench, Filter, Trial, share_above_zero

Row = dict[str, Any]
_NEARLY_EMPTY = 0.01  # share of the frequencies


def _effects(trial: Trial, controls: Mapping[str, Trial]) -> dict[str, Effect]:
    measures = (needed, enough, draws_in)
    return {name: measure(trial, controls) for name, measure in zip(EFFECTS, measures, strict=True)}


def search_effects(bench: Bench, chosen: Candidate, draws: int) -> tuple[Row, list[Row]]:
    """The effects of a mask, and those of `draws` ring-shuffled masks treated as if found."""
    mask, marked = chosen.mask, chosen.marked
    controls = {"ring": bench.control("ring", mask, marked)}
    rng = generator("impostors", bench.seed, bench.sample.label)
    impostors = control_masks(
        "ring", mask, bench.evaluator.grid, bench.sample.own_energy, draws, rng
    )
    found, *others = (
        {name: effect.size for name, effect in _effects(bench.trial(m, marked), controls).items()}
        | {"marked": marked}
        for m in (mask, *impostors)
    )
    return found, others


def rate_rows(
    trials: Mapping[str, Trial], filters: tuple[Filter, ...], fpr: bool = True
) -> list[Row]:
    """Rows of the rates table for trials named by their control (`none` for the mask itself)."""
    return [
        {"control": name} | trial.rates(f, fpr) for name, trial in trials.items() for f in filters
    ]


def held_out_evidence(
    bench: Bench, mask: Tensor, painted: Tensor | None, marked: bool
) -> tuple[Row, list[Row]]:
    """All that a verdict rests on, and the rates behind it.

    `painted` is the mask that the same search finds on other classes' images, if it has one.
    """
    trial = bench.trial(mask, marked)
    controls: dict[str, Trial] = {name: bench.control(name, mask, marked) for name in CONTROLS}
    if painted is not None:
        controls["other_class"] = bench.trial(painted)
    grid = bench.evaluator.grid
    nearly_empty = bench.control("random", lowest(grid, grid.size_of(_NEARLY_EMPTY)))
    counts = [
        [int((m > 0).sum()), int((m <= 0).sum())] for m in (bench.clean_own, bench.clean_drawn)
    ]
    shares = {
        "tpr_clean": bench.clean_own,
        "fpr_clean": bench.clean_drawn,
        "tpr": trial.kept,
        "fpr": trial.kept_others,
        "tpr_removed": trial.removed,
        "fpr_pasted": trial.pasted,
        "others_recall": bench.clean_others,
        "others_recall_removed": trial.removed_others,
        "fallback_rate": torch.cat([nearly_empty.kept, nearly_empty.kept_others]),
    }
    row: Row = {name: share_above_zero(values) for name, values in shares.items()}
    row |= {"n_images": len(bench.sample.own), "n_others": len(bench.sample.others)}
    row["known_p"] = float(stats.fisher_exact(counts, alternative="greater").pvalue)
    for name, effect in _effects(trial, controls).items():
        row |= {name: effect.size, f"{name}_low": effect.low, f"{name}_high": effect.high}
        row[f"{name}_p"] = effect.p
    return row, rate_rows({"none": trial} | controls, ("kept", "removed", "pasted"))
