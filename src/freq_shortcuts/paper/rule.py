"""The paper's rule: a class has a shortcut if both its TPR and its FPR are high under its DFM."""

from typing import Any

import pandas as pd
from pydantic import Field

from freq_shortcuts.utils.config import Settings

RATES = ["top", "tpr", "fpr", "lead"]  # of a DFM
_TIE = 1e-9  # rates are ratios of counts, so exact ties are common
_PREFERRED_TOP = 0.05  # the middle one of the paper's three sizes of DFM


class Rule(Settings):
    """A DFM of at most `top` must reach `tpr` and `fpr`, and have a `lead` (see `dfm_rates`).

    The defaults reproduce the shortcuts that the paper names in its Tables 2 and 3.
    """

    tpr: float = Field(default=0.7, ge=0)
    fpr: float = 0.115  # at or below 0, any FPR will do
    top: float = Field(default=1.0, gt=0, le=1)
    lead: float = -1.0

    def passes(self, dfms: Any) -> Any:
        """Return whether each DFM passes. `dfms` has a column or an array for each of `RATES`."""
        reaches_tpr = dfms["tpr"] >= self.tpr - _TIE
        reaches_fpr = dfms["fpr"] >= self.fpr - _TIE
        is_small_enough = dfms["top"] <= self.top
        lacks_lead = dfms["lead"] < self.lead - _TIE  # false where the lead is unknown
        return reaches_tpr & reaches_fpr & is_small_enough & ~lacks_lead


def dfm_rates(rates: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `rates` that the paper reports, with the rates of their shuffled masks.

    The `lead` is that of the TPR over the shuffled mask's, or over the FPR if that is higher.
    """
    keys = ["label", "top"]
    kept = rates.query("search == 'dfm' and filter == 'kept'")
    shuffled = kept[kept["control"] == "ring"].set_index(keys)[["tpr", "fpr"]]
    dfms = kept[kept["control"] == "none"].join(shuffled.add_prefix("shuffled_"), on=keys)
    return dfms.assign(lead=dfms["tpr"] - dfms[["shuffled_tpr", "fpr"]].max(axis=1))


def paper_columns(rates: pd.DataFrame, paper_rule: Rule, tuned: Rule) -> pd.DataFrame:
    """Return, by label, whether any DFM passes each rule, and the rates of one DFM to show.

    The DFM on show passes the paper's rule if any does, and of those is the nearest to 5%.
    """
    dfms = dfm_rates(rates)
    dfms = dfms.assign(
        paper_rule=paper_rule.passes(dfms),
        tuned_rule=tuned.passes(dfms),
        distance=(dfms["top"] - _PREFERRED_TOP).abs(),
    )
    flags = dfms.groupby("label")[["paper_rule", "tuned_rule"]].any()
    best_first = dfms.sort_values(["paper_rule", "distance"], ascending=[False, True])
    shown = best_first.groupby("label")[RATES].first()
    return flags.join(shown.add_prefix("dfm_"))
