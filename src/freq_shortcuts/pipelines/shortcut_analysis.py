"""The audit, whose nodes are the steps that `freq_shortcuts.audit` takes, and its report."""

from kedro.pipeline import Pipeline

from freq_shortcuts.auditing.steps import STEPS
from freq_shortcuts.pipelines import reporting
from freq_shortcuts.pipelines.wiring import step_node


def create_pipeline() -> Pipeline:
    return Pipeline(list(map(step_node, STEPS))) + reporting.create_pipeline()
