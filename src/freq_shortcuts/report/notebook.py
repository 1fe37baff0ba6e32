"""Results as fragments of HTML, for a notebook. They load nothing, and style only themselves."""

from typing import Any

import pandas as pd

from freq_shortcuts.auditing.each_label import EachLabel
from freq_shortcuts.auditing.gate import status_of
from freq_shortcuts.auditing.inspection.inspection import Inspected, worst_first
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.side_by_side import SideBySide
from freq_shortcuts.auditing.verdicts.wording import quoted_names
from freq_shortcuts.report import pictures
from freq_shortcuts.report.comparison_summary import (
    accuracy_table,
    comparison_summary,
    deployment_table,
    verdict_grid,
)
from freq_shortcuts.report.inspection_summary import inspection_summary
from freq_shortcuts.report.rendering import rendered
from freq_shortcuts.report.summary import TITLES, Summary, audit_summary
from freq_shortcuts.report.verdict_table import LEGEND, verdict_table

_MOST_ROWS = 20  # of one table


def audit_html(result: AuditResult) -> str:
    """Return an audit's first screen and its verdicts."""
    summary = audit_summary(result)
    tables = {"Verdicts": verdict_table(result.verdicts), "Since the baseline": summary.changes}
    notes = [LEGEND, *result.provenance.warnings]
    return _fragment(summary, tables, notes, pictures.leading_picture(result))


def labels_html(audits: EachLabel[Any]) -> str:
    """Return the headline of a multi-label model's audits, and each label's verdict."""
    status = status_of(audits.gate)
    not_passing = [
        label
        for label in audits.places
        if label in audits.failures or not audits.results[label].passes
    ]
    lead = "Each label was audited by itself, as present against absent."
    if not_passing:
        lead += f" There are open findings for {quoted_names(not_passing)}."
    summary = Summary(status, TITLES[status], lead, reasons=[], steps=[])
    return _fragment(summary, {"Verdicts": _findings(audits.verdicts)}, [])


def inspection_html(found: Inspected) -> str:
    """Return an inspection's first screen and its verdicts."""
    rows = worst_first(found.verdicts)
    return _fragment(inspection_summary(found), {"Verdicts": _findings(rows)}, [])


def comparison_html(compared: SideBySide) -> str:
    """Return a comparison's outcome, with the studies' verdicts and accuracies."""
    tables = {
        "Verdicts": verdict_grid(compared),
        "On the deployment images, with 95% intervals": deployment_table(compared),
        "Balanced accuracy, with 95% intervals": accuracy_table(compared),
    }
    return _fragment(comparison_summary(compared), tables, compared.caveats())


def _findings(verdicts: pd.DataFrame) -> pd.DataFrame:
    headings = {"class": "Class", "verdict": "Verdict", "cause": "Cause", "sentence": "Finding"}
    return verdicts[list(headings)].rename(columns=headings)


def _fragment(
    summary: Summary,
    tables: dict[str, pd.DataFrame],
    notes: list[str],
    picture: dict[str, str] | None = None,
) -> str:
    """Return the `summary`, a `picture` by its captions, and the `tables` by their titles."""
    return rendered(
        "notebook.html",
        summary=summary,
        tables={title: table for title, table in tables.items() if len(table)},
        notes=[*notes, *summary.notes],
        picture=picture or {},
        most_rows=_MOST_ROWS,
    )
