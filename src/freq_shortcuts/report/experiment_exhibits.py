"""Figures of the images, the training and the filtered test sets."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.synthetic import CLASS_NAMES, class_bands
from freq_shortcuts.paper.filtered_sets import BANDS, CIRCULAR_SUFFIX
from freq_shortcuts.report import drawing
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.report.words import counted


def samples_exhibit(
    name: str,
    title: str,
    caption: str,
    rows: Mapping[str, Sequence[Tensor | None]],
    columns: Sequence[str] = (),
) -> Exhibit:
    """Return a grid of images. Its numbers are each image's mean and standard deviation.

    Args:
        rows: by each row's name, its images `[C, H, W]` with pixels in [0, 1], or None for a gap.
        columns: the titles of the columns.
    """
    column_count = max(map(len, rows.values()))
    figure, axes = drawing.panels(len(rows), column_count, width=0.95, height=0.95)
    white = torch.ones(1, 1, 1)
    numbers = []
    for row_axes, (row_name, images) in zip(axes, rows.items(), strict=True):
        for column, (panel, pixels) in enumerate(zip_longest(row_axes, images)):
            if pixels is not None:
                numbers.append((row_name, column, float(pixels.mean()), float(pixels.std())))
            shown = white if pixels is None else pixels
            drawing.picture(panel, (shown * 255).round().to(torch.uint8))
        row_axes[0].set_ylabel(drawing.folded(row_name, 13))
    for panel, column_name in zip(axes[0], columns, strict=False):
        panel.set_title(drawing.folded(column_name, 13), size=8)
    table = pd.DataFrame(numbers, columns=["class", "column", "pixel_mean", "pixel_std"])
    return Exhibit(name, title, caption, table, figure)


def band_table() -> Exhibit:
    """Return the table of the bands that each class of each synthetic dataset draws from."""
    table = pd.DataFrame({"class": CLASS_NAMES})
    for dataset_band in BANDS:
        table[f"Syn_B{dataset_band}"] = [
            ", ".join(f"B{band}" for band in bands) for bands in class_bands(dataset_band).values()
        ]
    caption = "The bands that each class draws from. C0 also holds the special pattern."
    return Exhibit("bands", "The synthetic datasets", caption, table)


def history_exhibit(history: pd.DataFrame) -> Exhibit:
    """Return the figure of the losses and the validation accuracy after each epoch."""
    figure, axes = drawing.panels(1, 2, width=3.6, height=2.3)
    loss_panel, accuracy_panel = axes[0]
    epochs = history["epoch"]
    styles = {"train": drawing.line_style(0), "validation": drawing.line_style(1)}
    for split, style in styles.items():
        loss_panel.plot(epochs, history[f"{split}_loss"], marker=".", label=split, **style)
    loss_panel.set(xlabel="epoch", ylabel="loss")
    loss_panel.legend()
    accuracy_panel.plot(epochs, history["validation_accuracy"], marker=".", **styles["validation"])
    accuracy_panel.set(xlabel="epoch", ylabel="validation accuracy", ylim=(0, 1.02))
    return Exhibit("training", "Training", "Loss and accuracy after each epoch.", history, figure)


def dynamics_exhibit(
    name: str, title: str, dynamics: pd.DataFrame, rows: str, columns: str, window: int = 1
) -> Exhibit:
    """Return a grid of panels, each with a curve of `value` over the iterations for each class.

    Args:
        dynamics: as from `long_dynamics`. Rows that differ only in their seed are averaged.
        rows: the column of `dynamics` whose values each get a row of panels.
        columns: the same for the columns of panels.
        window: how many successive probes are averaged in each point of a curve.
    """
    row_keys = dynamics[rows].unique()
    column_keys = dynamics[columns].unique()
    classes = dynamics["class"].unique()[: drawing.MOST_CLASSES]
    figure, axes = drawing.panels(
        len(row_keys), len(column_keys), width=2.9, height=1.9, sharex=True, sharey=True
    )
    means = dynamics.groupby([rows, columns, "class", "iteration"])["value"].mean()
    for (row, column), panel in np.ndenumerate(axes):
        panel.set(
            title=column_keys[column] if row == 0 else "",
            ylabel=drawing.folded(row_keys[row], 22) if column == 0 else "",
        )
        for number, class_name in enumerate(classes):
            curve = means.get((row_keys[row], column_keys[column], class_name), pd.Series())
            smoothed = curve.astype(float).rolling(window, min_periods=1, center=True).mean()
            panel.plot(smoothed, label=drawing.short(class_name), **drawing.line_style(number))
    axes[0, 0].set_ylim(-0.03, 1.03)
    figure.supxlabel("iteration", fontsize=8)
    drawing.legend_of(figure, axes[0, 0])

    caption = "Per-class rates on a fixed probe set during the first iterations."
    if "seed" in dynamics and dynamics["seed"].nunique() > 1:
        caption += " Means over the seeds."
    if window > 1:
        caption += f" The curves are running means of {window} probes."
    return Exhibit(name, title, caption, dynamics, figure)


def order_table(order: pd.DataFrame) -> Exhibit:
    """Return the table of the classes that were learned first. `order` is a `learning_order`."""
    caption = "learned_at is the first iteration at which F1 reaches 0.9 of any class's best."
    shown = order[order["rank"] <= drawing.MOST_CLASSES]
    return Exhibit("learning_order", "The order in which the classes were learned", caption, shown)


def long_dynamics(dynamics: pd.DataFrame) -> pd.DataFrame:
    """Return `dynamics` with the columns `rate` and `value` in place of a column for each rate."""
    rates = ["f1", "precision", "recall"]
    other_columns = [column for column in dynamics if column not in rates]
    return dynamics.melt(other_columns, rates, var_name="rate")


def confusion_exhibit(name: str, title: str, deltas: pd.DataFrame, rows: str) -> Exhibit:
    """Return a grid of relative confusion matrices, with a column for each test set.

    Args:
        deltas: as from `relative_confusion`.
        rows: the column of `deltas` whose values each get a row of matrices.
    """
    row_keys = deltas[rows].unique()
    test_sets = deltas["test_set"].unique()
    classes = list(deltas["class"].unique()[: drawing.MOST_CLASSES])
    tick_labels = [drawing.short(class_name, 14) for class_name in classes]
    side = 0.5 + 0.24 * max(5, len(classes))
    figure, axes = drawing.panels(
        len(row_keys), len(test_sets), width=side, height=side + 0.15, sharex=True, sharey=True
    )
    for (row, column), panel in np.ndenumerate(axes):
        in_panel = (deltas[rows] == row_keys[row]) & (deltas["test_set"] == test_sets[column])
        matrix = _delta_matrix(deltas[in_panel], classes)
        image = drawing.numbered_matrix(panel, matrix, "{:.0f}", cmap="RdBu_r", vmin=-100, vmax=100)
        panel.set_xticks(range(len(classes)), tick_labels, rotation=90)
        panel.set_yticks(range(len(classes)), tick_labels)
        panel.set(
            title=test_sets[column] if row == 0 else "",
            ylabel=drawing.folded(row_keys[row]) if column == 0 else "",
        )
    figure.supxlabel("predicted class", fontsize=8)
    figure.colorbar(image, ax=axes, label="Δ, % of the true class", shrink=0.8)
    caption = (
        "How the predictions on each filtered test set differ from those on the original. B13 "
        "keeps bands 1 and 3. Near 0 on the diagonal, the kept bands are enough for the class."
    )
    return Exhibit(name, title, caption, deltas, figure)


def _delta_matrix(deltas: pd.DataFrame, classes: list[str]) -> np.ndarray:
    """Return `[true class, predicted class]`: each `delta`, as a rounded mean over any seeds.

    With no rows in `deltas`, every cell is NaN.
    """
    if not len(deltas):
        return np.full((len(classes), len(classes)), np.nan)
    # A cell that a seed leaves out is 0, so the sum is divided by the number of all the seeds.
    seed_count = deltas["seed"].nunique() if "seed" in deltas else 1
    means = deltas.groupby(["class", "predicted"])["delta"].sum().unstack() / seed_count
    matrix = means.reindex(index=classes, columns=classes).fillna(0).to_numpy(float)
    return matrix.round() + 0.0  # adding 0 turns -0 into 0


def with_shapes(deltas: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the band-stop sets, with the filter's `shape` in a column of its own.

    So the test set `B13_circular` becomes `B13`, with the shape `circular`.
    """
    band_stops = deltas[deltas["test_set"].str.startswith("B")]
    names = band_stops["test_set"]
    shapes = np.where(names.str.endswith(CIRCULAR_SUFFIX), "circular", "square")
    return band_stops.assign(shape=shapes, test_set=names.str.removesuffix(CIRCULAR_SUFFIX))


def recall_table(rates: pd.DataFrame) -> Exhibit:
    """Return the recall in `rates`, with a row for each test set and a column for each class."""
    classes = rates["class"].unique()[: drawing.MOST_CLASSES]
    table = rates.pivot(index="test_set", columns="class", values="recall")
    table = table.loc[rates["test_set"].unique(), classes].reset_index(allow_duplicates=True)
    fewest = rates["n_images"].min()
    most = rates["n_images"].max()
    count = counted(most, "image") if fewest == most else f"{fewest:,} to {most:,} images"
    caption = f"By test set and class. Each recall is from {count}."
    return Exhibit("filtered_recall", "Recall on the filtered test sets", caption, table)
