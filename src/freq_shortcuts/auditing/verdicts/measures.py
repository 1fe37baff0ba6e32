"""From the observations to the few numbers about each class that its verdict rests on."""

from typing import Any

import numpy as np
import pandas as pd

from freq_shortcuts.utils.schemas import PATTERN
from freq_shortcuts.utils.statistics import paired_change, unpaired_change

UNEDITED, OTHER_SOURCE = "none", "other source"  # in the column `edit`
OF_A_CLASS = (
    "name gap gap_low gap_high tone_gap shape_gap recall fallback_rate complete cause difference "
    "likeness tied fell crossed_gap at_home trace explained gap_left files files_described "
    "files_persist own_source second_source_valid"
).split()
_EFFECTS = (("lost", True, -1), ("drawn_in", False, 1))
_OF_SOURCES = [f"{name}{end}" for name, *_ in _EFFECTS for end in ("", "_low", "_high")]
_OF_SOURCES += ["recall_with", "recall_without", "taken", "n_units"]


def edit_effects(observations: pd.DataFrame, alpha: float = 0.05) -> pd.DataFrame:
    """A row for each class and edit, with intervals in which a group counts once."""
    rows = []
    columns = {name: observations[name].to_numpy() for name in ("own", "group", "before", "after")}
    keys = ["label", "edit", "fine"]
    for key, places in observations.groupby(keys, sort=False).indices.items():
        row: dict[str, Any] = dict(zip(keys, key, strict=True))  # type: ignore[call-overload]
        paired = row["edit"] != OTHER_SOURCE
        for name, own, sign in _EFFECTS:
            side = places[columns["own"][places] == own]
            groups, before, after = (columns[c][side] for c in ("group", "before", "after"))
            first, second = _by_group(before, groups), _by_group(after, groups)
            if paired:
                effect = paired_change(_by_group(sign * (after - before), groups), alpha)
            elif own:
                effect = unpaired_change(second, first, alpha)
            else:
                effect = unpaired_change(first, second, alpha)
            row |= {name: effect.value, f"{name}_low": effect.low, f"{name}_high": effect.high}
            shares = [float(each.mean()) if len(each) else np.nan for each in (first, second)]
            names = ("recall_with", "recall_without") if own else ("taken_before", "taken")
            row |= dict(zip(names, shares, strict=True))
            row |= {"n_images": len(side), "n_units": len(second)} if own else {}
        rows.append(row | {"failed": np.isnan(columns["after"][places]).mean() * paired})
    return pd.DataFrame(rows)


def _by_group(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mean of each group, without the values that are missing."""
    units = np.unique(groups[known := ~np.isnan(values)], return_inverse=True)[1]
    return np.bincount(units, values[known]) / np.bincount(units)


def class_measures(observations: pd.DataFrame, alpha: float = 0.05) -> pd.DataFrame:
    """A row for each class. docs/outputs.md describes the columns.

    `lost` and `drawn_in` are those of the edit that moves them most. The columns that start with
    `source_` have the same two, as measured on images from other sources.
    """
    effects = edit_effects(observations, alpha).set_index("label")
    effects["moved"] = (effects["lost"] + effects["drawn_in"]) / 2
    plain, crossed = (effects[effects["edit"] == name] for name in (UNEDITED, OTHER_SOURCE))
    edited = effects[~effects["edit"].isin([UNEDITED, OTHER_SOURCE])]
    ranked = pd.concat([edited.sort_values("moved", ascending=False, kind="stable"), plain])
    best = ranked[~ranked.index.duplicated()].sort_index()
    # Broad edits move some answers of any model. A pattern's is narrow, and counts double.
    weighted = (edited["moved"] * (1 + (edited["edit"] == PATTERN))).clip(upper=1)
    by_detail = weighted[edited["fine"]].groupby("label").max()
    reach = edited[["lost_high", "drawn_in_high"]].max(axis=1).groupby("label").max()
    table = observations.drop_duplicates("label").set_index("label")[OF_A_CLASS].sort_index()
    table = table.join(best.drop(columns=["moved", "fine", "taken_before", "failed"]))
    table = table.join(crossed[_OF_SOURCES].add_prefix("source_"))
    return table.assign(
        source_taken_by=_taken_by(observations),
        n_units=plain["n_units"],
        tpr_clean=plain["recall_with"],
        fpr_clean=plain["taken"],
        by_detail=by_detail.reindex(table.index, fill_value=0.0),
        reach=reach.reindex(table.index).where(table["complete"]).fillna(1.0),
        failed=effects["failed"].groupby("label").max(),
    ).reset_index()


def _taken_by(observations: pd.DataFrame) -> pd.Series:
    """Return, by label, the other class that gets most of a class's images from other sources."""
    crossed = observations[(observations["edit"] == OTHER_SOURCE) & ~observations["own"]]
    counts = crossed[crossed["after"] == 1].groupby(["truth", "label"]).size()
    commonest = counts.sort_values(ascending=False, kind="stable").reset_index()
    return commonest.drop_duplicates("truth").set_index("truth")["label"].astype(float)
