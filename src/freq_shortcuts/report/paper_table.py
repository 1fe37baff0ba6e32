"""The paper's own table: each class's TPR and FPR, unfiltered and with only a DFM kept."""

import pandas as pd

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.verdicts.wording import percent
from freq_shortcuts.paper.rule import Rule, dfm_rates

LEGEND = (
    "TPR / FPR with only the class's dominant frequency map (DFM) kept, and in brackets with a "
    "shuffled mask. * passes the paper's rule, and + the tuned one."
)


def paper_table(result: AuditResult) -> pd.DataFrame:
    """Return the paper's table as text: a row for each class, and a column for each size of DFM.

    A cell reads `0.90 / 0.20 * + (0.10 / 0.05)`, as `LEGEND` explains.
    """
    dfms = dfm_rates(result.rates)
    passes_paper_rule = Rule.parse(result.provenance.settings.paper_rule).passes(dfms)
    passes_tuned_rule = Rule.parse(result.provenance.tuned_rule).passes(dfms)
    cells = _rate_pairs(dfms["tpr"], dfms["fpr"])
    cells += passes_paper_rule.map({True: " *", False: ""})
    cells += passes_tuned_rule.map({True: " +", False: ""})
    cells += " (" + _rate_pairs(dfms["shuffled_tpr"], dfms["shuffled_fpr"]) + ")"
    by_top = dfms.assign(cell=cells).pivot(index="label", columns="top", values="cell")

    verdicts = result.verdicts
    unfiltered = _rate_pairs(verdicts["tpr_clean"], verdicts["fpr_clean"])
    table = pd.DataFrame({"class": verdicts["display_name"], "unfiltered": unfiltered})
    return table.join(by_top.rename(columns=lambda top: f"top {percent(top)}"))


def _rate_pairs(tpr: pd.Series, fpr: pd.Series) -> pd.Series:
    """Return each TPR and its FPR as text such as `0.90 / 0.20`."""
    return tpr.map("{:.2f}".format) + " / " + fpr.map("{:.2f}".format)
