"""From a class's findings to the one trace that its verdict turns on."""

import numpy as np
import pandas as pd

from freq_shortcuts.verdicts.observations import SEARCHED
from freq_shortcuts.verdicts.thresholds import Thresholds

MIXTURES = ("amplitudes", "combination", "broad_detail")  # they exchange some content as well
_FITTING = 0.35  # of the squared gap, for an edit to stand in for the trace
_LACKING = 0.9  # the same for one that the class lacks: noise makes up for any missing detail
NAMING = 0.55  # the same, for the trace to be called by the edit's name
SURE = 0.75  # the same, for the gap to be no natural one
_DOUBTFUL = 0.7  # of the least gap: natural classes come this near, and so do faint traces
_NEARLY = 0.28  # of the answers: a clear trace that moves so many is not passed over
_WARY = 1.6  # the gap itself, for the exchanges that we are most wary of
_OVER_ORDINARY = 0.1  # by which detail must move a class more than it moves the ordinary ones
_EDIT_OF = dict.fromkeys(("detail", "envelope", "notches"), "texture_edit") | {"tone": "tone_edit"}


def doubtful_gap(kind: str, classes: int, thresholds: Thresholds) -> float:
    """From here on, a trace that the model uses can't be passed off as what the pictures show.

    The envelope carries little of that. Two classes often have two sources.
    """
    wary = kind == "envelope" or (classes == 2 and kind == "detail")
    return min(thresholds.gap_for(kind) * _DOUBTFUL, _WARY if wary else np.inf)


def least_gap(kind: str, classes: int, thresholds: Thresholds) -> float:
    """Below it, a trace has no bearing on a verdict."""
    named = thresholds.edit_gap if kind in _EDIT_OF else np.inf
    return min(doubtful_gap(kind, classes, thresholds), named)


def _beside(table: pd.DataFrame, kinds: pd.Series | str, column: str) -> pd.Series:
    """For each row, a `column` of the same class's finding of another kind."""
    rows = pd.MultiIndex.from_frame(table[["label"]].assign(kind=kinds))
    return table.set_index(["label", "kind"])[column].reindex(rows).set_axis(table.index)


def rated(findings: pd.DataFrame, thresholds: Thresholds, classes: int) -> pd.DataFrame:
    """The traces among the `findings`, with how each stands to the `thresholds`.

    `claim` is the p-value of its being both present and used, corrected for the class's number of
    traces, or 1 where the gap or the effect is too small. An exchange takes the cause of an edit
    that closes most of its gap, and needs no wider gap than that edit does.
    """
    table = findings[findings["kind"] != SEARCHED]
    kind, is_edit = table["kind"], table["explained"].notna()
    its_edit = kind.map(_EDIT_OF).fillna(kind).astype(str)
    explained = _beside(table, its_edit, "explained")
    lacking = (its_edit == "texture_edit") & _beside(table, its_edit, "lacking").eq(True)
    named = explained >= np.where(lacking, _LACKING, NAMING)
    fits = ~is_edit | (explained >= np.where(lacking, _LACKING, _FITTING))
    sure = named & (explained >= SURE)

    both = np.fmin(_beside(table, "envelope", "gap"), _beside(table, "tone", "gap"))
    gap = table["gap"].mask(kind == "amplitudes", np.fmin(table["gap"], both))
    needed = kind.map(thresholds.gap_for).astype(float)
    stands_out = fits & (gap >= needed.mask(sure, needed.clip(upper=thresholds.edit_gap)))
    near = gap >= kind.map(lambda name: doubtful_gap(name, classes, thresholds)).astype(float)

    least = kind.map(thresholds.effect_for).astype(float) - 1e-9
    relied_on = fits & (table["used"] >= least)
    ordinary = table["used"][(kind == "detail") & (gap < needed * _DOUBTFUL)].dropna()
    usual = ordinary.median() + _OVER_ORDINARY if len(ordinary) >= 3 else 0
    large = relied_on & ((kind != "detail") | sure | (table["used"] >= usual))
    large &= (kind != "broad_detail") | (usual < thresholds.exchange)  # or any class rests on it
    halfway = (
        (table["used"] >= _NEARLY)
        & ~kind.isin(MIXTURES)
        & (large | (kind != "detail") | (usual < least))
    )
    passes = stands_out & large & table["complete"]
    tried = table.groupby("label")["kind"].transform("size")
    unnamed = table["cause"].mask(its_edit == "texture_edit", "spectrum")
    return table.assign(
        cause=_beside(table, its_edit, "cause").where(named & (sure | is_edit | passes), unnamed),
        named=is_edit & named,
        stands_out=stands_out,
        passes=passes,
        unsettled=stands_out & ~table["complete"] & ~(table["used_high"] < least),
        doubtful=(large & near | stands_out & halfway) & table["complete"],
        relied_on=relied_on,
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
        single=t["passes"] & ~t["kind"].isin(MIXTURES),
        shown=t["gap"].where(t["passes"], 0.0),
        known=t["stands_out"] & t["named"] & (t["explained"] >= SURE) & t["used"].notna(),
        size=t["used"].where(t["named"] | t["explained"].isna(), -1.0).fillna(-2.0),
    )
    order = ["passes", "has_name", "single", "shown", "dosed", "doubtful", "known", "size"]
    first = telling.sort_values(order, ascending=False, kind="stable").drop_duplicates("label")
    by_class = t.groupby("label")
    return first.set_index("label").assign(
        claim=by_class["claim"].min(), unsettled=by_class["unsettled"].any()
    )
