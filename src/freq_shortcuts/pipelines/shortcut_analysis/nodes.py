"""The nodes are the steps that `freq_shortcuts.audit` takes."""

from freq_shortcuts.auditing.calibration import tune_thresholds
from freq_shortcuts.auditing.rating import judge, rate_masks
from freq_shortcuts.auditing.result import gather_result
from freq_shortcuts.auditing.searching import choose_masks, compute_adcs, compute_scores, find_masks
from freq_shortcuts.auditing.task import plan_audit
from freq_shortcuts.auditing.transfer import prepare_transfer, rate_transfer

__all__ = [
    "choose_masks",
    "compute_adcs",
    "compute_scores",
    "find_masks",
    "gather_result",
    "judge",
    "plan_audit",
    "prepare_transfer",
    "rate_masks",
    "rate_transfer",
    "tune_thresholds",
]
