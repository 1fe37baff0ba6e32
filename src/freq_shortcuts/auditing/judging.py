"""The steps from observations to the verdict table. They run no model."""

from typing import Any

import pandas as pd

from freq_shortcuts.base.schemas import VERDICT_TABLE
from freq_shortcuts.cues.cue import Candidate
from freq_shortcuts.models.binding import Binding
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.verdicts import decision
from freq_shortcuts.verdicts.effects import effects_of
from freq_shortcuts.verdicts.observations import IMPOSTOR
from freq_shortcuts.verdicts.thresholds import EFFECTS, Thresholds
from freq_shortcuts.verdicts.tuning import (
    TuningSettings,
    thresholds_from_labels,
    tightened_thresholds,
)


def tune_thresholds(
    search_observations: pd.DataFrame,
    labelled_cases: pd.DataFrame | None,
    tuning: TuningSettings,
    seed: int,
) -> dict[str, Any]:
    """From the user's labelled cases, or else raised until few impostors pass."""
    if labelled_cases is not None and "removal_effect" in labelled_cases:
        return thresholds_from_labels(labelled_cases, tuning.trials, seed).summary("verdict")
    effects = effects_of(search_observations)
    fake = effects["cue"].str.startswith(IMPOSTOR)
    limits = (tuning.false_alarms, tuning.trials, seed)
    return tightened_thresholds(effects[~fake], effects[fake], *limits).summary("verdict")


def judge(
    observations: pd.DataFrame,
    trace_observations: pd.DataFrame,
    tuned_thresholds: dict[str, Any],
    thresholds: Thresholds | None,
    alpha: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By the user's `thresholds`, or else the tuned ones."""
    both = pd.concat([observations, trace_observations], ignore_index=True)
    return decision.judged(both, thresholds or Thresholds.parse(tuned_thresholds["best"]), alpha)


def state_verdicts(
    judgements: pd.DataFrame,
    binding: Binding,
    cues: list[Candidate],
    search_observations: pd.DataFrame,
) -> pd.DataFrame:
    """With each class's name, and where its cue came from."""
    found = search_observations[~search_observations["cue"].str.startswith(IMPOSTOR)]
    table = judgements.join(effects_of(found)[list(EFFECTS)].add_prefix("search_")).assign(
        **{"class": binding.class_names},
        display_name=binding.display_names,
        search=[chosen.search for chosen in cues],
        stability=[chosen.stability for chosen in cues],
        mask=judgements["cue"].str.removeprefix("a mask of "),
        top=judgements["size"] / grid_of(binding.sample).count,
        paper_measures="skipped",
    )
    return VERDICT_TABLE.of(table)
