"""The node that filtering and the audit both start from."""

from kedro.pipeline import Node

from freq_shortcuts.auditing.subject import bind


def binding() -> Node:
    inputs = ["classifier", "images", "params:class_map", "params:predict_among", "params:compute"]
    return Node(bind, inputs, "subject", name="bind_model_to_images")
