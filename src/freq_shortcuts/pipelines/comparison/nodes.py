"""The nodes of the pipeline `comparison`."""

from pathlib import Path

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.report.comparison_summary import (
    accuracy_table,
    comparison_summary,
    deployment_table,
    verdict_grid,
)
from freq_shortcuts.report.terminal import print_summary, print_table
from freq_shortcuts.results import Comparison


def compare_studies(studies: dict[str, AuditResult]) -> Comparison:
    """Return the `studies` side by side. The first is the baseline."""
    return Comparison.of(studies)


def announce_comparison(compared: Comparison, page: Path) -> None:
    """Print the tables, and whether the last model has fixed the first one's shortcuts."""
    print_table(verdict_grid(compared))
    print_table(accuracy_table(compared), "Balanced accuracy, with 95% intervals.")
    if len(deployment := deployment_table(compared)):
        print_table(deployment, "On the deployment images, with 95% intervals.")
    print_summary(comparison_summary(compared))
    print(*compared.caveats(), f"Comparison: {page}", sep="\n")
