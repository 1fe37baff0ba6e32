"""The report that compares a grid's cells, which the hooks run first."""

from pathlib import Path

from kedro.pipeline import Pipeline

from freq_shortcuts.experiments.comparison import Results
from freq_shortcuts.pipelines.wiring import node
from freq_shortcuts.report.grid_exhibits import grid_exhibits
from freq_shortcuts.report.page import Report


def compose_grid_report(results: Results, study: str, command: str) -> Report:
    return Report(None, grid_exhibits(results), study, command)


def announce_grid(page: Path | None) -> None:
    if page:
        print(f"Report of the grid: {page}")


def create_pipeline() -> Pipeline:
    compose = node(compose_grid_report, "cell_results params:study command", "grid_report")
    return Pipeline([compose, node(announce_grid, "grid_report", "")])
