"""From the observations to the few numbers about each class that decide its verdict."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from freq_shortcuts.utils.schemas import PATTERN
from freq_shortcuts.utils.statistics import Estimate, paired_change, unpaired_change

# Two values of the column `edit` that are no edits.
UNEDITED = "none"
OTHER_SOURCE = "other source"
# The columns of the observations that are the same in all the rows of a class.
OF_A_CLASS = (
    "name gap gap_low gap_high tone_gap shape_gap recall fallback_rate complete cause difference "
    "likeness tied fell crossed_gap at_home trace explained gap_left files files_described "
    "files_persist own_source second_source_valid shift_lost"
).split()
# The effects that are also measured on images from other sources.
_SOURCE_EFFECTS = (
    "lost lost_low lost_high drawn_in drawn_in_low drawn_in_high recall_with recall_without taken "
    "n_units"
).split()
# Broad edits move some answers of any model. A pattern's is narrow, and counts double.
_PATTERN_WEIGHT = 2


@dataclass(frozen=True, eq=False)
class _Answers:
    """These say whether the model gave one class to some images, before an edit and after it.

    Each array has an entry for each image. An answer is 1, 0, or NaN if it is missing.
    """

    groups: np.ndarray
    before: np.ndarray
    after: np.ndarray

    def subset(self, rows: np.ndarray) -> "_Answers":
        """Return the answers for only these `rows`."""
        return _Answers(self.groups[rows], self.before[rows], self.after[rows])

    def group_means(self, values: np.ndarray) -> np.ndarray:
        """Return each group's mean of the images' `values`, without those that are missing."""
        is_known = ~np.isnan(values)
        _, units = np.unique(self.groups[is_known], return_inverse=True)
        return np.bincount(units, weights=values[is_known]) / np.bincount(units)


def edit_effects(observations: pd.DataFrame, alpha: float = 0.05) -> pd.DataFrame:
    """Return a row for each class and edit, with how far the edit moves the model's answers.

    `lost` is the fall in the class's recall, and `drawn_in` the rise in the share of the other
    images that are given the class. Their intervals hold with a chance of 1 - `alpha`, and a group
    counts once in them. `failed` is the share of the edited images that have no answer.
    """
    is_own = observations["own"].to_numpy(dtype=bool)
    answers = _Answers(
        groups=observations["group"].to_numpy(),
        before=observations["before"].to_numpy(),
        after=observations["after"].to_numpy(),
    )
    keys = ["label", "edit", "fine"]
    effects = []
    for key, positions in observations.groupby(keys, sort=False).indices.items():
        rows = np.asarray(positions)
        effect: dict[str, Any] = dict(zip(keys, key, strict=True))  # type: ignore[call-overload]
        # An edit is rated on the same images before and after. Another source has other images.
        paired = effect["edit"] != OTHER_SOURCE
        own_rows = rows[is_own[rows]]
        other_rows = rows[~is_own[rows]]
        effect |= _effect_on_own_images(answers.subset(own_rows), paired, alpha)
        effect |= _effect_on_other_images(answers.subset(other_rows), paired, alpha)
        effect["failed"] = np.isnan(answers.after[rows]).mean() if paired else 0.0
        effects.append(effect)
    return pd.DataFrame(effects)


def _effect_on_own_images(answers: _Answers, paired: bool, alpha: float) -> dict[str, float]:
    """Return the recall that a class has `lost` by an edit, and its recall before and after.

    `paired` says whether the `answers` before and after are for the same images.
    """
    before = answers.group_means(answers.before)
    after = answers.group_means(answers.after)
    if paired:
        lost = paired_change(answers.group_means(answers.before - answers.after), alpha)
    else:
        lost = unpaired_change(after, before, alpha)  # in reverse, so that a fall is positive
    return {
        **_with_interval("lost", lost),
        "recall_with": _mean(before),
        "recall_without": _mean(after),
        "n_images": len(answers.groups),
        "n_units": len(after),
    }


def _effect_on_other_images(answers: _Answers, paired: bool, alpha: float) -> dict[str, float]:
    """Return the share of other images that an edit has `drawn_in` to a class, with both rates.

    `paired` says whether the `answers` before and after are for the same images.
    """
    before = answers.group_means(answers.before)
    after = answers.group_means(answers.after)
    if paired:
        drawn_in = paired_change(answers.group_means(answers.after - answers.before), alpha)
    else:
        drawn_in = unpaired_change(before, after, alpha)
    return {
        **_with_interval("drawn_in", drawn_in),
        "taken_before": _mean(before),
        "taken": _mean(after),
    }


def _with_interval(name: str, estimate: Estimate) -> dict[str, float]:
    """Return an `estimate` as three columns: `name`, and the two ends of its interval."""
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def _mean(values: np.ndarray) -> float:
    """Return the mean, or NaN without a warning if there are no values."""
    return float(values.mean()) if len(values) else np.nan


def class_measures(observations: pd.DataFrame, alpha: float = 0.05) -> pd.DataFrame:
    """Return a row for each class, with the measures that docs/outputs.md describes.

    `lost` and `drawn_in` are those of the edit that moves them most. The columns that start with
    `source_` have the same two, as measured on images from other sources. The intervals hold with
    a chance of 1 - `alpha`.
    """
    effects = edit_effects(observations, alpha).set_index("label")
    effects["moved"] = (effects["lost"] + effects["drawn_in"]) / 2
    unedited = effects[effects["edit"] == UNEDITED]
    other_source = effects[effects["edit"] == OTHER_SOURCE]
    edited = effects[~effects["edit"].isin([UNEDITED, OTHER_SOURCE])]
    strongest = _strongest_edits(edited, unedited)

    table = observations.drop_duplicates("label").set_index("label")[OF_A_CLASS].sort_index()
    table = table.join(strongest.drop(columns=["moved", "fine", "taken_before", "failed"]))
    table = table.join(other_source[_SOURCE_EFFECTS].add_prefix("source_"))
    # The reach is the most that any edit may move. Unless all were tried, that is every answer.
    upper_ends = edited[["lost_high", "drawn_in_high"]].max(axis=1).groupby("label").max()
    reach = upper_ends.reindex(table.index).where(table["complete"]).fillna(1.0)
    return table.assign(
        source_taken_by=_taken_by(observations),
        n_units=unedited["n_units"],
        tpr_clean=unedited["recall_with"],
        fpr_clean=unedited["taken"],
        by_detail=_moved_by_detail(edited).reindex(table.index, fill_value=0.0),
        reach=reach,
        failed=effects["failed"].groupby("label").max(),
    ).reset_index()


def _strongest_edits(edited: pd.DataFrame, unedited: pd.DataFrame) -> pd.DataFrame:
    """Return, by label, the row of the edit that `moved` most, or the unedited row if none ran."""
    strongest_first = edited.sort_values("moved", ascending=False, kind="stable")
    candidates = pd.concat([strongest_first, unedited])
    return candidates[~candidates.index.duplicated()].sort_index()


def _moved_by_detail(edited: pd.DataFrame) -> pd.Series:
    """Return, by label, the largest weighted share of the answers that an edit of detail moved."""
    weights = np.where(edited["edit"] == PATTERN, _PATTERN_WEIGHT, 1)
    moved = (edited["moved"] * weights).clip(upper=1)
    return moved[edited["fine"]].groupby("label").max()


def _taken_by(observations: pd.DataFrame) -> pd.Series:
    """Return, by label, the other class that gets most of a class's images from other sources."""
    crossed = observations[(observations["edit"] == OTHER_SOURCE) & ~observations["own"]]
    mistakes = crossed[crossed["after"] == 1]
    counts = mistakes.groupby(["truth", "label"]).size()
    commonest_first = counts.sort_values(ascending=False, kind="stable").reset_index()
    return commonest_first.drop_duplicates("truth").set_index("truth")["label"].astype(float)
