"""The nodes of the pipeline `inspection`."""

from pathlib import Path

from freq_shortcuts.auditing.inspection.inspection import (
    Inspected,
    inspect_images,
    worst_first,
)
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
    """Return the inspection of the `splits`, or else of the study's training and test `images`.

    `splits` are all those of the user's images. They are None if others are given or planted.
    """
    inspected = inspect_images(splits or images.some("train", "test"), seed)
    return inspected if pictures else inspected.without_pictures()


def compose_inspection(inspected: Inspected, study: str, command: str) -> InspectionReport:
    """Return the report. Without pictures it omits the study and the command, which name files."""
    if not inspected.provenance.pictures:
        return InspectionReport(inspected)
    return InspectionReport(inspected, study, command)


def announce_inspection(inspected: Inspected, page: Path) -> None:
    """Print the verdicts with the most urgent first, their summary, and where the report is."""
    rows = worst_first(inspected.verdicts)
    print_table(rows[["class", "verdict", "cause", "sentence"]])
    print_summary(inspection_summary(inspected))
    print(f"Report: {page}")
