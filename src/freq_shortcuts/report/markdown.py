"""Summaries as Markdown, for a pull request, a notebook and the first page of an MLflow run."""

import re
from collections.abc import Iterable

import pandas as pd

from freq_shortcuts.auditing.proof import Proof
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.verdicts.wording import quoted
from freq_shortcuts.report.summary import audit_summary
from freq_shortcuts.report.verdict_table import LEGEND, verdict_table
from freq_shortcuts.report.words import counted, in_words

MOST_ROWS = 20  # of a table
_CODE_SPAN = re.compile(r"(`[^`]+`)")
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$]")


def markdown_summary(result: AuditResult, in_mitigation: bool = False) -> str:
    """Return the headline, the accuracies, a table of the classes, and what to do.

    An audit that is made `in_mitigation` doesn't advise to run one.
    """
    summary = audit_summary(result, in_mitigation)
    verdicts = verdict_table(result.verdicts)
    accuracies = [f"- {name}: **{in_words(found)}**" for name, found in summary.accuracies.items()]
    blocks = [
        f"### {summary.title}",
        inert(summary.lead),
        "\n".join(accuracies),
        _table(verdicts.assign(Class=verdicts["Class"].map(quoted))),
        LEGEND,
        *map(inert, [*summary.reasons, *summary.notes]),
    ]
    if len(summary.changes):
        changes = summary.changes.assign(Class=summary.changes["Class"].map(quoted))
        blocks += ["Since the baseline:", _table(changes)]
    blocks += [f"Warning: {_as_code(text)}" for text in result.provenance.warnings]
    blocks.append("\n".join(f"{n}. {inert(step)}" for n, step in enumerate(summary.steps, 1)))
    return "\n\n".join(blocks) + "\n"


def markdown_proof(proof: Proof) -> str:
    """Return the outcome of a comparison, its reasons and the next step."""
    return f"### {proof.outcome.capitalize()}\n\n{inert(f'{proof.reasons} {proof.next_step}')}"


def inert(sentence: str) -> str:
    """Return a sentence in which only the backticks around names are markup."""
    parts = _CODE_SPAN.split(" ".join(sentence.splitlines()))
    return "".join(
        part if _CODE_SPAN.fullmatch(part) else _MARKUP.sub(r"\\\g<0>", part) for part in parts
    )


def _as_code(warning: str) -> str:
    """A warning holds the user's names bare, and a bare address would become a link."""
    return quoted(warning) if re.search(r"@|://|www\.|_", warning) else inert(warning)


def first_rows(table: pd.DataFrame) -> str:
    """Return up to `MOST_ROWS` rows of a table whose cells are Markdown already."""
    rows: list[Iterable[object]] = [
        table.columns,
        ["---"] * table.shape[1],
        *table.head(MOST_ROWS).to_numpy(),
    ]
    return "\n".join(map(_row, rows))


def _table(table: pd.DataFrame) -> str:
    more = len(table) - MOST_ROWS
    if more <= 0:
        return first_rows(table)
    return f"{first_rows(table)}\n\nThe report has {counted(more, 'more class', 'more classes')}."


def _row(cells: Iterable[object]) -> str:
    """A bar ends a cell even between backticks, unless it is escaped."""
    return "| " + " | ".join(re.sub(r"\\*\|", r"\\|", str(cell)) for cell in cells) + " |"
