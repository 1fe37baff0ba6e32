"""How the nodes of `mitigation` are joined."""

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines import comparison, reporting, shortcut_analysis, training
from freq_shortcuts.pipelines.mitigation import nodes


def create_pipeline() -> Pipeline:
    """The second audit and the comparison have the namespace `after`."""
    audit = shortcut_analysis.create_pipeline() + reporting.create_pipeline(with_filtering=False)
    ready = training.create_pipeline().only_nodes("training.list_curves", "training.match_classes")
    pairing = Node(
        nodes.pair_audits,
        ["first_result", "audit_result", "report"],
        "compared_studies",
        name="pair_audits",
    )
    second = ready + audit + Pipeline([pairing]) + comparison.create_pipeline()
    shared = {name: name for name in ("ood_images", "labelled_cases", "baseline", "command")}
    return Pipeline(
        [
            Node(
                nodes.keep_images_aside,
                [
                    "images",
                    "classifier",
                    "binding",
                    "params:audit",
                    "params:mitigation",
                    "params:compute",
                    "params:seed",
                ],
                "split_images",
                name="keep_images_aside",
            ),
            Pipeline(audit, inputs={"images": "split_images"}),
            Node(
                nodes.train_with_remedy,
                [
                    "audit_result",
                    "report",
                    "classifier",
                    "binding",
                    "split_images",
                    "mitigation_checkpoint",
                    "params:mitigation",
                    "params:training",
                    "params:compute",
                    "params:seed",
                ],
                ["mitigated_classifier", "retest_images"],
                name="train_with_remedy",
            ),
            Pipeline(
                second,
                namespace="after",
                inputs=shared
                | {"classifier": "mitigated_classifier", "images": "retest_images"}
                | {"first_result": "audit_result"},
                outputs={"comparison": "proof"},
                parameters={name for name in second.inputs() if name.startswith("params:")},
            ),
            Node(
                nodes.deliver_model,
                ["mitigated_classifier", "proof"],
                "new_model",
                name="deliver_model",
            ),
        ]
    )
