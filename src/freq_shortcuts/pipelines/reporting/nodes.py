"""Nodes that draw, compose and announce the report."""

from pathlib import Path

import pandas as pd

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.experiments.filtered_sets import FilteredSets
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.report import study_exhibits
from freq_shortcuts.report.audit_exhibits import audit_exhibits
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.report.page import Report
from freq_shortcuts.report.terminal import print_verdicts


def draw_audit(result: AuditResult) -> list[Exhibit]:
    return audit_exhibits(result)


def draw_training(classifier: Classifier) -> list[Exhibit]:
    return study_exhibits.training_exhibits(classifier.records)


def draw_filtering(sets: FilteredSets, rates: pd.DataFrame, deltas: pd.DataFrame) -> list[Exhibit]:
    return study_exhibits.filtering_exhibits(sets, rates, deltas)


def compose_report(
    result: AuditResult,
    audit: list[Exhibit],
    training: list[Exhibit],
    filtering: list[Exhibit] | None,
    study: str,
    command: str | None,
) -> Report:
    return Report(result, [*audit, *training, *(filtering or [])], study, command or "")


def announce(result: AuditResult, page: Path) -> None:
    print_verdicts(result)
    print(f"Report: {page}")
