"""The figure that shows one class's evidence."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.report.exhibit import Exhibit

VIEWS = ("original", "edited", "difference")  # of each example image
# What each edit changes, where its stored name doesn't say so.
_EDIT_NAMES = {
    "look": "colour and texture",
    "detail": "texture",
    "donor_detail": "donor's texture",
    "donor_surround": "donor's borders",
    "trace": "named cause",
}


def class_exhibit(result: AuditResult, row: Mapping[Any, Any]) -> Exhibit:
    """Return one class's figure: its examples, where its spectrum differs, and what each edit does.

    `row` is the class's row of `result.verdicts`.
    """
    label = row["label"]
    figure, right = drawing.beside_examples(result.examples[label], VIEWS, height=3.7, ratio=1.9)
    spectrum_panel, effect_panel = right.subplots(1, 2, width_ratios=(1.25, 1))

    image = spectra.difference_map(spectrum_panel, result.spectra[label])
    right.colorbar(image, ax=spectrum_panel, shrink=0.7, label="dB above the other classes")
    spectrum_panel.set_title("difference in the spectrum")

    findings = result.findings[result.findings["label"] == label]
    edits = [_EDIT_NAMES.get(edit, edit.replace("_", " ")) for edit in findings["edit"]]
    draw_effects(effect_panel, findings, edits)
    effect_panel.set_title("effect of each edit")
    right.legend(*effect_panel.get_legend_handles_labels(), loc="outside lower right", ncols=2)

    title = str(row["display_name"])
    return Exhibit(f"class_{label}", title, row["sentence"], findings, figure, label)


def draw_effects(axes: Axes, table: pd.DataFrame, names: Iterable[object]) -> None:
    """Draw each row's `lost` and `drawn_in` with their intervals, beside the row's name."""
    rows = np.arange(len(table))
    for offset, column, legend, colour in (
        (-0.15, "lost", "drop in TPR (recall)", drawing.RED),
        (0.15, "drawn_in", "rise in FPR", drawing.BLUE),
    ):
        axes.hlines(rows + offset, table[f"{column}_low"], table[f"{column}_high"], colour, lw=1)
        axes.plot(table[column], rows + offset, "o", color=colour, ms=3, label=legend)
    axes.set_yticks(rows, [drawing.short(name, 32) for name in names])
    axes.axvline(0, color=drawing.GREY, lw=0.8)
    axes.set(xlim=(-0.3, 1.03), ylim=(len(rows) - 0.5, -0.5))  # the first row is at the top
