"""How the nodes of `mitigation` are joined."""

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines import comparison, shortcut_analysis, training
from freq_shortcuts.pipelines.mitigation import nodes
from freq_shortcuts.pipelines.reporting.pipeline import create_mitigation_pipeline
from freq_shortcuts.training.retraining import train_with_remedy

_OF_BOTH_AUDITS = ("ood_images", "reference_model", "labelled_cases", "baseline", "command")


def create_pipeline() -> Pipeline:
    """Return an audit, a second training, and the new model's audit, with their comparison."""
    audit = shortcut_analysis.create_pipeline() + create_mitigation_pipeline()
    return Pipeline(
        [
            Node(
                nodes.keep_images_aside,
                ["images", "bound_model", "params:audit", "params:mitigation", "params:seed"],
                "split_images",
                name="keep_images_aside",
            ),
            Pipeline(audit, inputs={"images": "split_images"}),
            Node(
                nodes.choose_treatment,
                [
                    "report",
                    "split_images",
                    "audited_images",
                    "shifted_predictions",
                    "reference_features",
                    "params:mitigation",
                    "params:seed",
                ],
                ["treatment", "retest_images"],
                name="choose_treatment",
            ),
            Node(
                train_with_remedy,
                [
                    "bound_model",
                    "treatment",
                    "mitigation_checkpoint",
                    "params:mitigation",
                    "params:training",
                    "params:seed",
                ],
                "mitigated_classifier",
                name="train_with_remedy",
            ),
            _retest(audit),
            *_delivery(),
        ]
    )


def _delivery() -> list[Node]:
    """Return the last nodes. Kedro warns of any outside `after` that reads a dataset of it."""
    pages = ["report", "after.report", "after.comparison_report"]
    return [
        Node(
            nodes.deliver_model,
            ["mitigated_classifier", "proof"],
            "new_model",
            name="deliver_model",
            namespace="after",
        ),
        Node(
            nodes.link_pages,
            [*pages, "new_model", "params:audit.pictures"],
            "entry_page",
            name="link_pages",
            namespace="after",
        ),
        Node(
            nodes.announce_entry_page,
            "entry_page",
            None,
            name="announce_entry_page",
            namespace="after",
        ),
    ]


def _retest(audit: Pipeline) -> Pipeline:
    """Return the new model's `audit` and the comparison, in the namespace `after`."""
    binding = training.create_pipeline().only_nodes(
        "training.list_curves", "training.match_classes"
    )
    pairing = Node(
        nodes.pair_audits, ["earlier_report", "report"], "compared_studies", name="pair_audits"
    )
    retest = binding + audit + Pipeline([pairing]) + comparison.create_pipeline()
    inputs = {name: name for name in _OF_BOTH_AUDITS}
    inputs["classifier"] = "mitigated_classifier"
    inputs["images"] = "retest_images"
    inputs["earlier_report"] = "report"
    return Pipeline(
        retest,
        namespace="after",
        inputs=inputs,
        outputs={"comparison": "proof"},
        parameters={name for name in retest.inputs() if name.startswith("params:")},
    )
