"""The steps of an audit in one call. The pipeline has each of them as a node."""

from freq_shortcuts.auditing import rating, searching
from freq_shortcuts.auditing.calibration import tune_thresholds
from freq_shortcuts.auditing.result import AuditResult, gather_result
from freq_shortcuts.auditing.robustness import ShiftedSets, measure_robustness
from freq_shortcuts.auditing.task import AuditTask
from freq_shortcuts.auditing.transfer import TransferSet, rate_transfer


def run_audit(
    task: AuditTask, transfer: TransferSet | None = None, shifted: ShiftedSets | None = None
) -> AuditResult:
    with task.runner:
        scores = searching.compute_scores(task)
        searches = searching.find_masks(task, scores)
        shortlist = searching.choose_masks(task, searches)
        calibration = tune_thresholds(task, searches, shortlist)
        ratings = rating.rate_masks(task, searches, shortlist)
        return gather_result(
            task,
            searching.compute_adcs(task),
            scores,
            searches,
            shortlist,
            calibration,
            ratings,
            rating.judge(task, ratings, calibration),
            rate_transfer(task, searches, transfer or TransferSet()),
            measure_robustness(task, shifted or {}),
        )
