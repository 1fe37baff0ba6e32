"""The verdict, from its three stages. docs/verdicts.md describes each."""

import pandas as pd

from freq_shortcuts.auditing.verdicts.files_and_edits import (
    by_files_and_edits,
    files_are_unexplained,
)
from freq_shortcuts.auditing.verdicts.judgeable import model_is_near_chance, obstacles
from freq_shortcuts.auditing.verdicts.rulings import UNDECIDED
from freq_shortcuts.auditing.verdicts.second_source import (
    by_second_source,
    fails_on_guessed_labels,
    repeats_the_cause,
)
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds


def decide(measures: pd.DataFrame, thresholds: Thresholds) -> pd.DataFrame:
    """Return each class's `verdict`, its `reason`, and whether its files are unexplained.

    A class that can't be judged is `inconclusive`. Otherwise a measurement on a second source
    comes before the estimate from the edits. Labels that a model has guessed only confirm a doubt.
    """
    obstacle = obstacles(measures)
    measured = by_second_source(measures)
    estimated = by_files_and_edits(measures, thresholds)

    has_shortcut = estimated["verdict"] == "shortcut"
    is_doubted = estimated["verdict"] != "none"
    is_repeated = is_doubted & repeats_the_cause(measures, has_shortcut)
    is_cleared = (measured["verdict"] == "none") & ~is_repeated
    is_unsure = (measured["verdict"] == "inconclusive") & ~(has_shortcut & is_repeated)
    decided = estimated.mask(is_cleared | is_unsure, measured)
    is_confirmed = (decided["verdict"] == "inconclusive") & fails_on_guessed_labels(measures)
    decided.loc[is_confirmed, ["verdict", "reason"]] = "shortcut", "model_labelled"
    decided = decided.mask(obstacle["verdict"] != UNDECIDED, obstacle)
    # A failure that was measured stands even where the class has too few images for the edits.
    if not model_is_near_chance(measures):
        decided = decided.mask(measured["verdict"] == "shortcut", measured)
    files = files_are_unexplained(measures, thresholds) & ~is_cleared
    return _shared_by_a_pair(decided).assign(files_unexplained=files)


def _shared_by_a_pair(decided: pd.DataFrame) -> pd.DataFrame:
    """Two classes have one difference, so a shortcut for one is a shortcut for the other."""
    has_shortcut = decided["verdict"] == "shortcut"
    if len(decided) != 2 or not has_shortcut.any():
        return decided
    shared = decided.copy()
    shared.loc[~has_shortcut, ["verdict", "reason"]] = "shortcut", "other_class"
    return shared
