"""What an audit keeps of an earlier one, and which findings the user has accepted."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, TypeVar

import pandas as pd

from freq_shortcuts.auditing.findings import Finding, Kind, findings_of
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.tables import to_nfc

if TYPE_CHECKING:
    from freq_shortcuts.auditing.result import AuditResult

Result = TypeVar("Result", bound="AuditResult")


@dataclass(frozen=True, eq=False)
class Baseline(Record):
    """An earlier audit's `findings`, and its `classes` with their `verdict` and `recall`."""

    findings: tuple[Finding, ...]
    classes: pd.DataFrame

    @classmethod
    def of(cls, result: "AuditResult") -> Self:
        """Return what is kept of the `result`."""
        return cls(tuple(findings_of(result)), _classes(result))

    def describes(self, result: "AuditResult") -> bool:
        """Return whether this is what would be kept of the `result`."""
        other = self.of(result)
        return self.findings == other.findings and self.classes.equals(other.classes)


def _classes(result: "AuditResult") -> pd.DataFrame:
    columns = {
        "class": result.verdicts["class"].map(to_nfc).tolist(),
        "verdict": result.verdicts["verdict"].tolist(),
        "recall": result.test_recall["recall"].tolist(),
    }
    return pd.DataFrame(columns)


def check_baseline(baseline: "AuditResult | None", class_names: Collection[str]) -> None:
    """Refuse a baseline that has none of the classes."""
    if baseline and not set(_classes(baseline)["class"]) & set(map(to_nfc, class_names)):
        raise InputError("The baseline has none of these classes. Give an audit of the same ones.")


def acceptable_findings(result: "AuditResult", classes: Collection[str]) -> list[Finding]:
    """Return the findings that accepting these `classes` stands for.

    To accept a class is to say that its appearance is its subject. That answers the edits, but
    neither a failure that was measured nor the class's files. Two classes have one difference.
    """
    names = set(result.verdicts["class"].map(to_nfc))
    chosen = names & set(map(to_nfc, classes))
    if chosen and len(names) == 2:
        chosen = names
    return [
        finding
        for finding in findings_of(result)
        if finding.class_name in chosen and finding.kind == Kind.EDITS
    ]


def with_decisions(
    result: Result, accept: Collection[str], baseline: "AuditResult | None"
) -> Result:
    """Return the `result` with its baseline, and with the findings that are accepted.

    An accepted finding has a class and a cause, and excuses only those. A class that the baseline
    has accepted gets no new one, so an `accept` that stays in a CI script excuses no new cause.
    """
    check_baseline(baseline, result.verdicts["class"].tolist())
    inherited = baseline.accepted if baseline else ()
    decided = {finding.class_name for finding in inherited}
    added = [f for f in acceptable_findings(result, accept) if f.class_name not in decided]
    kept = Baseline.of(baseline) if baseline else None
    return replace(result, accepted=(*inherited, *added), baseline=kept)


def with_decisions_of_format_3(result: Result) -> Result:
    """Return the `result` with the findings of the whole classes that it accepts or excuses."""
    accepted = acceptable_findings(result, result.provenance.settings.accept)
    known = set(map(to_nfc, result.provenance.known))
    excused = tuple(finding for finding in findings_of(result) if finding.class_name in known)
    baseline = Baseline(excused, pd.DataFrame(columns=["class", "verdict", "recall"]))
    return replace(result, accepted=tuple(accepted), baseline=baseline if excused else None)


def changes_since(baseline: Baseline, result: "AuditResult") -> pd.DataFrame:
    """Return a row for each class of either audit, with its verdict and its recall in both.

    The classes whose verdict changed come first, and then those whose recall fell most.
    """
    table = baseline.classes.merge(_classes(result), "outer", "class", suffixes=("_before", ""))
    order = table.assign(
        is_same=table["verdict_before"] == table["verdict"],
        change=table["recall"] - table["recall_before"],
    ).sort_values(["is_same", "change"], kind="stable")
    columns = ["class", "verdict_before", "verdict", "recall_before", "recall"]
    return order[columns].reset_index(drop=True)
