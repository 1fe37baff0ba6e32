"""The audit, whose nodes are the steps that `freq_shortcuts.audit` takes, and its report."""

from pathlib import Path
from typing import Any

from kedro.pipeline import Pipeline

from freq_shortcuts.auditing.steps import CONCLUDING, PAPER, STEPS, run_steps
from freq_shortcuts.pipelines import reporting
from freq_shortcuts.pipelines.wiring import dataset_names, node, step_node
from freq_shortcuts.report.audit_exhibits import audit_exhibits
from freq_shortcuts.report.page import Report
from freq_shortcuts.report.terminal import print_verdicts

_MADE = {name for step in CONCLUDING for name in step.outputs.split()}
_OBSERVED = sorted({name for step in CONCLUDING for name in step.inputs} - _MADE)
_WORTH_A_PREVIEW = 2e13  # FLOPs of the paper's scores, which take a few minutes on a CPU


def preview_verdicts(study: str, *observed: Any) -> Report | None:
    """The report without the paper's measures, if those will take long.

    It draws the conclusions by itself. Were the measures to wait for the node `judge`, a replay
    from that node would need the model.
    """
    given = dict(zip(_OBSERVED, observed, strict=True))
    if given["plan"].scoring_flops < _WORTH_A_PREVIEW:
        return None
    result = run_steps(CONCLUDING, given | {"paper": False})["verdict_result"]
    print_verdicts(result)
    return Report(result, audit_exhibits(result), study * given["audit"].pictures)


def announce_preview(page: Path | None) -> bool:
    if page:
        print(f"Report, to which the paper's measures will be added: {page}", flush=True)
    return True


def create_pipeline(preview: bool = True) -> Pipeline:
    """With `preview`, the paper's measures wait until the verdicts are out."""
    waits = "previewed" * preview
    nodes = [step_node(step, waits * (step.tag == PAPER)) for step in STEPS]
    if preview:
        inputs = f"params:study {dataset_names(_OBSERVED)}"
        nodes.append(node(preview_verdicts, inputs, "preview", tags=PAPER))
        nodes.append(node(announce_preview, "preview", "previewed", tags="extra"))
    return Pipeline(nodes) + reporting.create_pipeline()
