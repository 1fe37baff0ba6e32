from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.comparison import pipeline as comparison
from freq_shortcuts.pipelines.mitigation import nodes
from freq_shortcuts.pipelines.reporting import pipeline as reporting
from freq_shortcuts.pipelines.shortcut_analysis import pipeline as shortcut_analysis

_SHARED = "images unplanted_images shifted_images ood_images labelled_cases job_cache command"


def _after(audit: Pipeline) -> Pipeline:
    """The audit with the same images and parameters, and the comparison, all named `after.`."""
    pairing = Node(
        nodes.pair_audits,
        ["first_result", "audit_result", "report"],
        "compared_studies",
        name="pair_audits",
    )
    steps = Pipeline([audit, pairing, comparison.create_pipeline()])
    inputs = {name: name for name in _SHARED.split()}
    inputs |= {"classifier": "mitigated_classifier", "first_result": "audit_result"}
    parameters = {name for name in steps.inputs() if name.startswith("params:")}
    return Pipeline(steps, namespace="after", inputs=inputs, parameters=parameters)


def create_pipeline() -> Pipeline:
    audit = shortcut_analysis.create_pipeline() + reporting.audit_page()
    datasets = ["subject", "train_images", "stylised_images", "remedy", "mitigation_checkpoint"]
    steps = [
        Node(
            nodes.choose_remedy,
            ["audit_result", "report", "params:mitigation"],
            "remedy",
            name="choose_remedy",
        ),
        Node(
            nodes.train_with_remedy,
            [*datasets, "params:mitigation", "params:training", "params:seed"],
            ["mitigated_classifier", "mitigated_model_file"],
            name="train_with_remedy",
        ),
    ]
    return audit + Pipeline(steps) + _after(audit)
