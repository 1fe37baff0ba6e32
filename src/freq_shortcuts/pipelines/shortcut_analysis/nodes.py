"""The nodes of the pipeline `shortcut_analysis`."""

from dataclasses import replace
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing import (
    differences,
    evidence,
    gathering,
    planning,
    steps,
    threshold_selection,
)
from freq_shortcuts.auditing.baseline import with_decisions
from freq_shortcuts.auditing.evidence import Evidence
from freq_shortcuts.auditing.gaps import Gaps
from freq_shortcuts.auditing.gathering import Searched
from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.auditing.planning import Plan
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.edits.causes import Difference
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.renditions import OodImages
from freq_shortcuts.models.binding import Binding
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.paper import measures
from freq_shortcuts.report.audit_exhibits import audit_exhibits
from freq_shortcuts.report.page import Report
from freq_shortcuts.report.terminal import print_verdicts

_WORTH_A_FIRST_REPORT = 2e13  # FLOPs of the paper's scores, which take a few minutes on a CPU


def sample_images(
    classifier: Classifier,
    binding: Binding,
    images: ImageSets,
    ood_images: OodImages | None,
    audit: AuditSettings,
    compute: ComputeSettings,
    seed: int,
) -> tuple[Plan, ImageSet]:
    """The images to audit, and the model's accuracy on them."""
    if images.retest:  # a model that has fallen to chance is worse, and no setting is at fault
        audit = audit.changed({"stop_near_chance": False})
    plan, audited = planning.plan_audit(
        classifier,
        binding,
        images["test"],
        ood_images,
        audit,
        compute,
        seed,
        training=images.trained_on(),
        shifted=images.get("shifted"),
    )
    return replace(plan, about=plan.about | {"synthetic": "test" not in images.own}), audited


def name_differences(audited: ImageSet, gaps: Gaps, plan: Plan, seed: int) -> dict[int, Difference]:
    """The cause, in words, for each class that stands out."""
    return differences.name_differences(audited, gaps, plan.scale, seed)


def observe(
    classifier: Classifier,
    binding: Binding,
    images: ImageSets,
    audited: ImageSet,
    plan: Plan,
    gaps: Gaps,
    named: dict[int, Difference],
    audit: AuditSettings,
    compute: ComputeSettings,
    seed: int,
) -> tuple[pd.DataFrame, Evidence]:
    """The model's answers when each class is made like the others, and they like it."""
    further = images.some("shifted", "unplanted")
    return evidence.observe(
        classifier,
        binding,
        images["test"],
        further,
        audited,
        plan,
        gaps,
        named,
        audit,
        compute,
        seed,
    )


def tune_thresholds(
    own_cases: pd.DataFrame | None, audit: AuditSettings
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Optuna's trials on the labelled cases, and the thresholds that the verdict will use."""
    trials = threshold_selection.tune_thresholds(own_cases, audit)
    return trials, dict(threshold_selection.thresholds_of(trials, audit))


def judge(
    observations: pd.DataFrame,
    found: Evidence,
    trials: pd.DataFrame,
    audited: ImageSet,
    binding: Binding,
    plan: Plan,
    baseline: Outcome | None,
    audit: AuditSettings,
    seed: int,
) -> tuple[pd.DataFrame, Outcome, list[Report]]:
    """The verdicts, with no model. They are reported now if the paper's measures will take long."""
    judgements = gathering.judge_classes(observations, trials, audit)
    result = gathering.gather_result(
        judgements, observations, found, trials, audited, binding, plan, audit, seed
    )
    result = with_decisions(result, audit.accept, baseline)
    if not audit.paper or plan.scoring_flops < _WORTH_A_FIRST_REPORT:
        return result.verdicts, result, []
    print_verdicts(result)
    return result.verdicts, result, [Report(result, audit_exhibits(result))]


def compute_adcs(audited: ImageSet, paper: bool) -> Tensor:
    """The paper's accumulated difference of class-wise average spectra."""
    return measures.compute_adcs(audited) if paper else torch.zeros(0, *audited.shape[1:])


def search_dfms(
    classifier: Classifier,
    binding: Binding,
    audited: ImageSet,
    plan: Plan,
    _observed: Evidence,
    audit: AuditSettings,
    compute: ComputeSettings,
    seed: int,
) -> Searched:
    """The dominant frequency maps. They take longest, so they wait for the verdicts' evidence."""
    return steps.search_masks(classifier, binding, audited, plan, audit, compute, seed)
