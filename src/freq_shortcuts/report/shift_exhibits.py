"""The figures and tables about the deployment images."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.shifted.result import Shift, ShiftCause
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.report.confusion import confusion_figure
from freq_shortcuts.report.exhibit import Exhibit, map_numbers
from freq_shortcuts.report.words import counted
from freq_shortcuts.utils.statistics import Estimate

PREFIX = "shift_"  # of the exhibits' names, by which the page finds them
_MOST_ROWS = 50
_MOST_TICKS = 12


def shift_exhibits(shift: Shift, test_recall: pd.DataFrame) -> Iterator[Exhibit]:
    """Yield the exhibits, which show the classes that lose most if there are many."""
    lost = (shift.by_class["test_recall"] - shift.by_class["recall"]) * shift.by_class["share"]
    by_class = shift.by_class.iloc[np.argsort(-lost.fillna(0).to_numpy(), kind="stable")]
    yield _class_table(by_class.head(_MOST_ROWS), shift, test_recall)
    if len(shift.by_part):
        yield _parts_figure(shift)
    if len(shift.confusion):
        shown = by_class.head(drawing.MOST_CLASSES).sort_values("label")["class"].tolist()
        caption = "Each row shows how the model classifies one class's deployment images."
        caption += f" There are {shift.n_rated:,} in all."
        if not shift.is_measured:
            caption += " The shares are estimated."
        figure = confusion_figure(shift.confusion, shown)
        yield Exhibit(
            f"{PREFIX}confusion",
            "Confusion matrix of the deployment images",
            caption,
            shift.confusion,
            figure,
        )
    if shift.cause:
        yield _spectrum_figure(shift.cause)


def _class_table(by_class: pd.DataFrame, shift: Shift, test_recall: pd.DataFrame) -> Exhibit:
    def with_intervals(name: str) -> list[str]:
        ends = by_class.reindex(columns=[name, f"{name}_low", f"{name}_high"]).to_numpy(float)
        return [_as_text(*row) for row in ends]

    on_test_images = test_recall.set_index("label").loc[
        by_class["label"], ["recall", "low", "high"]
    ]
    columns = {
        "Class": by_class["class"],
        "Share of the images": with_intervals("share"),
        "Deployment recall": with_intervals("recall"),
        "Test recall": [_as_text(*row) for row in on_test_images.to_numpy(float)],
        "Most often mistaken for": by_class["taken_by"],
        "True labels": by_class["labelled"],
    }
    kind = "measured" if shift.is_measured else "estimated"
    caption = (
        f"The deployment recall is {kind} on {counted(shift.n_rated, 'image')}, "
        "and the brackets hold 95% intervals."
    )
    return Exhibit(
        f"{PREFIX}classes", "Recall on the deployment images", caption, pd.DataFrame(columns)
    )


def _as_text(value: float, low: float, high: float) -> str:
    if np.isnan(value):
        return "no images"
    return f"{value:.0%}" if np.isnan(low) else str(Estimate(value, low, high))


def _parts_figure(shift: Shift) -> Exhibit:
    parts = shift.by_part
    figure, axes = drawing.panels(1, 1, width=4.2, height=2.4)
    panel = axes[0, 0]
    places = np.arange(len(parts))
    colours = {"holds": drawing.GREEN, "unsettled": drawing.ORANGE, "fails": drawing.RED}
    for outcome, colour in colours.items():
        chosen = (parts["outcome"] == outcome).to_numpy()
        if chosen.any():
            rows = parts[chosen]
            panel.vlines(places[chosen], rows["low"], rows["high"], colour)
            panel.plot(places[chosen], rows["accuracy"], "o", color=colour, label=outcome)
    step = -(-len(parts) // _MOST_TICKS)
    names = [drawing.short(name, 14) for name in parts["part"][::step]]
    panel.set_xticks(places[::step], names, rotation=30, ha="right")
    panel.set(ylabel="accuracy", ylim=(0, 1.03), xlim=(-0.5, len(parts) - 0.5))
    figure.legend(loc="outside upper center", ncols=3)
    caption = (
        "Each has an estimate of its own, with a 95% interval. One with fewer than 20 images and "
        "without all its labels has none."
    )
    return Exhibit(f"{PREFIX}parts", f"Accuracy by {shift.part_column}", caption, parts, figure)


def _spectrum_figure(cause: ShiftCause) -> Exhibit:
    figure, axes = drawing.panels(1, 1, width=3.2, height=2.6)
    image = spectra.difference_map(axes[0, 0], cause.spectrum)
    figure.colorbar(image, ax=axes[0, 0], label="dB above the test images")
    caption = (
        "Coarse structure lies in the middle, and fine texture at the edges. Red is where the "
        "deployment images have more energy than test images of the same classes, and blue where "
        "they have less."
    )
    if cause.classes:
        caption += " Only the classes whose recall drops are compared."
    numbers = map_numbers({"decibels": cause.spectrum})
    return Exhibit(f"{PREFIX}spectrum", "How the spectrum differs", caption, numbers, figure)
