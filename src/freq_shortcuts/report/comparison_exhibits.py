"""The report that sets studies side by side."""

import numpy as np
import pandas as pd
from torch import Tensor

from freq_shortcuts.auditing.side_by_side import SideBySide
from freq_shortcuts.auditing.verdicts.limits import VERDICTS
from freq_shortcuts.paper.scores import dominant_frequency_maps
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.report.page import PAGE, Report
from freq_shortcuts.report.summary import Summary

_TABLES = ("verdicts", "accuracy", "recall", "overlap")
COMPARISON_FILES = [PAGE, *(f"{name}.csv" for name in _TABLES)]
_MOST_ROWS = 100
WHICH_IMAGES = (
    "The clean images are the audited ones, with no filter: they still hold any shortcut. So judge "
    "a fix by the shifted ones, or by the accuracy expected where no look goes with a class."
)


def verdict_grid(compared: SideBySide) -> pd.DataFrame:
    """A row for each class, the most urgent first, and a column for each study."""
    table = compared.verdicts
    severity = table["severity"].map(" (severity {:.2f})".format)
    cells = table["verdict"] + severity.where(table["verdict"] == "shortcut", "")
    places = {name: place for place, name in enumerate(VERDICTS)}
    urgency = table["verdict"].map(places).fillna(len(places)) - table["severity"]
    order = urgency.groupby(table["class"], sort=False).min().sort_values(kind="stable").index
    grid = table.assign(cell=cells).pivot(index="class", columns="study", values="cell")
    grid = grid.loc[order, list(compared.studies)].fillna("-")
    return grid.rename(columns={"class": "class (study)"}).reset_index()


def accuracy_grid(compared: SideBySide) -> pd.DataFrame:
    measured = [
        {"images": row["images"], "study": row["study"], "accuracy": _interval(row, "accuracy")}
        | {"change": _interval(row, "change", "change_", "+") if pd.notna(row["change"]) else ""}
        for row in compared.accuracy.to_dict("records")
    ]
    expected = [
        {"images": "expected", "study": name, "accuracy": _interval(vars(estimate), "value")}
        for name, found in compared.studies.items()
        if (estimate := found.expected_accuracy)
    ]
    return pd.DataFrame(measured + expected).fillna("")


def _interval(row: dict, column: str, prefix: str = "", sign: str = "") -> str:
    value, low, high = (f"{row[c]:{sign}.2f}" for c in (column, f"{prefix}low", f"{prefix}high"))
    return f"{value} ({low} to {high})"


@drawing.styled()
def comparison_report(compared: SideBySide, title: str = "", command: str = "") -> Report:
    grid = verdict_grid(compared)
    everywhere = (grid != "-").all(axis=1)
    shown = grid["class"][everywhere].head(drawing.MOST_CLASSES // 2).tolist()
    caption = "Each study fitted its own edits, so a shortcut that has only moved still shows."
    if len(grid) > _MOST_ROWS:
        caption += f" These are the first {_MOST_ROWS} classes; verdicts.csv has them all."
    exhibits = [
        Exhibit("verdicts", "Verdicts", caption, grid.head(_MOST_ROWS)),
        Exhibit(
            "accuracy",
            "Accuracy",
            "The mean over classes, and its change from the first study, with 95% intervals. "
            + WHICH_IMAGES,
            accuracy_grid(compared),
        ),
        _bars(compared, shown),
        *_maps(compared, shown),
    ]
    if len(overlap := compared.overlap[compared.overlap["class"].isin(shown)]):
        numbers = overlap.pivot(
            index=["first", "second", "class"], columns="mask", values="overlap"
        )
        caption = (
            "The share of the smaller mask that lies in the other. Random masks would share about "
            "the larger one's share of all frequencies."
        )
        exhibits.append(
            Exhibit("overlap", "Overlap of DFMs", caption, numbers.round(2).reset_index())
        )
    models = (f"{name}: {found.provenance.model}" for name, found in compared.studies.items())
    tables = {n: getattr(compared, n) for n in _TABLES}
    lead = f"Studies and their models: {'; '.join(models)}."
    notices, summary = tuple(compared.caveats()), comparison_summary(compared)
    return Report(None, exhibits, title, command, lead, notices, tables, summary)


def comparison_summary(compared: SideBySide) -> Summary:
    proof, statuses = compared.proof, {"fixed": "go", "unproven": "unsure"}
    status, title = statuses.get(proof.outcome, "stop"), proof.outcome.capitalize()
    return Summary(status, title, proof.reasons, [], [proof.next_step])


def _bars(compared: SideBySide, shown: list[str]) -> Exhibit:
    effects = compared.verdicts.rename(columns=lambda name: name.removeprefix("lost_"))
    parts = {"recall lost when made like the others": effects.assign(value=effects["lost"])}
    for images, part in compared.recall.groupby("images", sort=False):
        parts[f"recall on the {images} images"] = part.assign(value=part["recall"])
    count = len(compared.studies)
    figure, (axes,) = drawing.panels(
        1, len(parts), 3, len(shown) * (0.2 + 0.12 * count) + 0.6, sharey=True
    )
    for panel, (title, part) in zip(axes, parts.items(), strict=True):
        for number, study in enumerate(compared.studies):
            rows = part[part["study"] == study].set_index("class").reindex(shown)
            heights = np.arange(len(shown)) + 0.7 * (number + 0.5) / count - 0.35
            colour = drawing.line_style(number)["color"]
            panel.hlines(heights, rows["low"], rows["high"], color=colour, linewidth=1)
            panel.plot(
                rows["value"], heights, "o", color=colour, ms=4, label=drawing.short(study, 40)
            )
        panel.set(xlabel=title, xlim=(min(0, part["low"].fillna(0).min()) - 0.03, 1.03))
        panel.grid(axis="x", color="#e6e6e6")
    axes[0].set_yticks(range(len(shown)), [drawing.short(name) for name in shown])
    axes[0].invert_yaxis()
    drawing.legend_of(figure, axes[0], "outside upper center", min(count, 4))
    columns = ["study", "class", "value", "low", "high"]
    numbers = pd.concat(
        part[columns].assign(measure=" ".join(t.split())) for t, part in parts.items()
    )
    caption = "The most urgent classes, with 95% intervals."
    return Exhibit("overview", "Class by class", caption, numbers, figure)


def _maps(compared: SideBySide, shown: list[str]) -> list[Exhibit]:
    masks: dict[str, Tensor] = {}
    heat: dict[str, Tensor] = {}
    for name, found in compared.studies.items():
        names = list(found.verdicts["class"].astype(str))
        labels = [names.index(c) for c in shown]
        if found.scores:
            masks[name] = dominant_frequency_maps(found.scores)[labels]
        if found.heat_maps is not None and (
            not heat or found.marks.shape[1:] == next(iter(heat.values())).shape[1:]
        ):
            heat[name] = found.heat_maps[labels]
    caption = "The 5% of the frequencies that matter most to each class, in each model."
    title = "Dominant frequency maps"
    exhibits = [spectra.masks_exhibit("dfms", title, caption, masks, shown)] if masks else []
    return exhibits + ([spectra.heat_maps_exhibit(heat, shown)] if heat else [])
