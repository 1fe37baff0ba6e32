"""How the nodes of `reporting` are joined."""

from collections.abc import Callable

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.reporting import nodes
from freq_shortcuts.report.page import Report

_INPUTS = ["audit_result", "params:study", "command", "training_history", "learning_dynamics"]
_FILTERED = ["filtered_sets", "filtered_rates", "relative_confusion"]


def create_pipeline(with_filtering: bool = True) -> Pipeline:
    """Return the nodes that write and announce the report, with or without the filtered sets."""
    inputs = [*_INPUTS, *_FILTERED] if with_filtering else _INPUTS
    return _reporting(nodes.compose_report, inputs, nodes.announce)


def create_mitigation_pipeline() -> Pipeline:
    """Return the nodes that write and announce the report of an audit within a mitigation."""
    return _reporting(nodes.compose_mitigation_report, _INPUTS, nodes.announce_in_mitigation)


def _reporting(
    compose: Callable[..., Report], inputs: list[str], announce: Callable[..., None]
) -> Pipeline:
    return Pipeline(
        [
            Node(compose, inputs, "report", name="compose_report"),
            Node(announce, ["audit_result", "report"], None, name="announce"),
        ],
        namespace="reporting",
        prefix_datasets_with_namespace=False,
    )
