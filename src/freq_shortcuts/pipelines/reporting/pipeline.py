from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.reporting import nodes


def audit_page() -> Pipeline:
    """The report without the filtered test sets, which an audit doesn't need."""
    exhibits = ["audit_exhibits", "training_exhibits", "filtering_exhibits"]
    return Pipeline(
        [
            Node(nodes.draw_audit, "audit_result", "audit_exhibits", name="draw_audit"),
            Node(nodes.draw_training, "classifier", "training_exhibits", name="draw_training"),
            Node(
                nodes.compose_report,
                ["audit_result", *exhibits, "params:study", "command"],
                "report",
                name="compose_report",
            ),
            Node(nodes.announce, ["audit_result", "report"], None, name="announce"),
        ]
    )


def create_pipeline() -> Pipeline:
    inputs = ["filtered_sets", "filtered_rates", "relative_confusion"]
    filtering = Node(nodes.draw_filtering, inputs, "filtering_exhibits", name="draw_filtering")
    return audit_page() + Pipeline([filtering])
