"""The figure of a confusion matrix."""

import pandas as pd
from matplotlib.figure import Figure

from freq_shortcuts.report import drawing


def confusion_figure(confusion: pd.DataFrame, classes: list[str]) -> Figure:
    """Return the share of each of the `classes` that gets each prediction.

    `confusion` has a row for each `class` and what it is `predicted` as, with their `count`, or
    else their `share` of all the images. Predictions of any other class are added up in a last
    column.
    """
    amount = "count" if "count" in confusion else "share"
    matrix = confusion.pivot(index="class", columns="predicted", values=amount).fillna(0)
    totals = matrix.sum(axis=1).reindex(classes)
    matrix = matrix.reindex(index=classes).div(totals, axis=0)
    shown = matrix.reindex(columns=classes, fill_value=0)
    rest = matrix.drop(columns=classes, errors="ignore")
    if rest.shape[1]:
        shown = pd.concat([shown, rest.sum(axis=1).rename("(any other)")], axis=1)

    side = min(1.2 + 0.38 * len(classes), 6.5)
    figure, axes = drawing.panels(1, 1, width=side, height=side)
    panel = axes[0, 0]
    drawing.numbered_matrix(panel, shown.to_numpy(), "{:.0%}", cmap="Blues", vmin=0, vmax=1)
    columns = [drawing.short(name, 14) for name in shown.columns]
    rows = [drawing.short(name, 14) for name in classes]
    if amount == "count":
        rows = [f"{name} (n = {total:,.0f})" for name, total in zip(rows, totals, strict=True)]
    panel.set_xticks(range(len(columns)), columns, rotation=40, ha="right")
    panel.set_yticks(range(len(rows)), rows)
    panel.set(xlabel="predicted class", ylabel="true class")
    return figure
