"""The figure of a confusion matrix."""

import pandas as pd
from matplotlib.figure import Figure

from freq_shortcuts.report import drawing


def confusion_figure(confusion: pd.DataFrame, classes: list[str]) -> Figure:
    """Return the share of each of the `classes` that gets each prediction.

    `confusion` has a row for each `class` and what it is `predicted` as, with their `share` of all
    the images. Predictions of any other class are added up in a last column.
    """
    matrix = confusion.pivot(index="class", columns="predicted", values="share").fillna(0)
    matrix = matrix.div(matrix.sum(axis=1), axis=0).reindex(index=classes)
    shown = matrix.reindex(columns=classes, fill_value=0)
    rest = matrix.drop(columns=classes, errors="ignore")
    if rest.shape[1]:
        shown = pd.concat([shown, rest.sum(axis=1).rename("(any other)")], axis=1)
    side = min(1.6 + 0.3 * len(classes), 5)
    figure, axes = drawing.panels(1, 1, width=side, height=side)
    panel = axes[0, 0]
    drawing.numbered_matrix(panel, shown.to_numpy(), "{:.0%}", cmap="Blues", vmin=0, vmax=1)
    columns = [drawing.short(name, 14) for name in shown.columns]
    panel.set_xticks(range(len(columns)), columns, rotation=40, ha="right")
    panel.set_yticks(range(len(classes)), [drawing.short(name, 14) for name in classes])
    panel.set(xlabel="predicted class", ylabel="true class")
    return figure
