"""The figure that shows one class's evidence."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.report import drawing
from freq_shortcuts.report.exhibit import Exhibit

VIEWS = ("as it is", "made like the others", "the difference")


def class_exhibit(result: AuditResult, row: Mapping[Any, Any]) -> Exhibit:
    label = row["label"]
    findings, excess = result.findings[result.findings["label"] == label], result.spectra[label]
    figure, right = drawing.beside_examples(result.examples[label], VIEWS, 3.7, 1.9)
    where, used = right.subplots(1, 2, width_ratios=(1.25, 1))
    reach = max(float(excess.abs().flatten().quantile(0.999)), 3)
    image = drawing.spectrum(where, excess, cmap="RdBu_r", vmin=-reach, vmax=reach)
    right.colorbar(image, ax=where, shrink=0.7, label="dB above the others")
    where.set(
        title="where in the spectrum it differs", xlabel="cycles across", ylabel="cycles down"
    )
    draw_effects(used, findings, findings["edit"].str.replace("_", " "))
    used.set_title("what each edit does")
    right.legend(*used.get_legend_handles_labels(), loc="outside lower right", ncols=2)
    name = str(row["display_name"])
    return Exhibit(f"class_{label}", name, row["sentence"], findings, figure, label)


def draw_effects(axes: Axes, table: pd.DataFrame, names: Any) -> None:
    """A line for each row, with its `lost` and its `drawn_in`."""
    rows = np.arange(len(table))
    for offset, name, words, colour in (
        (-0.15, "lost", "its own images lost", drawing.RED),
        (0.15, "drawn_in", "other images drawn in", drawing.BLUE),
    ):
        axes.hlines(rows + offset, table[f"{name}_low"], table[f"{name}_high"], colour, lw=1)
        axes.plot(table[name], rows + offset, "o", color=colour, ms=3, label=words)
    axes.set_yticks(rows, [drawing.short(name, 32) for name in names])
    axes.axvline(0, color=drawing.GREY, lw=0.8)
    axes.set(xlim=(-0.3, 1.03), ylim=(len(rows) - 0.5, -0.5))
