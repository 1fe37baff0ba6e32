"""Nodes that compare studies, and report on it."""

from pathlib import Path

from freq_shortcuts.auditing.comparison import Comparison
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.report.comparison_exhibits import accuracy_grid, comparison_report, verdict_grid
from freq_shortcuts.report.page import Report
from freq_shortcuts.report.terminal import print_table


def compare_studies(studies: dict[str, AuditResult]) -> Comparison:
    return Comparison.of(studies)


def compose_comparison(compared: Comparison, study: str, command: str | None) -> Report:
    return comparison_report(compared, study, command or "")


def announce_comparison(compared: Comparison, page: Path) -> None:
    print_table(verdict_grid(compared))
    print_table(accuracy_grid(compared))
    print("The clean images are the audited ones, with no filter: they still hold any shortcut.")
    for caveat in compared.caveats():
        print(caveat)
    print(f"Comparison: {page}")
