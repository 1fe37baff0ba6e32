"""How the nodes of `reporting` are joined."""

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.reporting import nodes


def create_pipeline(with_filtering: bool = True) -> Pipeline:
    """Return the nodes that write and announce the report, with or without the filtered sets."""
    inputs = ["audit_result", "params:study", "command", "training_history", "learning_dynamics"]
    if with_filtering:
        inputs += ["filtered_sets", "filtered_rates", "relative_confusion"]
    return Pipeline(
        [
            Node(nodes.compose_report, inputs, "report", name="compose_report"),
            Node(nodes.announce, ["audit_result", "report"], None, name="announce"),
        ],
        namespace="reporting",
        prefix_datasets_with_namespace=False,
    )
