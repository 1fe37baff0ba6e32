"""Figures, tables and the HTML page."""

from pathlib import Path

import pandas as pd
from kedro.pipeline import Pipeline

from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.paper.filtered_sets import FilteredSets
from freq_shortcuts.pipelines.wiring import node
from freq_shortcuts.report.audit_exhibits import audit_exhibits
from freq_shortcuts.report.page import Report
from freq_shortcuts.report.study_exhibits import filtering_exhibits, training_exhibits
from freq_shortcuts.report.terminal import print_verdicts
from freq_shortcuts.results import AuditResult


def take_training_curves(classifier: Classifier) -> dict[str, pd.DataFrame]:
    """So that the report needs no model."""
    return classifier.records


def compose_report(
    result: AuditResult,
    curves: dict[str, pd.DataFrame],
    sets: FilteredSets | None,
    rates: pd.DataFrame | None,
    deltas: pd.DataFrame | None,
    study: str,
    command: str,
) -> Report:
    exhibits = [*audit_exhibits(result), *training_exhibits(curves)]
    if not result.about.get("pictures", True):  # the command and the study name files too
        return Report(result, exhibits)
    if sets is not None and rates is not None and deltas is not None:
        exhibits += filtering_exhibits(sets, rates, deltas)
    return Report(result, exhibits, study, command)


def announce(result: AuditResult, page: Path) -> None:
    print_verdicts(result)
    print(f"Report: {page}")


def create_pipeline() -> Pipeline:
    parts = "audit_result training_curves filtered_sets filtered_rates relative_confusion"
    return Pipeline(
        [
            node(take_training_curves, "classifier", "training_curves"),
            node(compose_report, f"{parts} params:study command", "report"),
            node(announce, "audit_result report", ""),
        ]
    )
