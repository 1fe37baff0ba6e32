"""The figure that shows one class's evidence."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from freq_shortcuts.auditing.outcome import TESTED, Outcome
from freq_shortcuts.report import drawing
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.report.spectra import adcs_map
from freq_shortcuts.verdicts.observations import SEARCHED
from freq_shortcuts.verdicts.wording import percent

_VIEWS = ("whole", "cue kept", "cue removed", "cue, enlarged")
_CONTROL_MARKERS = {"random": "x", "ring": "o", "energy": "^", "low_pass": "s", "other_class": "D"}


def class_exhibit(result: Outcome, row: Mapping[Any, Any]) -> Exhibit:
    label = row["label"]
    rates = result.rates[result.rates["label"] == label]
    figure, right = drawing.beside_examples(result.examples[label], _VIEWS, 4.6, 1.25)
    (first, kept), (second, removed) = right.subplots(2, 2, width_ratios=(1, 1.25))
    if row["size"]:
        drawing.mask_map(first, result.tested_masks[label])
        first.set(title="tested mask", ylabel="u: cycles down")
    else:
        first.remove()
    if result.adcs is None or not row["size"]:
        draw_strengths(second, result.observations, label, SEARCHED)
    else:
        right.colorbar(
            adcs_map(second, result.adcs[label], len(result.adcs)), ax=second, shrink=0.8
        )
        second.set(title="ADCS", ylabel="u: cycles down", xlabel="v: cycles across")
    for axes, name, question in ((kept, "kept", "Enough?"), (removed, "removed", "Needed?")):
        _curves(axes, rates[rates["filter"] == name], row["tpr_clean"])
        axes.set(title=question, ylabel=f"TPR, cue {name}")
    removed.set_xlabel(
        "mask size, as a share of the frequencies"
        + "\n(a cue that is no mask stands at 100%)" * (not row["size"])
    )
    right.legend(*kept.get_legend_handles_labels(), loc="outside right center", fontsize=7)
    return Exhibit(
        f"class_{label}", str(row["display_name"]), row["sentence"], rates, figure, label
    )


def draw_strengths(axes: Axes, observations: pd.DataFrame, label: int, kind: str) -> None:
    rows = observations[observations["label"] == label]
    rows = rows[(rows["kind"] == kind) & (rows["edit"] == "clean")]
    sides = [rows["strength"][(rows["truth"] == label) == own] for own in (True, False)]
    axes.hist(sides, 12, color=[drawing.RED, drawing.GREY], label=["this class", "others"])
    axes.set(title="present in the images?", xlabel="strength of the cue", ylabel="images")
    axes.legend(fontsize=7)


def _curves(axes: Axes, rates: pd.DataFrame, clean: float) -> None:
    axes.axhline(clean, color=drawing.GREY, linewidth=0.8, label="unfiltered")
    curves = rates[rates["search"] != TESTED]
    for number, (search, part) in enumerate(curves.groupby("search", sort=False)):
        for control, curve in part.sort_values("top").groupby("control", sort=False):
            style = {"none": ".-", "ring": ".:"}.get(str(control), "d")
            name = search if control == "none" else f"{search}, {control}"
            colour = drawing.COLOURS[(0, 1, 2, 4)[number]]
            axes.plot(curve["top"], curve["tpr"], style, color=colour, lw=1, ms=4, label=name)
    for row in rates[rates["search"] == TESTED].to_dict("records"):
        row["top"] = row["top"] or 1.0  # a cue that is no mask may touch every frequency
        if row["control"] == "none":
            axes.vlines(row["top"], row["tpr_low"], row["tpr_high"], color=drawing.RED)
            axes.plot(
                row["top"], row["tpr"], "*", color=drawing.RED, ms=9, zorder=5, label="tested cue"
            )
        else:
            marker, name = _CONTROL_MARKERS.get(row["control"], "v"), f"tested, {row['control']}"
            axes.plot(
                row["top"], row["tpr"], marker, color="black", mfc="none", ms=4, mew=0.7, label=name
            )
    axes.set(xscale="log", ylim=(-0.05, 1.05))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: percent(share)))
    axes.xaxis.set_minor_formatter("")
