"""How the nodes of `training` are joined."""

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.training import nodes


def create_pipeline(with_test_images: bool = True) -> Pipeline:
    """Return the training's nodes. Only `with_test_images` are the outputs matched to classes."""
    steps = [
        Node(
            nodes.train_classifier,
            [
                "own_model",
                "images",
                "checkpoint",
                "params:training",
                "params:compute",
                "params:seed",
            ],
            "classifier",
            name="train_classifier",
        ),
        Node(
            nodes.list_curves,
            "classifier",
            ["training_history", "learning_dynamics"],
            name="list_curves",
        ),
    ]
    if with_test_images:
        match_classes = Node(
            nodes.match_classes,
            ["classifier", "images", "params:class_map", "params:predict_among", "params:compute"],
            "bound_model",
            name="match_classes",
        )
        steps.append(match_classes)
    return Pipeline(steps, namespace="training", prefix_datasets_with_namespace=False)
