"""How the nodes of `data_synthesis` are joined."""

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.data_synthesis import nodes


def create_pipeline() -> Pipeline:
    """Return the nodes that draw or choose the study's images, and plant any shortcuts."""
    return Pipeline(
        [
            Node(
                nodes.draw_datasets,
                ["own_images", "params:synthesis"],
                "synthetic_datasets",
                name="draw_datasets",
            ),
            Node(
                nodes.choose_images,
                ["own_images", "synthetic_datasets", "params:dataset"],
                "chosen_images",
                name="choose_images",
            ),
            Node(
                nodes.plant_shortcuts,
                ["chosen_images", "params:planting"],
                "images",
                name="plant_shortcuts",
            ),
        ],
        namespace="data_synthesis",
        prefix_datasets_with_namespace=False,
    )
