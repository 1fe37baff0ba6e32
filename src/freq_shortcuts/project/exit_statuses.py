"""The commands' exit statuses. They read the gate, and add no rule. docs/ci.md lists them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `--help` reads the numbers, and must not wait for torch
    import pandas as pd

    from freq_shortcuts.auditing.each_label import EachLabel
    from freq_shortcuts.auditing.proof import Proof
    from freq_shortcuts.auditing.result import AuditResult

# An error exits with 1, and a mistaken flag with 2.
FOUND = 3  # a finding is confirmed
INCONCLUSIVE = 4
INACCURATE = 5  # the only confirmed finding is too low an accuracy
WORSE = 6  # a mitigation has harmed the model
_STATUS_OF_OUTCOME = {"fixed": 0, "not fixed": FOUND, "unproven": INCONCLUSIVE, "worse": WORSE}


def of_an_audit(result: "AuditResult | EachLabel[Any]", only_accuracy: bool = False) -> int:
    """Return the status for the result's open findings.

    With `only_accuracy`, the user has asked for no gate, so only `min_accuracy` counts, if it is
    set. A label that could not be audited has not reached that accuracy.
    """
    from freq_shortcuts.auditing.each_label import EachLabel
    from freq_shortcuts.auditing.findings import Kind

    findings = result.gate
    if only_accuracy:
        findings = [finding for finding in findings if finding.kind == Kind.ACCURACY]
        if not findings and isinstance(result, EachLabel) and result.failures:
            asks_for_accuracy = any(audit.min_accuracy for audit in result.results.values())
            return INCONCLUSIVE if asks_for_accuracy else 0
    confirmed = {finding.kind for finding in findings if finding.confirmed}
    if confirmed - {Kind.ACCURACY}:
        return FOUND
    if confirmed:
        return INACCURATE
    return INCONCLUSIVE if findings else 0


def of_a_proof(proof: "Proof", needless_is_success: bool) -> int:
    """Return the status for the proof's outcome.

    With `needless_is_success`, it is 0 where there was nothing to fix, since two good models may
    be compared.
    """
    if needless_is_success and proof.needless:
        return 0
    return _STATUS_OF_OUTCOME[proof.outcome]


def of_an_inspection(verdicts: "pd.DataFrame") -> int:
    """Return the status for the most urgent of an inspection's verdicts."""
    given = set(verdicts["verdict"])
    if "confounded" in given:
        return FOUND
    return INCONCLUSIVE if "inconclusive" in given else 0
