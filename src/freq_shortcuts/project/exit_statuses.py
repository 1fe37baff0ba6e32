"""The commands' exit statuses. They read the gate, and add no rule. docs/ci.md lists them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `--help` reads the numbers, and must not wait for torch
    import pandas as pd

    from freq_shortcuts.auditing.each_label import EachLabel
    from freq_shortcuts.auditing.proof import Proof
    from freq_shortcuts.auditing.result import AuditResult

FOUND = 3
INCONCLUSIVE = 4
INACCURATE = 5
WORSE = 6
_OF_OUTCOMES = {"fixed": 0, "not fixed": FOUND, "unproven": INCONCLUSIVE, "worse": WORSE}


def of_an_audit(result: "AuditResult | EachLabel[Any]", only_accuracy: bool = False) -> int:
    """Return the status for the result's open findings.

    With `only_accuracy`, the user has asked for no gate but any least accuracy. A label that could
    not be audited has not reached that.
    """
    from freq_shortcuts.auditing.findings import Kind

    findings = result.gate
    if only_accuracy:
        findings = [finding for finding in findings if finding.kind == Kind.ACCURACY]
        audits = getattr(result, "results", {}).values()
        if not findings and getattr(result, "failures", None):
            return INCONCLUSIVE if any(audit.min_accuracy for audit in audits) else 0
    confirmed = {finding.kind for finding in findings if finding.confirmed}
    if confirmed - {Kind.ACCURACY}:
        return FOUND
    if confirmed:
        return INACCURATE
    return INCONCLUSIVE if findings else 0


def of_a_proof(proof: "Proof", needless_is_success: bool) -> int:
    """Return the status for the proof's outcome. Two good models may be compared with no fix."""
    return 0 if needless_is_success and proof.needless else _OF_OUTCOMES[proof.outcome]


def of_an_inspection(verdicts: "pd.DataFrame") -> int:
    """Return the status for the most urgent of an inspection's verdicts."""
    given = set(verdicts["verdict"])
    if "confounded" in given:
        return FOUND
    return INCONCLUSIVE if "inconclusive" in given else 0
