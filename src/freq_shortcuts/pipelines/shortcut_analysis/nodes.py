"""The nodes of `shortcut_analysis` that do more than one step of `auditing/steps.py`."""

from typing import Any

import pandas as pd

from freq_shortcuts.auditing import threshold_selection
from freq_shortcuts.auditing.assembling import judged_result
from freq_shortcuts.auditing.baseline import with_decisions
from freq_shortcuts.auditing.differences import Appearance, gaps_of, name_differences
from freq_shortcuts.auditing.evidence import Evidence
from freq_shortcuts.auditing.gaps import Gaps
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.report.audit_exhibits import audit_exhibits
from freq_shortcuts.report.page import Report
from freq_shortcuts.report.terminal import print_verdicts

_WORTH_A_FIRST_REPORT = 2e13  # FLOPs of the paper's scores, which take a few minutes on a CPU


def measure_gaps(sample: AuditSample, device: str) -> tuple[Gaps, Appearance]:
    """Return how far each class stands out, and the cause in words for those that do."""
    gaps = gaps_of(sample, device)
    return gaps, name_differences(sample, gaps)


def tune_thresholds(
    own_cases: pd.DataFrame | None, settings: AuditSettings
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return Optuna's trials on the labelled cases, and the thresholds of the verdict."""
    trials = threshold_selection.tune_thresholds(own_cases, settings)
    return trials, dict(threshold_selection.thresholds_of(trials, settings))


def judge(
    observations: pd.DataFrame,
    evidence: Evidence,
    sample: AuditSample,
    trials: pd.DataFrame,
    baseline: AuditResult | None,
    settings: AuditSettings,
) -> tuple[pd.DataFrame, AuditResult, list[Report]]:
    """Return the verdicts and their result, for which no model is run.

    If the paper's measures will take long, the verdicts are printed and reported at once.
    """
    result = judged_result(observations, evidence, sample, trials, settings)
    result = with_decisions(result, settings.accept, baseline)
    if not settings.paper or evidence.scoring_flops < _WORTH_A_FIRST_REPORT:
        return result.verdicts, result, []
    print_verdicts(result)
    return result.verdicts, result, [Report(result, audit_exhibits(result))]
