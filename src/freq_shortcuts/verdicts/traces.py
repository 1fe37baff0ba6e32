"""From a class's findings to the one trace that its verdict turns on."""

import numpy as np
import pandas as pd

from freq_shortcuts.verdicts.observations import SEARCHED
from freq_shortcuts.verdicts.thresholds import Thresholds

_EXPLAINED = 0.45  # of the squared gap, for an edit to be the trace and not just like it
_LACKING = 0.9  # the same for one that the class lacks: noise makes up for any missing detail
_DOUBTFUL = 0.75  # of the least gap: natural classes come this near, and so do faint traces
_WARY = 0.45  # the same, for the exchanges that we are most wary of
_SURE = 0.75  # of the squared gap: the edit is the trace, so its effect is the trace's


def rated(findings: pd.DataFrame, thresholds: Thresholds) -> pd.DataFrame:
    """The traces among the `findings`, with how each stands to the `thresholds`.

    `claim` is the p-value of its being both present and used, corrected for the class's number of
    traces, or 1 where the gap or the effect is too small. An exchange of texture takes the cause
    of an edit that closes nearly all of its gap.
    """
    table = findings[findings["kind"] != SEARCHED]
    named = table["explained"].notna()
    gaps = table["kind"].map({"place": thresholds.place_gap, "tone": thresholds.tone_gap})
    wide = table["gap"] / gaps.astype(float).fillna(thresholds.gap).mask(named, thresholds.edit_gap)
    least = np.where(named, thresholds.edit, thresholds.exchange) - 1e-9
    lacking = (table["kind"] == "texture_edit") & table["drawn_in"].isna()
    fits = ~named | (table["explained"] >= np.where(lacking, _LACKING, _EXPLAINED))
    large = table["used"] >= least
    passes, tried = fits & (wide >= 1) & large, table.groupby("label")["kind"].transform("size")
    # The envelope carries little of what a picture shows. Two classes often have two sources.
    wary = ["envelope", "detail"] if findings["label"].nunique() == 2 else ["envelope"]
    closing = fits & (table["explained"] >= _SURE) & (wide >= 1)
    sure = table[closing & (table["kind"] == "texture_edit")]
    names = table["label"].map(sure.set_index("label")["cause"])
    return table.assign(
        cause=table["cause"].mask(
            table["kind"].isin(["detail", "envelope"]) & names.notna(), names
        ),
        named=named & fits,
        stands_out=fits & (wide >= 1),
        passes=passes,
        doubtful=fits & large & (wide >= np.where(table["kind"].isin(wary), _WARY, _DOUBTFUL)),
        relied_on=fits & large,
        claim=(tried * table[["present_p", "used_p"]].max(axis=1)).where(passes, 1.0).clip(upper=1),
    )


def leading(traces: pd.DataFrame) -> pd.DataFrame:
    """By label, the most telling of the `rated` traces, and the smallest `claim` of any.

    A named cause says more than `spectrum`, and one exchange more than a mixture. Among equals,
    it is the one that the images show most, or else the one that moves the model most.
    """
    t = traces
    telling = t.assign(
        has_name=t["passes"] & (t["cause"] != "spectrum"),
        dosed=t["passes"] & t["named"],
        single=t["passes"] & ~t["kind"].isin(["amplitudes", "combination"]),
        shown=t["gap"].where(t["passes"], 0.0),
        known=t["stands_out"] & (t["explained"] >= _SURE),
        size=t["used"].where(t["named"] | t["explained"].isna(), -1.0),
    )
    order = ["passes", "has_name", "single", "shown", "dosed", "doubtful", "known", "size"]
    first = telling.sort_values(order, ascending=False, kind="stable").drop_duplicates("label")
    return first.set_index("label").assign(claim=t.groupby("label")["claim"].min())
