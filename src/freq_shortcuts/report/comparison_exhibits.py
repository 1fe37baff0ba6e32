"""The report that sets studies side by side."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from torch import Tensor

from freq_shortcuts.auditing.side_by_side import SideBySide
from freq_shortcuts.auditing.verdicts.limits import VERDICTS
from freq_shortcuts.paper.scores import dominant_frequency_maps
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.report.page import PAGE, Report
from freq_shortcuts.report.summary import Summary

_TABLES = ("verdicts", "accuracy", "recall", "overlap")  # of a `SideBySide`
COMPARISON_FILES = [PAGE, *(f"{name}.csv" for name in _TABLES)]
_MOST_ROWS = 100  # of verdicts on the page
_NOT_IN_STUDY = "-"  # in place of a verdict
_STATUS_OF_OUTCOME = {"fixed": "go", "unproven": "unsure"}  # any other outcome is a stop
_ROW_FILL = 0.7  # the share of a class's row over which the studies' points are spread
WHICH_IMAGES = (
    "The clean images are the audited ones, with no filter: they still hold any shortcut. So judge "
    "a fix by the shifted ones, or by the accuracy expected where no look goes with a class."
)


@drawing.styled()
def comparison_report(compared: SideBySide, title: str = "", command: str = "") -> Report:
    """Return the report of a comparison. Its figures show the most urgent of the shared classes."""
    grid = verdict_grid(compared)
    in_every_study = (grid != _NOT_IN_STUDY).all(axis=1)
    classes = grid["class"][in_every_study].head(drawing.MOST_CLASSES // 2).tolist()
    exhibits = [
        _verdict_table(grid),
        _accuracy_table(compared),
        _overview(compared, classes),
        *_map_exhibits(compared, classes),
        *_overlap_exhibits(compared, classes),
    ]
    models = [f"{study}: {result.provenance.model}" for study, result in compared.studies.items()]
    return Report(
        result=None,
        exhibits=exhibits,
        title=title,
        command=command,
        lead=f"Studies and their models: {'; '.join(models)}.",
        notices=tuple(compared.caveats()),
        tables={name: getattr(compared, name) for name in _TABLES},
        summary=comparison_summary(compared),
    )


def comparison_summary(compared: SideBySide) -> Summary:
    """Return the first screen of a comparison, which says whether the fix is proven."""
    proof = compared.proof
    return Summary(
        status=_STATUS_OF_OUTCOME.get(proof.outcome, "stop"),
        title=proof.outcome.capitalize(),
        lead=proof.reasons,
        reasons=[],
        steps=[proof.next_step],
    )


def verdict_grid(compared: SideBySide) -> pd.DataFrame:
    """Return the verdicts with a row for each class, most urgent first, and a column a study."""
    verdicts = compared.verdicts
    severity_note = verdicts["severity"].map(" (severity {:.2f})".format)
    cells = verdicts["verdict"] + severity_note.where(verdicts["verdict"] == "shortcut", "")
    grid = verdicts.assign(cell=cells).pivot(index="class", columns="study", values="cell")
    grid = grid.loc[_classes_by_urgency(verdicts), list(compared.studies)].fillna(_NOT_IN_STUDY)
    return grid.rename(columns={"class": "class (study)"}).reset_index()  # a study may be `class`


def _classes_by_urgency(verdicts: pd.DataFrame) -> pd.Index:
    """Return the classes in the order of their worst verdict in any study, and then by severity."""
    rank_of_verdict = {verdict: rank for rank, verdict in enumerate(VERDICTS)}
    ranks = verdicts["verdict"].map(rank_of_verdict).fillna(len(rank_of_verdict))
    sort_keys = ranks - verdicts["severity"]
    worst_by_class = sort_keys.groupby(verdicts["class"], sort=False).min()
    return worst_by_class.sort_values(kind="stable").index


def accuracy_grid(compared: SideBySide) -> pd.DataFrame:
    """Return, as text, each study's accuracy on each set of images, and its expected accuracy."""
    rows = []
    for row in compared.accuracy.to_dict("records"):
        accuracy = _with_interval(row["accuracy"], row["low"], row["high"])
        change = ""
        if pd.notna(row["change"]):
            change = _with_interval(row["change"], row["change_low"], row["change_high"], "+.2f")
        rows.append(
            {"images": row["images"], "study": row["study"], "accuracy": accuracy, "change": change}
        )
    for study, result in compared.studies.items():
        if expected := result.expected_accuracy:
            accuracy = _with_interval(expected.value, expected.low, expected.high)
            rows.append({"images": "expected", "study": study, "accuracy": accuracy})
    return pd.DataFrame(rows).fillna("")


def _with_interval(value: float, low: float, high: float, spec: str = ".2f") -> str:
    """Return text such as `0.80 (0.75 to 0.85)`, with each number in the format `spec`."""
    return f"{value:{spec}} ({low:{spec}} to {high:{spec}})"


def _verdict_table(grid: pd.DataFrame) -> Exhibit:
    """Return the first rows of `verdict_grid` as a table for the page."""
    caption = "Each study fitted its own edits, so a shortcut that has only moved still shows."
    if len(grid) > _MOST_ROWS:
        caption += f" These are the first {_MOST_ROWS} classes; verdicts.csv has them all."
    return Exhibit("verdicts", "Verdicts", caption, grid.head(_MOST_ROWS))


def _accuracy_table(compared: SideBySide) -> Exhibit:
    """Return `accuracy_grid` as a table for the page."""
    caption = (
        "The mean over classes, and its change from the first study, with 95% intervals. "
        + WHICH_IMAGES
    )
    return Exhibit("accuracy", "Accuracy", caption, accuracy_grid(compared))


def _overview(compared: SideBySide, classes: list[str]) -> Exhibit:
    """Return the figure with a panel for each measure, a row for each class and a point a study."""
    measures = _overview_measures(compared)
    studies = list(compared.studies)
    height = len(classes) * (0.2 + 0.12 * len(studies)) + 0.6
    figure, axes = drawing.panels(1, len(measures), width=3, height=height, sharey=True)
    for panel, (measure, table) in zip(axes[0], measures.items(), strict=True):
        _draw_studies(panel, table, studies, classes)
        lowest = min(0, table["low"].fillna(0).min())
        panel.set(xlabel=measure, xlim=(lowest - 0.03, 1.03))
        panel.grid(axis="x", color="#e6e6e6")
    first_panel = axes[0, 0]
    first_panel.set_yticks(range(len(classes)), [drawing.short(name) for name in classes])
    first_panel.invert_yaxis()
    drawing.legend_of(figure, first_panel, "outside upper center", columns=min(len(studies), 4))

    columns = ["study", "class", "value", "low", "high"]
    numbers = pd.concat(
        table[columns].assign(measure=" ".join(measure.split()))
        for measure, table in measures.items()
    )
    caption = "The most urgent classes, with 95% intervals."
    return Exhibit("overview", "Class by class", caption, numbers, figure)


def _overview_measures(compared: SideBySide) -> dict[str, pd.DataFrame]:
    """Return, by its name, each measure's table of `study`, `class`, `value`, `low` and `high`."""
    # This turns lost_low and lost_high into low and high.
    effects = compared.verdicts.rename(columns=lambda name: name.removeprefix("lost_"))
    measures = {"recall lost when made like the others": effects.assign(value=effects["lost"])}
    for images, recall in compared.recall.groupby("images", sort=False):
        measures[f"recall on the {images} images"] = recall.assign(value=recall["recall"])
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
        yield spectra.masks_exhibit("dfms", "Dominant frequency maps", caption, dfms, classes)
    if heat_maps:
        yield spectra.heat_maps_exhibit(heat_maps, classes)


def _overlap_exhibits(compared: SideBySide, classes: list[str]) -> Iterator[Exhibit]:
    """Yield the table of how far the classes' DFMs overlap between studies, if it has rows."""
    overlap = compared.overlap[compared.overlap["class"].isin(classes)]
    if not len(overlap):
        return
    numbers = overlap.pivot(index=["first", "second", "class"], columns="mask", values="overlap")
    caption = (
        "The share of the smaller mask that lies in the other. Random masks would share about "
        "the larger one's share of all frequencies."
    )
    yield Exhibit("overlap", "Overlap of DFMs", caption, numbers.round(2).reset_index())
