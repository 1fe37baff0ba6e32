"""The nodes of the pipeline `reporting`."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.paper.filtered_sets import FilteredSets
from freq_shortcuts.report.audit_exhibits import audit_exhibits
from freq_shortcuts.report.labelling_page import LABELLING_PAGE
from freq_shortcuts.report.page import Report
from freq_shortcuts.report.study_exhibits import filtering_exhibits, training_exhibits
from freq_shortcuts.report.terminal import print_verdicts


def compose_report(
    result: AuditResult,
    study: str,
    command: str,
    history: pd.DataFrame,
    dynamics: pd.DataFrame,
    sets: FilteredSets | None = None,
    rates: pd.DataFrame | None = None,
    deltas: pd.DataFrame | None = None,
) -> Report:
    """Return the report: the audit, and then the training and any filtered test sets.

    Args:
        result: the audit.
        study: the study's name.
        command: the command that reproduces the run.
        history: the training's loss by epoch.
        dynamics: each class's rates by iteration of the training.
        sets: the filtered test sets, if the pipeline has made them.
        rates: each class's rates on those.
        deltas: their relative confusion matrices.
    """
    exhibits = [*audit_exhibits(result), *training_exhibits(history, dynamics)]
    if not result.provenance.pictures:  # the command and the study name files too
        return Report(result, exhibits)
    if sets is not None and rates is not None and deltas is not None:
        exhibits += filtering_exhibits(sets, rates, deltas)
    return Report(result, exhibits, study, command)


def compose_mitigation_report(
    result: AuditResult, study: str, command: str, history: pd.DataFrame, dynamics: pd.DataFrame
) -> Report:
    """Return the report of an audit within a mitigation, which doesn't advise to run one."""
    return replace(compose_report(result, study, command, history, dynamics), in_mitigation=True)


def announce_in_mitigation(result: AuditResult, page: Path) -> None:
    """Print the verdicts of an audit within a mitigation, and where its report is."""
    print(f"The audit of {result.provenance.model}:")
    print_verdicts(result, in_mitigation=True)
    _print_pages(result, page)


def announce(result: AuditResult, page: Path) -> None:
    """Print the verdicts, and where the report is."""
    print_verdicts(result)
    _print_pages(result, page)


def _print_pages(result: AuditResult, page: Path) -> None:
    print(f"Report: {page}")
    labelling = page.with_name(LABELLING_PAGE)
    if not result.passes and labelling.is_file():
        print(f"The page for labelling: {labelling}")
