"""The gate: which findings are open. The headline, the exit status and the proof all read this."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Literal

from freq_shortcuts.auditing.findings import Finding, Kind, findings_of
from freq_shortcuts.auditing.verdicts.expected_accuracy import accuracy_with_shortcuts
from freq_shortcuts.auditing.verdicts.limits import A_REAL_FALL
from freq_shortcuts.utils.limits import A_COLLAPSE
from freq_shortcuts.utils.statistics import Estimate
from freq_shortcuts.utils.tables import to_nfc

if TYPE_CHECKING:
    from freq_shortcuts.auditing.result import AuditResult

Status = Literal["go", "unsure", "stop"]
_UNMEASURED = (Kind.EDITS, Kind.FILES, Kind.UNJUDGED)


def open_findings(
    result: "AuditResult",
    baseline: Collection[Finding] = (),
    accepted: Collection[Finding] = (),
    least_accuracy: float | None = None,
) -> list[Finding]:
    """Return the findings that stop the model. It passes if there are none.

    Args:
        result: an audit.
        baseline: an earlier audit's findings. Each excuses the same one, unless that has grown.
        accepted: findings that the user has accepted. Each excuses the same one.
        least_accuracy: the accuracy that the model must reach, even if its doubts come true.
    """
    is_accepted = {finding.identity for finding in accepted}
    earlier = {finding.identity: finding for finding in baseline if finding.class_name is not None}
    found = [
        finding
        for finding in findings_of(result)
        if finding.identity not in is_accepted
        and not _is_no_worse(finding, earlier.get(finding.identity))
    ]
    if least_accuracy is not None:
        shortfall = least_accuracy - lowest_accuracy(result, accepted)
        if _may_reach_or_miss(result, least_accuracy, accepted):
            found.append(Finding(Kind.ACCURACY, False, severity=max(shortfall, 0.0)))
        elif shortfall > 0:
            found.append(Finding(Kind.ACCURACY, True, severity=shortfall))
    return found


def _may_reach_or_miss(
    result: "AuditResult", least_accuracy: float, accepted: Collection[Finding]
) -> bool:
    """Return whether only labels for the shifted images can tell if the accuracy is reached."""
    shift = result.shift
    if shift is None or shift.is_measured or shift.outcome != "unsettled":
        return False
    if any(estimate.value < least_accuracy for estimate in _with_shortcuts(result, accepted)):
        return False
    return shift.reason == "reference" or shift.accuracy.low < least_accuracy <= shift.accuracy.high


def status_of(findings: Collection[Finding]) -> Status:
    """Return `stop` if a finding is confirmed, `unsure` if there are only doubts, else `go`."""
    if any(finding.confirmed for finding in findings):
        return "stop"
    return "unsure" if findings else "go"


def _is_no_worse(finding: Finding, earlier: Finding | None) -> bool:
    """A doubt's effect is measured on fewer images, so it may move more between two audits."""
    if earlier is None or (finding.confirmed and not earlier.confirmed):
        return False
    if earlier.confirmed and not finding.confirmed:
        return True
    tolerance = A_REAL_FALL if finding.confirmed else A_COLLAPSE
    return finding.severity <= earlier.severity + tolerance


def accuracy_if_doubts_hold(
    result: "AuditResult", accepted: Collection[Finding] = ()
) -> Estimate | None:
    """Return the accuracy if an `inconclusive` class has a shortcut, or None if there is none."""
    is_accepted = {finding.identity for finding in accepted}
    doubted = {
        finding.class_name
        for finding in findings_of(result)
        if not finding.confirmed
        and finding.kind in _UNMEASURED
        and finding.identity not in is_accepted
    }
    verdicts = result.verdicts
    is_doubted = verdicts["class"].map(to_nfc).isin(doubted) & (verdicts["verdict"] != "shortcut")
    if result.earlier or not is_doubted.any():
        return None
    return accuracy_with_shortcuts(result.test_accuracy, verdicts["recall"], is_doubted)


def lowest_accuracy(result: "AuditResult", accepted: Collection[Finding] = ()) -> float:
    """Return the accuracy on any shifted images, or a lower one that a shortcut may leave."""
    usual = result.shift.accuracy if result.shift else result.expected_accuracy
    estimates = [usual or result.test_accuracy, *_with_shortcuts(result, accepted)]
    return min(estimate.value for estimate in estimates)


def _with_shortcuts(result: "AuditResult", accepted: Collection[Finding]) -> list[Estimate]:
    """Return the accuracies without a shortcut that was found, and without one that may be."""
    has_shortcut = (result.verdicts["verdict"] == "shortcut").any()
    estimates = (
        result.expected_accuracy if has_shortcut else None,
        accuracy_if_doubts_hold(result, accepted),
    )
    return [estimate for estimate in estimates if estimate]
