"""The figure and the table of an out-of-distribution test."""

import pandas as pd
from matplotlib.figure import Figure

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.verdicts.wording import percent
from freq_shortcuts.paper.transfer import ALL_RENDITIONS
from freq_shortcuts.report import drawing
from freq_shortcuts.report.exhibit import Exhibit


def transfer_exhibits(result: AuditResult, labels: list[int]) -> list[Exhibit]:
    """Return the figure of any out-of-distribution test, and a table if its classes have groups.

    The figure shows the classes `labels`. If none of them was tested, it shows the first that were.
    """
    transfer = result.transfer
    if transfer.empty:
        return []
    shown = transfer[transfer["label"].isin(labels)]
    if shown.empty:
        first_labels = transfer["label"].unique()[: drawing.MOST_CLASSES]
        shown = transfer[transfer["label"].isin(first_labels)]
    caption = (
        "Each class's DFM, applied to its counterpart in the out-of-distribution images. "
        "The file transfer.csv has each rate's count and interval. "
        f"Frequency scores: {result.scored}."
    )
    figure = _transfer_figure(shown)
    exhibits = [Exhibit("transfer", "Out of distribution", caption, transfer, figure)]
    if (transfer["group"] != "").any():
        exhibits.append(_group_table(transfer))
    return exhibits


def _transfer_figure(transfer: pd.DataFrame) -> Figure:
    """Return heat maps of class by rendition: TPR above FPR, with a column for each filter."""
    filter_names = [f"DFM {percent(top)}" if top < 1 else "unfiltered" for top in transfer["top"]]
    transfer = transfer.assign(filter_name=filter_names)
    filters = transfer["filter_name"].unique()
    renditions = [drawing.short(name) for name in transfer["rendition"].unique()]
    classes = [drawing.short(name) for name in transfer.drop_duplicates("label")["ood_class"]]

    width = 0.5 + 0.45 * len(renditions)
    height = 0.9 + 0.2 * len(classes)
    figure, axes = drawing.panels(2, len(filters), width, height, sharex=True, sharey=True)
    for row_axes, rate in zip(axes, ("tpr", "fpr"), strict=True):
        for panel, filter_name in zip(row_axes, filters, strict=True):
            rates = transfer.loc[transfer["filter_name"] == filter_name, rate]
            matrix = rates.to_numpy(float).reshape(len(classes), -1)
            image = drawing.numbered_matrix(panel, matrix, "{:.2f}", cmap="Blues", vmin=0, vmax=1)
            panel.set_title(f"{rate.upper()}, {filter_name}")
            panel.set_xticks(range(len(renditions)), renditions, rotation=45, ha="right")
            panel.set_yticks(range(len(classes)), classes)
    figure.colorbar(image, ax=axes, shrink=0.6)
    return figure


def _group_table(transfer: pd.DataFrame) -> Exhibit:
    """Return the table of each group's mean TPR and FPR, on all the renditions together."""
    pooled = transfer[transfer["rendition"] == ALL_RENDITIONS]
    means = pooled.groupby(["group", "filter", "top"], as_index=False)[["tpr", "fpr"]].mean()
    caption = "Means over the classes of each group of the class mapping."
    return Exhibit("transfer_groups", "Out of distribution, by group", caption, means)
