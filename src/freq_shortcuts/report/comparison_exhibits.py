"""The report that sets studies side by side."""

import textwrap
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from torch import Tensor

from freq_shortcuts.auditing.side_by_side import SideBySide
from freq_shortcuts.paper.scores import dominant_frequency_maps
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.report.comparison_summary import (
    NOT_IN_STUDY,
    accuracy_grid,
    accuracy_table,
    comparison_screen,
    deployment_table,
    verdict_grid,
)
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.report.page import PAGE, Report
from freq_shortcuts.report.paper_table import SEVERAL_LEGEND, table_of_several
from freq_shortcuts.report.words import IMAGE_SETS

_TABLES = ("verdicts", "accuracy", "recall", "overlap", "dfm_rates")  # of a `SideBySide`
COMPARISON_FILES = [PAGE, *(f"{name}.csv" for name in _TABLES)]
_MOST_ROWS = 100  # of verdicts on the page
_ROW_FILL = 0.7  # the share of a class's row over which the studies' points are spread
_LABEL_WIDTH = 32  # characters in a line of an axis's label


@drawing.styled()
def comparison_report(compared: SideBySide, title: str = "", command: str = "") -> Report:
    """Return the report of a comparison. Its figures show the most urgent of the shared classes."""
    grid = verdict_grid(compared)
    in_every_study = (grid != NOT_IN_STUDY).all(axis=1)
    classes = grid["class"][in_every_study].head(drawing.MOST_CLASSES // 2).tolist()
    exhibits = [
        _verdict_table(grid),
        *_deployment_exhibits(compared),
        _accuracy_table(compared),
        _overview(compared, classes),
        *_paper_tables(compared, classes),
        *_map_exhibits(compared, classes),
        *_overlap_exhibits(compared, classes),
    ]
    return Report(
        result=None,
        exhibits=exhibits,
        title=title,
        command=command,
        tables={name: getattr(compared, name) for name in _TABLES},
        first_screen=comparison_screen(compared),
    )


def _verdict_table(grid: pd.DataFrame) -> Exhibit:
    """Return the first rows of `verdict_grid` as a table for the page."""
    caption = (
        "Each model was audited from scratch, so a new shortcut would show too. A shortcut's cause "
        "is in brackets."
    )
    if len(grid) > _MOST_ROWS:
        caption += f" These are the first {_MOST_ROWS} classes; verdicts.csv has them all."
    return Exhibit("verdicts", "Verdicts", caption, grid.head(_MOST_ROWS))


def _deployment_exhibits(compared: SideBySide) -> Iterator[Exhibit]:
    """Yield the table of the accuracies on deployment images, if any study has such images."""
    table = deployment_table(compared)
    if table.empty:
        return
    caption = (
        "The accuracy is an estimate unless every image has a true label. The gain is that of the "
        "last model over the first, on the images that both were rated on, by true labels alone. "
        "It is measured only if the first model failed, and there are enough true labels. The "
        "brackets hold 95% intervals."
    )
    yield Exhibit("deployment", "On the deployment images", caption, table)


def _accuracy_table(compared: SideBySide) -> Exhibit:
    """Return `accuracy_grid` as a table for the page."""
    caption = (
        "Balanced accuracy is the mean recall over the classes. Each change is from the row marked "
        "baseline, and the brackets hold 95% intervals. The test images still contain any "
        "shortcut, so judge a fix by the other rows. The estimate without any shortcut is capped "
        "at the accuracy on any deployment images."
    )
    numbers = accuracy_grid(compared)
    return Exhibit(
        "accuracy", "Balanced accuracy", caption, numbers, readable=accuracy_table(compared)
    )


def _paper_tables(compared: SideBySide, classes: list[str]) -> Iterator[Exhibit]:
    """Yield the paper's table for the studies that have its measures, if any do."""
    if len(compared.dfm_rates):
        table = table_of_several(compared.dfm_rates, classes)
        yield Exhibit("dfm_rates", "The paper's table", SEVERAL_LEGEND, table)


def _overview(compared: SideBySide, classes: list[str]) -> Exhibit:
    """Return the figure with a panel for each measure, a row for each class and a point a study."""
    measures = _overview_measures(compared)
    studies = list(compared.studies)
    height = len(classes) * (0.2 + 0.12 * len(studies)) + 0.6
    figure, axes = drawing.panels(1, len(measures), width=3, height=height, sharey=True)
    for panel, (measure, table) in zip(axes[0], measures.items(), strict=True):
        _draw_studies(panel, table, studies, classes)
        lowest = min(0, table["low"].fillna(0).min())
        panel.set(xlabel=textwrap.fill(measure, _LABEL_WIDTH), xlim=(lowest - 0.03, 1.03))
        panel.grid(axis="x", color="#e6e6e6")
    first_panel = axes[0, 0]
    first_panel.set_yticks(range(len(classes)), [drawing.short(name) for name in classes])
    first_panel.invert_yaxis()
    drawing.legend_of(figure, first_panel, "outside upper left", columns=min(len(studies), 4))

    columns = ["study", "class", "value", "low", "high"]
    numbers = pd.concat(
        table[columns].assign(measure=measure) for measure, table in measures.items()
    )
    caption = (
        "The most urgent classes, with 95% intervals. The first panel shows how far a class's "
        "recall drops when its images are edited to match the others. Near 0 is good."
    )
    return Exhibit("overview", "Class by class", caption, numbers, figure)


def _overview_measures(compared: SideBySide) -> dict[str, pd.DataFrame]:
    """Return, by its name, each measure's table of `study`, `class`, `value`, `low` and `high`."""
    # This turns lost_low and lost_high into low and high.
    effects = compared.verdicts.rename(columns=lambda name: name.removeprefix("lost_"))
    measures = {"drop in recall under the strongest edit": effects.assign(value=effects["lost"])}
    for images, recall in compared.recall.groupby("images", sort=False):
        measures[f"recall on the {IMAGE_SETS[str(images)]}"] = recall.assign(value=recall["recall"])
    return measures


def _draw_studies(axes: Axes, table: pd.DataFrame, studies: list[str], classes: list[str]) -> None:
    """Draw each study's `value` from `low` to `high` in a colour of its own, in a row a class."""
    for number, study in enumerate(studies):
        rows = table[table["study"] == study].set_index("class").reindex(classes)
        offset = _ROW_FILL * (number + 0.5) / len(studies)
        heights = np.arange(len(classes)) + offset - _ROW_FILL / 2
        colour = drawing.line_style(number)["color"]
        axes.hlines(heights, rows["low"], rows["high"], color=colour, linewidth=1)
        axes.plot(rows["value"], heights, "o", color=colour, ms=4, label=drawing.short(study, 40))


def _map_exhibits(compared: SideBySide, classes: list[str]) -> Iterator[Exhibit]:
    """Yield figures of the classes' DFMs and heat maps, with a row for each study that has them.

    Heat maps share one table of frequencies, so those of another size than the first are left out.
    """
    dfms: dict[str, Tensor] = {}
    heat_maps: dict[str, Tensor] = {}
    for study, result in compared.studies.items():
        own_classes = list(result.verdicts["class"].astype(str))
        labels = [own_classes.index(name) for name in classes]
        if result.scores:
            dfms[study] = dominant_frequency_maps(result.scores)[labels]
        image_size = result.marks.shape[1:]
        has_same_size = all(maps.shape[1:] == image_size for maps in heat_maps.values())
        if result.heat_maps is not None and has_same_size:
            heat_maps[study] = result.heat_maps[labels]
    if dfms:
        caption = "The 5% of the frequencies that matter most to each class, in each model."
        exhibit = spectra.masks_exhibit("dfms", "Dominant frequency maps", caption, dfms, classes)
        scores = {study: result.scores for study, result in compared.studies.items()}
        spectra.mark_approximate(exhibit.figure, scores)
        yield exhibit
    if heat_maps:
        yield spectra.heat_maps_exhibit(heat_maps, classes)


def _overlap_exhibits(compared: SideBySide, classes: list[str]) -> Iterator[Exhibit]:
    """Yield the table of how far the classes' DFMs overlap between studies, if it has rows."""
    overlap = compared.overlap[compared.overlap["class"].isin(classes)]
    if not len(overlap):
        return
    numbers = overlap.pivot(index=["first", "second", "class"], columns="mask", values="overlap")
    numbers = numbers[overlap["mask"].unique()]  # the smallest first
    caption = (
        "The share of the smaller mask that lies in the other. Random masks would share about "
        "the larger one's share of all frequencies."
    )
    if compared.dfm_rates["approximate"].any():
        caption += " Approximate scores add noise to the masks, which may lower their overlap."
    yield Exhibit("overlap", "Overlap of DFMs", caption, numbers.round(2).reset_index())
