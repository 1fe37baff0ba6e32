"""How the nodes of `filtering` are joined."""

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.filtering import nodes


def create_pipeline() -> Pipeline:
    """Return the nodes that rate the model on filtered test sets."""
    return Pipeline(
        [
            Node(
                nodes.filter_test_sets,
                ["bound_model", "images", "params:filtering"],
                "filtered_sets",
                name="filter_test_sets",
            ),
            Node(
                nodes.classify_test_sets,
                ["bound_model", "filtered_sets"],
                "confusion",
                name="classify_test_sets",
            ),
            Node(
                nodes.rate_classes,
                "confusion",
                ["filtered_rates", "relative_confusion"],
                name="rate_classes",
            ),
        ],
        namespace="filtering",
        prefix_datasets_with_namespace=False,
    )
