"""The nodes of the pipeline `inspection`."""

from pathlib import Path

from freq_shortcuts.auditing.inspection.inspection import VERDICTS, Inspected, inspect_images
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.report.inspection_page import InspectionReport
from freq_shortcuts.report.inspection_summary import inspection_summary
from freq_shortcuts.report.terminal import print_summary, print_table


def inspect_splits(
    splits: dict[str, ImageSource] | None,
    images: ImageSets,
    pictures: bool,
    seed: int,
) -> Inspected:
    """`splits` are those of the user's `images`, if no others are given or planted."""
    found = inspect_images(splits or images.some("train", "test"), seed)
    return found if pictures else found.without_pictures()


def compose_inspection(found: Inspected, study: str, command: str) -> InspectionReport:
    """Return the report. Without pictures it omits the study and the command, which name files."""
    if not found.provenance.pictures:
        return InspectionReport(found)
    return InspectionReport(found, study, command)


def announce_inspection(found: Inspected, page: Path) -> None:
    rows = found.verdicts.sort_values("verdict", key=lambda v: v.map(VERDICTS.index), kind="stable")
    print_table(rows[["class", "verdict", "cause", "sentence"]])
    print_summary(inspection_summary(found))
    print(f"Report: {page}")
