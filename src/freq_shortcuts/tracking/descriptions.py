"""The Markdown that the first page of an MLflow run shows for each kind of result."""

import re
from pathlib import Path

import pandas as pd
from PIL import Image, UnidentifiedImageError

from freq_shortcuts.auditing.inspection.inspection import Inspected, worst_first
from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.auditing.side_by_side import SideBySide
from freq_shortcuts.auditing.verdicts.wording import quoted
from freq_shortcuts.report.inspection_summary import inspection_summary
from freq_shortcuts.report.markdown import (
    MOST_ROWS,
    first_rows,
    inert,
    markdown_proof,
    markdown_summary,
)
from freq_shortcuts.tracking.runs import TrackedRun

_TABLE_ROW = re.compile(r"\| [^-]")  # in Markdown, but not the rule below the header
_FIGURES = ("overview", "dfms")  # of a report's figures, those that the first page shows
# MLflow shows a picture at its full size, and a wider one pushes the run's details off the screen.
_FIGURE_WIDTH = 560  # pixels, which fit in a window of 1280
_SMALL_FIGURES = "description"  # the folder among the run's artifacts
_OF_A_MITIGATION = (
    "The new model's metrics start with `after/`. Those with no prefix, such as `passes`, are the "
    "original model's."
)


def audit_description(result: AuditResult) -> str:
    """Return an audit's summary."""
    return _with_spaced_tables(markdown_summary(result))


def inspection_description(inspected: Inspected) -> str:
    """Return an inspection's headline, a table of its classes, and what to do."""
    summary = inspection_summary(inspected)
    rows = worst_first(inspected.verdicts)
    columns = {
        "Class": rows["class"].map(quoted),
        "Verdict": rows["verdict"],
        "Cause": rows["cause"],
    }
    steps = [f"{number}. {inert(step)}" for number, step in enumerate(summary.steps, 1)]
    blocks = [
        f"### {summary.title}",
        inert(summary.lead),
        _table(pd.DataFrame(columns)),
        *map(inert, summary.reasons),
        "\n".join(steps),
    ]
    return _with_spaced_tables("\n\n".join(blocks))


def comparison_description(compared: SideBySide, is_mitigation: bool) -> str:
    """Return the outcome of a comparison, and each class's verdict in each study."""
    urgent_first = [by_urgency(result.verdicts)["class"] for result in compared.studies.values()]
    classes = pd.concat(urgent_first).drop_duplicates()
    columns = {"Class": classes.map(quoted).tolist()}
    for study, result in compared.studies.items():
        verdicts = result.verdicts.set_index("class")["verdict"]
        columns[quoted(study)] = classes.map(verdicts).fillna("not audited").tolist()
    blocks = [markdown_proof(compared.proof)]
    if is_mitigation:
        blocks.append(_OF_A_MITIGATION)
    blocks.append(_table(pd.DataFrame(columns)))
    return _with_spaced_tables("\n\n".join(blocks))


def log_small_figures(run: TrackedRun, folder: Path, artifact_folder: str) -> list[str]:
    """Record narrow copies of a report's main figures, and return the Markdown that shows them.

    The report is in `folder`, and in the run's `artifact_folder`. Each copy links to its original.
    """
    blocks = []
    for name in _FIGURES:
        file = folder / "figures" / f"{name}.png"
        try:
            picture = Image.open(file)
        except (FileNotFoundError, UnidentifiedImageError):
            continue
        original = Path(artifact_folder, "figures", file.name).as_posix()
        small = Path(_SMALL_FIGURES, artifact_folder, file.name).as_posix()
        with picture:
            picture.thumbnail((_FIGURE_WIDTH, picture.height), Image.Resampling.LANCZOS)
            run.client.log_image(run.id, picture, artifact_file=small)
        blocks.append(f"[![{name}]({_address(run, small)})]({_address(run, original)})")
    return blocks


def _address(run: TrackedRun, artifact: str) -> str:
    """Return the address of one of the run's files, relative to MLflow's UI."""
    return f"get-artifact?path={artifact}&run_uuid={run.id}"


def _table(table: pd.DataFrame) -> str:
    """Return the first rows of a table of classes, whose cells are Markdown already."""
    if len(table) <= MOST_ROWS:
        return first_rows(table)
    return f"{first_rows(table)}\n\nThe report has all {len(table):,} classes."


def _with_spaced_tables(markdown: str) -> str:
    """Return the text with a wide space after each cell, since MLflow leaves none between them."""
    return "\n".join(
        line.replace(" | ", "&emsp; | ") if _TABLE_ROW.match(line) else line
        for line in markdown.splitlines()
    )
