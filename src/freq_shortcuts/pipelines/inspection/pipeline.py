"""How the nodes of `inspection` are joined."""

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.inspection import nodes


def create_pipeline() -> Pipeline:
    """Return the nodes that inspect the images, and report on them."""
    return Pipeline(
        [
            Node(
                nodes.inspect_splits,
                ["image_splits", "images", "params:audit.pictures", "params:seed"],
                "inspection",
                name="inspect_splits",
            ),
            Node(
                nodes.compose_inspection,
                ["inspection", "params:study", "command"],
                "inspection_report",
                name="compose_inspection",
            ),
            Node(
                nodes.announce_inspection,
                ["inspection", "inspection_report"],
                None,
                name="announce_inspection",
            ),
        ],
        namespace="inspecting",
        prefix_datasets_with_namespace=False,
    )
