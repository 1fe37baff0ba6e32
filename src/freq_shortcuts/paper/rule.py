"""The paper's rule: a class has a shortcut if both its TPR and its FPR are high under its DFM."""

from typing import Any

import pandas as pd
from pydantic import Field

from freq_shortcuts.utils.config import Settings

RATES = ["top", "tpr", "fpr", "lead"]  # of a DFM
_TIE = 1e-9  # rates are ratios of counts, so exact ties are common


class Rule(Settings):
    """A DFM of at most `top` must reach `tpr` and `fpr`, and have a `lead`.

    The defaults reproduce the shortcuts that the paper names in its Tables 2 and 3.
    """

    tpr: float = Field(default=0.7, ge=0)
    fpr: float = 0.115  # at or below 0, any FPR will do
    top: float = Field(default=1.0, gt=0, le=1)
    lead: float = -1.0

    def passes(self, dfms: Any) -> Any:
        high = (dfms["tpr"] >= self.tpr - _TIE) & (dfms["fpr"] >= self.fpr - _TIE)
        return high & (dfms["top"] <= self.top) & ~(dfms["lead"] < self.lead - _TIE)


def dfm_rates(rates: pd.DataFrame) -> pd.DataFrame:
    """The rows that the paper reports, with the TPR and FPR of each one's shuffled mask.

    The `lead` is that of the TPR over the shuffled mask's, or over the FPR if that is higher.
    """
    kept = rates.query("search == 'dfm' and filter == 'kept'")
    shuffled = kept[kept["control"] == "ring"].set_index(["label", "top"])[["tpr", "fpr"]]
    rows = kept[kept["control"] == "none"].join(
        shuffled.add_prefix("shuffled_"), on=["label", "top"]
    )
    return rows.assign(lead=rows["tpr"] - rows[["shuffled_tpr", "fpr"]].max(axis=1))


def paper_columns(rates: pd.DataFrame, paper_rule: Rule, tuned: Rule) -> pd.DataFrame:
    """The DFM on show passes the rule if any does, and of those is the nearest to 5%."""
    dfms = dfm_rates(rates)
    dfms = dfms.assign(paper_rule=paper_rule.passes(dfms), tuned_rule=tuned.passes(dfms))
    shown = dfms.assign(distance=(dfms["top"] - 0.05).abs())
    shown = shown.sort_values(["paper_rule", "distance"], ascending=[False, True])
    flags = dfms.groupby("label")[["paper_rule", "tuned_rule"]].any()
    return flags.join(shown.groupby("label")[RATES].first().add_prefix("dfm_"))
