"""Tables for a terminal."""

import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.report.paper_table import LEGEND, paper_table
from freq_shortcuts.report.summary import Summary, audit_summary, in_words

_MOST_ROWS = 30
_STYLES = {"shortcut": "bold red", "confounded": "bold red", "inconclusive": "yellow"}


def print_verdicts(result: AuditResult) -> None:
    """The summary comes last, where it stays in sight."""
    if result.scores:
        table = paper_table(result)
        table.iloc[:, 2:] = table.iloc[:, 2:].map(lambda cell: str(cell).replace(" (", "\n("))
        print_table(table, f"{LEGEND} Scores: {result.scored}.")
    rows = by_urgency(result.verdicts)
    flagged = rows["verdict"] == "shortcut"
    details = "\n" + rows["cause"] + "\nseverity " + rows["severity"].map("{:.2f}".format)
    shown = {"class": rows["display_name"], "verdict": rows["verdict"] + details.where(flagged, "")}
    state = "will follow" if result.provenance.settings.paper else "were skipped"
    caption = f"The paper's measures {state}." * (not result.scores)
    print_table(pd.DataFrame(shown | {"finding": rows["sentence"]}), caption)
    summary = audit_summary(result)
    if len(summary.changes):
        print_table(summary.changes, "Since the baseline.")
    print_summary(summary)


def print_summary(summary: Summary) -> None:
    lines = [f"{summary.title}. {summary.lead}"]
    lines += [f"  {name}: {in_words(found)}" for name, found in summary.accuracies.items()]
    lines += summary.notes
    lines += [f"{number}. {step}" for number, step in enumerate(summary.steps, 1)]
    Console(markup=False, emoji=False, highlight=False, soft_wrap=True).print("\n".join(lines))


def print_table(rows: pd.DataFrame, caption: str = "") -> None:
    if len(rows) > _MOST_ROWS:
        caption += f" {len(rows) - _MOST_ROWS} more rows are in the report's folder."
    table = Table(caption=caption.strip(), caption_justify="left", show_lines=True)
    for column in rows:
        table.add_column(Text(str(column)), overflow="fold", no_wrap=column == "verdict")
    for row in rows.head(_MOST_ROWS).astype(str).itertuples(index=False):
        table.add_row(
            *(Text(cell, _STYLES.get(cell.partition("\n")[0], "")) for cell in map(str, row))
        )
    Console(markup=False, emoji=False, highlight=False).print(table)
