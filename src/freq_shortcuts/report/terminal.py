"""Tables for a terminal."""

import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.report.paper_table import LEGEND, paper_table
from freq_shortcuts.report.summary import Summary, audit_summary
from freq_shortcuts.report.words import counted, in_words

_MOST_ROWS = 30  # of one table
_VERDICT_STYLES = {"shortcut": "bold red", "confounded": "bold red", "inconclusive": "yellow"}


def print_verdicts(result: AuditResult, in_mitigation: bool = False) -> None:
    """Print an audit's tables, and last its summary, where it stays in sight.

    An audit that is made `in_mitigation` doesn't advise to run one.
    """
    if result.scores:
        print_table(paper_table(result), f"{LEGEND} Scores: {result.scored}.")
    _print_verdict_table(result)
    summary = audit_summary(result, in_mitigation)
    if len(summary.changes):
        print_table(summary.changes, "Since the baseline.")
    print_summary(summary)


def _print_verdict_table(result: AuditResult) -> None:
    """Print each class's verdict and finding, and a shortcut's cause and severity."""
    verdicts = by_urgency(result.verdicts)
    is_shortcut = verdicts["verdict"] == "shortcut"
    details = "\n" + verdicts["cause"] + "\nseverity " + verdicts["severity"].map("{:.2f}".format)
    table = pd.DataFrame(
        {
            "class": verdicts["display_name"],
            "verdict": verdicts["verdict"] + details.where(is_shortcut, ""),
            "finding": verdicts["sentence"],
        }
    )
    if result.scores:
        caption = ""
    elif result.provenance.settings.paper:
        caption = "The measures of Wang et al. (2023) will follow."
    else:
        caption = "Wang et al.'s measures were skipped, which changes no verdict."
    print_table(table, caption)


def print_summary(summary: Summary) -> None:
    """Print a summary's headline, accuracies, notes and numbered steps, as plain text."""
    lines = [f"{summary.title}. {summary.lead}"]
    if summary.accuracies:
        lines.append("Accuracy, with 95% intervals:")
    lines += [f"  {name}: {in_words(accuracy)}" for name, accuracy in summary.accuracies.items()]
    lines += summary.notes
    lines += [f"{number}. {step}" for number, step in enumerate(summary.steps, 1)]
    Console(markup=False, emoji=False, highlight=False, soft_wrap=True).print("\n".join(lines))


def print_table(rows: pd.DataFrame, caption: str = "") -> None:
    """Print a table's first rows, with a caption that says how many are left out."""
    if len(rows) > _MOST_ROWS:
        caption += f" The report's folder has {counted(len(rows) - _MOST_ROWS, 'more row')}."
    table = Table(caption=caption.strip(), caption_justify="left", show_lines=True)
    for column in rows:
        table.add_column(Text(str(column)), overflow="fold", no_wrap=column == "verdict")
    for row in rows.head(_MOST_ROWS).astype(str).itertuples(index=False):
        cells = [_styled_cell(str(cell)) for cell in row]
        table.add_row(*cells)
    Console(markup=False, emoji=False, highlight=False).print(table)


def _styled_cell(cell: str) -> Text:
    """Return a cell as literal text, in colour if its first line is a verdict that is a finding."""
    first_line = cell.partition("\n")[0]
    return Text(cell, _VERDICT_STYLES.get(first_line, ""))
