from collections.abc import Callable
from typing import Any

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.shortcut_analysis import nodes
from freq_shortcuts.pipelines.subject import binding


def _step(function: Callable[..., Any], inputs: str, output: str) -> Node:
    return Node(function, inputs.split(), output, name=function.__name__)


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            binding(),
            _step(
                nodes.plan_audit,
                "subject params:audit params:seed job_cache labelled_cases",
                "task",
            ),
            _step(nodes.prepare_transfer, "subject ood_images", "transfer_set"),
            _step(
                nodes.gather_shifted,
                "subject shifted_images unplanted_images params:planting",
                "shifted_sets",
            ),
            _step(nodes.measure_robustness, "task shifted_sets", "robustness"),
            _step(nodes.compute_adcs, "task", "adcs"),
            _step(nodes.compute_scores, "task", "scores"),
            _step(nodes.find_masks, "task scores", "masks"),
            _step(nodes.choose_masks, "task masks", "shortlist"),
            _step(nodes.tune_thresholds, "task masks shortlist", "thresholds"),
            _step(nodes.rate_masks, "task masks shortlist", "ratings"),
            _step(nodes.rate_transfer, "task masks transfer_set", "transfer"),
            _step(nodes.judge, "task ratings thresholds", "verdicts"),
            _step(
                nodes.gather_result,
                "task adcs scores masks shortlist thresholds ratings verdicts transfer robustness",
                "audit_result",
            ),
        ]
    )
