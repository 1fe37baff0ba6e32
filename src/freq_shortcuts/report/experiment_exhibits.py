"""Figures of the images, the training and the filtered test sets."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.synthetic import CLASS_NAMES, class_bands
from freq_shortcuts.report import drawing
from freq_shortcuts.report.exhibit import Exhibit


def samples_exhibit(
    name: str,
    title: str,
    caption: str,
    rows: Mapping[str, Sequence[Tensor | None]],
    columns: Sequence[str] = (),
) -> Exhibit:
    """`rows` holds pixels in [0, 1], or None for a gap."""
    width = max(map(len, rows.values()))
    figure, axes = drawing.panels(len(rows), width, 0.95, 0.95)
    numbers = []
    for line, (row_name, images) in zip(axes, rows.items(), strict=True):
        for column, (panel, pixels) in enumerate(
            zip(line, [*images, *[None] * width], strict=False)
        ):
            if pixels is not None:
                numbers.append((row_name, column, float(pixels.mean()), float(pixels.std())))
            shown = torch.ones(1, 1, 1) if pixels is None else pixels
            drawing.picture(panel, (shown * 255).round().to(torch.uint8))
        line[0].set_ylabel(drawing.folded(row_name, 13))
    for panel, column_name in zip(axes[0], columns, strict=False):
        panel.set_title(drawing.folded(column_name, 13), size=8)
    table = pd.DataFrame(numbers, columns=["class", "column", "pixel_mean", "pixel_std"])
    return Exhibit(name, title, caption, table, figure)


def band_table() -> Exhibit:
    columns = {
        f"Syn_B{band}": [", ".join(f"B{b}" for b in bands) for bands in class_bands(band).values()]
        for band in range(1, 5)
    }
    caption = "The bands that each class draws from. C0 also holds the special pattern."
    return Exhibit(
        "bands", "The synthetic datasets", caption, pd.DataFrame({"class": CLASS_NAMES} | columns)
    )


def history_exhibit(history: pd.DataFrame) -> Exhibit:
    figure, ((loss, accuracy),) = drawing.panels(1, 2, 3.6, 2.3)
    for number, part in enumerate(("train", "validation")):
        loss.plot(
            history["epoch"],
            history[f"{part}_loss"],
            marker=".",
            label=part,
            **drawing.line_style(number),
        )
    loss.set(xlabel="epoch", ylabel="loss")
    loss.legend()
    accuracy.plot(
        history["epoch"], history["validation_accuracy"], marker=".", **drawing.line_style(1)
    )
    accuracy.set(xlabel="epoch", ylabel="validation accuracy", ylim=(0, 1.02))
    return Exhibit("training", "Training", "Loss and accuracy after each epoch.", history, figure)


def dynamics_exhibit(
    name: str, title: str, dynamics: pd.DataFrame, rows: str, columns: str, window: int = 1
) -> Exhibit:
    """Curves of `value` for each class, with a panel for each pair of `rows` and `columns`.

    Rows of `dynamics` that differ only in their seed are averaged, and so are runs of `window`
    probes.
    """
    row_keys, column_keys = dynamics[rows].unique(), dynamics[columns].unique()
    classes = dynamics["class"].unique()[: drawing.MOST_CLASSES]
    figure, axes = drawing.panels(
        len(row_keys), len(column_keys), 2.9, 1.9, sharex=True, sharey=True
    )
    means = dynamics.groupby([rows, columns, "class", "iteration"])["value"].mean()
    for (row, column), panel in np.ndenumerate(axes):
        panel.set(
            title=column_keys[column] if row == 0 else "",
            ylabel=drawing.folded(row_keys[row], 22) if column == 0 else "",
        )
        for number, class_name in enumerate(classes):
            curve = means.get((row_keys[row], column_keys[column], class_name), pd.Series())
            curve = curve.astype(float).rolling(window, min_periods=1, center=True).mean()
            panel.plot(curve, label=drawing.short(class_name), **drawing.line_style(number))
    axes[0, 0].set_ylim(-0.03, 1.03)
    figure.supxlabel("iteration", fontsize=8)
    drawing.legend_of(figure, axes[0, 0])
    caption = "Per-class rates on a fixed probe set during the first iterations."
    caption += " Means over the seeds." * ("seed" in dynamics and dynamics["seed"].nunique() > 1)
    caption += f" Drawn as running means of {window} probes." * (window > 1)
    return Exhibit(name, title, caption, dynamics, figure)


def order_table(order: pd.DataFrame) -> Exhibit:
    caption = "learned_at is the first iteration at which F1 reaches 0.9 of any class's best."
    shown = order[order["rank"] <= drawing.MOST_CLASSES]
    return Exhibit("learning_order", "The order in which the classes were learned", caption, shown)


def long_dynamics(dynamics: pd.DataFrame) -> pd.DataFrame:
    """With the columns `rate` and `value` in place of one column for each rate."""
    rates = ["f1", "precision", "recall"]
    others = [column for column in dynamics if column not in rates]
    return dynamics.melt(others, rates, var_name="rate")


def confusion_exhibit(name: str, title: str, deltas: pd.DataFrame, rows: str) -> Exhibit:
    """Relative confusion matrices: a row for each value of `rows`, a column for each test set."""
    row_keys, sets = deltas[rows].unique(), deltas["test_set"].unique()
    classes = list(deltas["class"].unique()[: drawing.MOST_CLASSES])
    side = 0.5 + 0.2 * max(5, len(classes))
    figure, axes = drawing.panels(
        len(row_keys), len(sets), side, side + 0.15, sharex=True, sharey=True
    )
    for (row, column), panel in np.ndenumerate(axes):
        part = deltas[(deltas[rows] == row_keys[row]) & (deltas["test_set"] == sets[column])]
        seeds = part["seed"].nunique() if "seed" in part else 1  # a cell that is left out is 0
        cells = part.groupby(["class", "predicted"])["delta"].sum().unstack() / seeds
        values = cells.reindex(index=classes, columns=classes).fillna(0).to_numpy(float)
        values = values.round() + 0.0 if len(part) else values * np.nan  # adding 0 turns -0 into 0
        image = drawing.numbered_matrix(panel, values, "{:.0f}", cmap="RdBu_r", vmin=-100, vmax=100)
        names = [drawing.short(c, 14) for c in classes]
        panel.set_xticks(range(len(classes)), names, rotation=90)
        panel.set_yticks(range(len(classes)), names)
        panel.set(
            title=sets[column] if row == 0 else "",
            ylabel=drawing.folded(row_keys[row]) if column == 0 else "",
        )
    figure.supxlabel("predicted class", fontsize=8)
    figure.colorbar(image, ax=axes, label="Δ, % of the true class", shrink=0.8)
    caption = (
        "How the answers on each filtered test set differ from those on the original. B13 keeps "
        "bands 1 and 3. Near 0 on the diagonal, the kept bands are enough for the class."
    )
    return Exhibit(name, title, caption, deltas, figure)


def with_shapes(deltas: pd.DataFrame) -> pd.DataFrame:
    """The band-stop sets alone, with their filter's `shape` in a column of its own."""
    bands = deltas[deltas["test_set"].str.startswith("B")]
    shape = np.where(bands["test_set"].str.endswith("_circular"), "circular", "square")
    return bands.assign(shape=shape, test_set=bands["test_set"].str[:3])


def recall_table(rates: pd.DataFrame) -> Exhibit:
    classes = rates["class"].unique()[: drawing.MOST_CLASSES]
    table = rates.pivot(index="test_set", columns="class", values="recall")
    table = table.loc[rates["test_set"].unique(), classes].reset_index(allow_duplicates=True)
    return Exhibit(
        "filtered_recall", "Recall on the filtered test sets", "By test set and class.", table
    )
