"""The paper's own table: each class's TPR and FPR, unfiltered and with only a DFM kept."""

import pandas as pd

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.side_by_side import UNFILTERED
from freq_shortcuts.auditing.verdicts.wording import percent
from freq_shortcuts.paper.rule import Rule, dfm_rates

DFM_DEFINED = (
    "A class's dominant frequency map (DFM) holds the frequencies that matter most to the model "
    "for that class."
)
_FLAGGED = "* marks a shortcut by the paper's criterion, which is a high TPR and a high FPR"
_SAMPLE = "`images` counts those of the class / those of other classes."
LEGEND = (
    "Each cell is TPR / FPR, with no filter or with only the class's dominant frequency map (DFM) "
    f"kept. A row's rates are all from the same images: {_SAMPLE} {_FLAGGED}, and + a shortcut by "
    "its tuned form."
)
CONTROL_LEGEND = (
    "TPR / FPR with a random mask in place of the DFM, which has as many frequencies at each "
    "radius. If these rates are as high as the DFM's, its own frequencies are not special. The "
    f"control is rated on a part of the same images: {_SAMPLE}"
)
SEVERAL_LEGEND = (
    f"{DFM_DEFINED} As in Tables 2 and 3 of Wang et al. (ICCV 2023), these are each class's rates "
    "with no filter, and with only its DFM kept. A model's rates for a class are all from the same "
    f"images: {_SAMPLE} {_FLAGGED}."
)
_APPROXIMATE = " (approximate)"


def paper_table(result: AuditResult) -> pd.DataFrame:
    """Return the paper's table as text: a row for each class, and a column for each size of DFM.

    A cell reads `0.90 / 0.20 * +`, as `LEGEND` explains. A result of an earlier release has no
    unfiltered rates on these images, and so no such column.
    """
    dfms = dfm_rates(result.rates)
    by_paper_rule = Rule.parse(result.provenance.settings.paper_rule).passes(dfms)
    by_tuned_rule = Rule.parse(result.provenance.tuned_rule).passes(dfms)
    marks = by_paper_rule.map({True: " *", False: ""}) + by_tuned_rule.map({True: " +", False: ""})
    table = _by_top(dfms, _rate_pairs(dfms) + marks, result)
    if len(result.unfiltered_rates):
        table.insert(2, "unfiltered", _rate_pairs(result.unfiltered_rates.set_index("label")))
    return table


def control_table(result: AuditResult) -> pd.DataFrame:
    """Return the rates with shuffled masks, in the layout of `paper_table`."""
    shuffled = result.rates.query("search == 'dfm' and filter == 'kept' and control == 'ring'")
    return _by_top(shuffled, _rate_pairs(shuffled), result)


def table_of_several(rates: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    """Return the table for several models as text, with a column for each of the `classes`.

    `rates` are a comparison's `dfm_rates`. Each model has a row for its sample's size, and then
    its TPR above its FPR for each filter.
    """
    lines = []
    for study, of_study in rates[rates["class"].isin(classes)].groupby("study", sort=False):
        sample = of_study.drop_duplicates("class").set_index("class").reindex(classes)
        lines.append([study, "", "images", *_sample_sizes(sample)])
        for top in of_study["top"].unique():
            rows = of_study[of_study["top"] == top].set_index("class").reindex(classes)
            kept = "unfiltered" if top == UNFILTERED else _top_name(top, rows["approximate"].any())
            marks = rows["paper_rule"].map({True: " *", False: ""})
            for rate in ("tpr", "fpr"):
                lines.append(
                    [study, kept, rate.upper(), *(rows[rate].map("{:.2f}".format) + marks)]
                )
    return pd.DataFrame(lines, columns=["model", "filter", "rate", *classes])


def _by_top(rates: pd.DataFrame, cells: pd.Series, result: AuditResult) -> pd.DataFrame:
    """Return each class with its sample's size, and its `cells` in a column for each top."""
    is_approximate = bool(result.scores and result.scores.approximate)
    by_top = rates.assign(cell=cells).pivot(index="label", columns="top", values="cell")
    sizes = _sample_sizes(rates.drop_duplicates("label").set_index("label"))
    table = pd.DataFrame({"class": result.verdicts["display_name"], "images": sizes})
    return table.join(by_top.rename(columns=lambda top: _top_name(top, is_approximate)))


def _top_name(top: float, is_approximate: bool) -> str:
    return f"top {percent(top)}{_APPROXIMATE if is_approximate else ''}"


def _sample_sizes(rates: pd.DataFrame) -> pd.Series:
    """Return the numbers of a class's images and of the others as text, such as `50 / 50`."""
    return rates["n_images"].map("{:.0f}".format) + " / " + rates["n_others"].map("{:.0f}".format)


def _rate_pairs(rates: pd.DataFrame) -> pd.Series:
    """Return each TPR and its FPR as text such as `0.90 / 0.20`."""
    return rates["tpr"].map("{:.2f}".format) + " / " + rates["fpr"].map("{:.2f}".format)
