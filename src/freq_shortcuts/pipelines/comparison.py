"""Finished studies side by side."""

from pathlib import Path

from kedro.pipeline import Pipeline

from freq_shortcuts.pipelines.wiring import node
from freq_shortcuts.report.comparison_exhibits import (
    WHICH_IMAGES,
    accuracy_grid,
    comparison_report,
    verdict_grid,
)
from freq_shortcuts.report.terminal import print_table
from freq_shortcuts.results import Comparison


def announce_comparison(compared: Comparison, page: Path) -> None:
    print_table(verdict_grid(compared))
    print_table(accuracy_grid(compared))
    print(WHICH_IMAGES)
    print(*compared.caveats(), f"Comparison: {page}", sep="\n")


def create_pipeline() -> Pipeline:
    parts = "comparison params:study command"
    return Pipeline(
        [
            node(Comparison.of, "compared_studies", "comparison", "compare_studies"),
            node(comparison_report, parts, "comparison_report", "compose_comparison"),
            node(announce_comparison, "comparison comparison_report", ""),
        ]
    )
