"""The paper's claims and its open questions."""

from kedro.pipeline import Pipeline

from freq_shortcuts.pipelines.wiring import node
from freq_shortcuts.reproduction import families
from freq_shortcuts.reproduction.synthetic import study_synthetic_models

_PARTS = {
    "synthetic": (study_synthetic_models, "{scale} checkpoints"),
    "cifar10": (
        families.examine_cifar10_models,
        "published_resnet20 published_resnet56 cifar10_train cifar10_test {scale} checkpoints",
    ),
    "cifar4": (families.examine_cifar4_models, "cifar4_train cifar4_test {scale} checkpoints"),
    "imagenette": (families.examine_imagenette_models, "imagenette {scale}"),
    "pacs": (families.examine_pacs_models, "pacs_photos pacs_renditions {scale} checkpoints"),
}


def create_pipeline() -> Pipeline:
    nodes = []
    for name, (function, inputs) in _PARTS.items():
        inputs = inputs.format(scale=f"params:reproduction.{name}") + " params:compute"
        nodes.append(node(function, inputs, f"examined_{name}", tags=name))
    return Pipeline(nodes)
