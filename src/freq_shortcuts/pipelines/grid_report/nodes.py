"""Nodes that draw, compose and announce a grid's report."""

from pathlib import Path

from freq_shortcuts.experiments.comparison import Results
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.report.grid_exhibits import grid_exhibits
from freq_shortcuts.report.page import Report


def draw_grid(results: Results) -> list[Exhibit]:
    return grid_exhibits(results)


def compose_grid_report(exhibits: list[Exhibit], study: str, command: str | None) -> Report:
    return Report(None, exhibits, study, command or "")


def announce_grid(page: Path) -> None:
    print(f"Report of the grid: {page}")
