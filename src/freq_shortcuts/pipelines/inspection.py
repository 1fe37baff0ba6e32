"""Inspecting images, with no model."""

from pathlib import Path

from kedro.pipeline import Pipeline

from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.inspecting.inspection import VERDICTS, Inspected, inspect_images
from freq_shortcuts.pipelines.wiring import node
from freq_shortcuts.report.inspection_page import InspectionReport
from freq_shortcuts.report.summary import inspection_summary
from freq_shortcuts.report.terminal import print_summary, print_table


def inspect_splits(
    splits: dict[str, ImageSource] | None,
    train_images: ImageSource | None,
    images: ImageSource | None,
    pictures: bool,
    seed: int,
) -> Inspected:
    """`splits` are those of the user's `images`, if no others are given or planted."""
    both = {"train": train_images, "test": images}
    found = inspect_images(splits or {name: s for name, s in both.items() if s is not None}, seed)
    return found if pictures else found.without_pictures()


def compose_inspection(found: Inspected, study: str, command: str) -> InspectionReport:
    shown = found.about.get("pictures", True)
    return InspectionReport(found, study * shown, command * shown)


def announce_inspection(found: Inspected, page: Path) -> None:
    rows = found.verdicts.sort_values("verdict", key=lambda v: v.map(VERDICTS.index), kind="stable")
    print_table(rows.drop(columns=["label", "split"]))
    print_summary(inspection_summary(found))
    print(f"Report: {page}")


def create_pipeline() -> Pipeline:
    inputs = "image_splits train_images images params:audit.pictures params:seed"
    return Pipeline(
        [
            node(inspect_splits, inputs, "inspection"),
            node(compose_inspection, "inspection params:study command", "inspection_report"),
            node(announce_inspection, "inspection inspection_report", ""),
        ]
    )
