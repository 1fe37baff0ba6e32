"""From gaps and observations to the few numbers about each class that its verdict rests on."""

import numpy as np
import pandas as pd

from freq_shortcuts.verdicts.statistics import gain


def class_measures(gaps: pd.DataFrame, observations: pd.DataFrame) -> pd.DataFrame:
    """A row for each class.

    `gap` is its widest, and `shape_gap` that in what the pictures show. `lost` is the fall of its
    TPR and `drawn_in` the rise of its FPR, under the `edit` that moves them most. `reach` is the
    highest that any edit's interval goes. `by_detail` is the lesser of the two effects, under the
    best edit that changes only detail. `units` counts the groups that were rated.
    """
    effects = edit_effects(observations)
    moved = effects.assign(both=effects["lost"] + effects["drawn_in"])
    best = moved.sort_values("both", ascending=False, kind="stable").drop_duplicates("label")
    fine = effects[effects["fine"]].set_index("label")[["lost", "drawn_in"]].min(axis=1)
    highest = effects.set_index("label")[["lost_high", "drawn_in_high"]].max(axis=1)
    table = best.set_index("label").sort_index().drop(columns=["both", "fine"])
    return table.assign(
        gap=gaps.drop(columns="shapes").max(axis=1),
        shape_gap=gaps["shapes"],
        by_detail=fine.groupby("label").max().reindex(table.index, fill_value=0.0),
        reach=highest.groupby("label").max(),
    ).reset_index()


def edit_effects(observations: pd.DataFrame) -> pd.DataFrame:
    """A row for each class and edit, with 95% intervals in which a group counts once."""
    rows = []
    for (label, edit, fine), seen in observations.groupby(["label", "edit", "fine"], sort=False):
        row = {"label": label, "edit": edit, "fine": fine}
        for name, own, sign in (("lost", True, -1), ("drawn_in", False, 1)):
            side = seen[seen["own"] == own]
            changes = sign * (side["after"].astype(int) - side["before"])
            by_group = np.asarray(changes.groupby(side["group"]).mean())
            effect = gain([by_group], [by_group])
            row |= {name: effect.size, f"{name}_low": effect.low, f"{name}_high": effect.high}
            row |= {"units": len(by_group)} if own else {}
        rows.append(row)
    return pd.DataFrame(rows)
