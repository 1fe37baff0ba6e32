"""Tables for a terminal."""

import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from freq_shortcuts.auditing.outcome import Outcome, by_urgency
from freq_shortcuts.report.summary import Summary, audit_summary

_MOST_ROWS = 30
_STYLES = {"shortcut": "bold red", "inconclusive": "yellow", "fallback": "cyan", "none": ""}


def print_verdicts(result: Outcome) -> None:
    rows = by_urgency(result.verdicts)
    caption = f"Clean accuracy {result.about['accuracy']:.3f}. "
    if result.scores:
        caption += f"Scores: {result.scored}. The paper's rule is shown for comparison only."
    else:
        caption += "The paper's measures " + (
            "will follow." if result.about["settings"]["paper"] else "were skipped."
        )
    if len(rows) > _MOST_ROWS:
        caption += f" {len(rows) - _MOST_ROWS} more classes are in verdicts.csv."
    table = Table(caption=caption, caption_justify="left", show_lines=True)
    table.add_column("class", overflow="fold", max_width=14)
    table.add_column("verdict,\ncause,\nseverity", no_wrap=True)
    if result.scores:
        table.add_column("paper's\nrule", no_wrap=True)
    table.add_column("finding", overflow="fold")
    for row in rows.head(_MOST_ROWS).to_dict("records"):
        severity = (
            f"\n{row['cause']}\n{row['severity']:.2f}" if row["verdict"] == "shortcut" else ""
        )
        verdict = Text(row["verdict"] + severity, _STYLES[row["verdict"]])
        flagged = ["flags it" if row["paper_rule"] else "no flag"] if result.scores else []
        table.add_row(row["display_name"], verdict, *flagged, row["sentence"])
    Console(markup=False, emoji=False, highlight=False).print(table)
    print_summary(audit_summary(result))


def print_summary(summary: Summary) -> None:
    lines = [f"{summary.title}. {summary.lead}"]
    for name, found in summary.accuracies.items():
        lines.append(f"  {name}: {found if found.high > found.low else format(found.value, '.0%')}")
    lines += [f"{number}. {step}" for number, step in enumerate(summary.steps, 1)]
    Console(markup=False, emoji=False, highlight=False, soft_wrap=True).print("\n".join(lines))


def print_table(rows: pd.DataFrame) -> None:
    more = f"{len(rows) - _MOST_ROWS} more rows are in the report's folder." * (
        len(rows) > _MOST_ROWS
    )
    table = Table(caption=more, caption_justify="left")
    for column in rows:
        table.add_column(Text(str(column)), overflow="fold")
    for row in rows.head(_MOST_ROWS).itertuples(index=False):
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False).print(table)
