"""Verdicts and frequencies in plain words."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from freq_shortcuts.search.ranking import Candidate
from freq_shortcuts.spectrum.grid import FrequencyGrid
from freq_shortcuts.spectrum.masks import band_numbers, ranking

FREQUENCY_COLUMNS = ["u", "v", "period_px", "orientation_deg", "role"]
_LEAST_SHARE_OF_BEST, _MOST_USED = 0.1, 12


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def mask_in_words(candidate: Candidate, grid: FrequencyGrid) -> str:
    if candidate.band:
        return candidate.band
    size = int(candidate.mask.sum())
    bands = torch.bincount(band_numbers(grid, "circular")[candidate.mask])
    inside = f" in band B{int(bands.argmax())}" if bands.max() == size else ""
    if not inside and bands.max() >= 0.8 * size:
        inside = f" mostly in band B{int(bands.argmax())}"
    return f"{size:,} {'frequency' if size == 1 else 'frequencies'}{inside}"


def listed_frequencies(
    candidate: Candidate, spikes: Tensor, grid: FrequencyGrid
) -> list[dict[str, Any]]:
    """Rows of `FREQUENCY_COLUMNS` if a few frequencies carry the mask, else none.

    The role `used` marks those. `present` marks further `spikes` in the class's images: a model
    often learns only part of a pattern, and would turn to the rest if that part were removed.
    """
    scores = candidate.scores * candidate.mask
    used = candidate.mask & (scores >= _LEAST_SHARE_OF_BEST * scores.max())
    if not 0 < used.sum() <= _MOST_USED:
        return []
    roles = {number: "used" for number in ranking(scores).tolist() if used[number]}
    for number in ranking(spikes)[: int((spikes > 0).sum())].tolist():
        roles.setdefault(number, "used" if candidate.mask[number] else "present")
    return [_frequency(grid, number) | {"role": role} for number, role in roles.items()]


def _frequency(grid: FrequencyGrid, number: int) -> dict[str, Any]:
    """The orientation is that of the stripes, anticlockwise: 0 is horizontal, 90 vertical."""
    u, v = int(grid.u[number]), int(grid.v[number])
    down, across = u / grid.height, v / grid.width
    return {
        "u": u,
        "v": v,
        "period_px": 1 / math.hypot(down, across) if number else math.inf,
        "orientation_deg": (math.degrees(math.atan2(-down, across)) + 90) % 180
        if number
        else math.nan,
    }


def sentence(row: Mapping[Any, Any]) -> str:
    """One sentence for a row of the verdict table."""
    mask, reason = row["mask"], row["reason"]
    loses = f"recall falls from {row['tpr_clean']:.0%} to {row['tpr_removed']:.0%} without it"
    draws = f"pasted into other images, it makes {row['fpr_pasted']:.0%} of them this class"
    also = "; it is also the model's fallback for nearly empty images" * row["is_fallback"]
    if row["verdict"] == "fallback":
        return (
            f"This class is the model's fallback: it is the answer for {row['fallback_rate']:.0%} "
            "of nearly empty images, whatever the mask."
        )
    if row["verdict"] == "none":
        return (
            f"No shortcut found: beyond its controls, removing the likeliest mask ({mask}) costs "
            f"at most {max(row['removal_effect_high'], 0):.0%} of the class."
        )
    return {
        "both": f"The class depends on a mask of {mask}: {loses}, and {draws}{also}.",
        "depends": f"The class depends on a mask of {mask}: {loses}{also}.",
        "draws_in": f"A mask of {mask} draws other classes in: {draws}{also}.",
        "few_images": (
            f"{row['n_images']} held-out images are too few to judge by; 50 images of this class "
            "would settle it."
        ),
        "unknown_class": (
            f"The model doesn't know this class or this task (recall {row['tpr_clean']:.0%}); "
            "check the class mapping and the preprocessing, or train further."
        ),
        "undecided": (
            f"A mask of {mask} may matter ({loses}), but {row['n_images']} held-out images can't "
            f"confirm it; about {4 * row['n_images']} would settle it{also}."
        ),
    }[reason]
