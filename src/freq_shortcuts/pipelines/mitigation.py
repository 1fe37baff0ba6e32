"""Audit, train with a remedy, audit afresh, and compare."""

from pathlib import Path

from kedro.pipeline import Pipeline

from freq_shortcuts.mitigating.planning import remedy_for
from freq_shortcuts.mitigating.treating import MitigationSettings, train_with_remedy
from freq_shortcuts.pipelines import comparison, shortcut_analysis
from freq_shortcuts.pipelines.wiring import node
from freq_shortcuts.results import AuditResult
from freq_shortcuts.training.remedies import Remedy

_SHARED = "images unplanted_images shifted_images ood_images labelled_cases command".split()


def choose_remedy(result: AuditResult, _report: Path, settings: MitigationSettings) -> Remedy:
    """It waits for the first report, which is then there even if nothing needs a remedy."""
    return remedy_for(result, settings.remedy_name, settings.share, settings.classes)


def pair_audits(before: AuditResult, after: AuditResult, _report: Path) -> dict[str, AuditResult]:
    return {"before": before, "after": after}


def create_pipeline() -> Pipeline:
    """The second audit and the comparison have the namespace `after`."""
    audit = shortcut_analysis.create_pipeline()
    pairing = node(pair_audits, "first_result audit_result report", "compared_studies")
    steps = Pipeline(
        [shortcut_analysis.create_pipeline(preview=False), pairing, comparison.create_pipeline()]
    )
    inputs = {name: name for name in _SHARED}
    inputs |= {"classifier": "mitigated_classifier", "first_result": "audit_result"}
    parameters = {name for name in steps.inputs() if name.startswith("params:")}
    needs = "classifier binding train_images stylised_images remedy mitigation_checkpoint"
    needs += " params:mitigation params:training params:compute params:seed"
    return Pipeline(
        [
            audit,
            node(choose_remedy, "audit_result report params:mitigation", "remedy"),
            node(train_with_remedy, needs, "mitigated_classifier"),
            Pipeline(steps, namespace="after", inputs=inputs, parameters=parameters),
        ]
    )
