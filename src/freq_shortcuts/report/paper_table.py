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
    """A row for each class, and a column of text for each size of DFM."""
    verdicts, dfms = result.verdicts, dfm_rates(result.rates)
    given = (result.provenance.settings.paper_rule, result.provenance.tuned_rule)
    paper, tuned = (Rule.parse(rule).passes(dfms) for rule in given)
    cells = _pairs(dfms["tpr"], dfms["fpr"]) + paper.map({True: " *", False: ""})
    cells += tuned.map({True: " +", False: ""})
    cells += " (" + _pairs(dfms["shuffled_tpr"], dfms["shuffled_fpr"]) + ")"
    wide = dfms.assign(cell=cells).pivot(index="label", columns="top", values="cell")
    plain = _pairs(verdicts["tpr_clean"], verdicts["fpr_clean"])
    table = pd.DataFrame({"class": verdicts["display_name"], "unfiltered": plain})
    return table.join(wide.rename(columns=lambda top: f"top {percent(top)}"))


def _pairs(tpr: pd.Series, fpr: pd.Series) -> pd.Series:
    return tpr.map("{:.2f}".format) + " / " + fpr.map("{:.2f}".format)
