from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.training.nodes import train_classifier


def create_pipeline() -> Pipeline:
    datasets = ["train_images", "images", "stylised_images", "checkpoint"]
    parameters = ["params:training", "params:seed", "params:compute.device"]
    return Pipeline(
        [Node(train_classifier, datasets + parameters, "classifier", name="train_classifier")]
    )
