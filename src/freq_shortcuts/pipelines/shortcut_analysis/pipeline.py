"""How the nodes of `shortcut_analysis` are joined."""

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.auditing.gaps import measure_gaps
from freq_shortcuts.auditing.gathering import add_the_papers_measures
from freq_shortcuts.auditing.steps import rate_filtered
from freq_shortcuts.pipelines.shortcut_analysis import nodes

_SETTINGS = ["params:audit", "params:compute", "params:seed"]


def create_pipeline() -> Pipeline:
    """The nodes with the tag `verdict` lead to the verdicts, and need none with the tag `paper`."""
    return Pipeline(
        [
            Node(
                nodes.sample_images,
                ["classifier", "binding", "images", "ood_images", *_SETTINGS],
                ["plan", "audited_images"],
                name="sample_images",
                tags="verdict",
            ),
            Node(
                measure_gaps,
                {
                    "images": "audited_images",
                    "seed": "params:seed",
                    "device": "params:compute.device",
                },
                "gaps",
                name="measure_gaps",
                tags="verdict",
            ),
            Node(
                nodes.name_differences,
                ["audited_images", "gaps", "plan", "params:seed"],
                "differences",
                name="name_differences",
                tags="verdict",
            ),
            Node(
                nodes.observe,
                [
                    "classifier",
                    "binding",
                    "images",
                    "audited_images",
                    "plan",
                    "gaps",
                    "differences",
                    *_SETTINGS,
                ],
                ["observations", "evidence"],
                name="observe",
                tags="verdict",
            ),
            Node(
                nodes.tune_thresholds,
                ["labelled_cases", "params:audit"],
                ["trials", "thresholds"],
                name="tune_thresholds",
                tags="verdict",
            ),
            Node(
                nodes.judge,
                [
                    "observations",
                    "evidence",
                    "trials",
                    "audited_images",
                    "binding",
                    "plan",
                    "baseline",
                    "params:audit",
                    "params:seed",
                ],
                ["verdicts", "verdict_result", "first_report"],
                name="judge",
                tags="verdict",
            ),
            Node(
                nodes.compute_adcs,
                ["audited_images", "params:audit.paper"],
                "adcs",
                name="compute_adcs",
                tags="paper",
            ),
            Node(
                nodes.search_dfms,
                ["classifier", "binding", "audited_images", "plan", "evidence", *_SETTINGS],
                "dfms",
                name="search_dfms",
                tags="paper",
            ),
            Node(
                rate_filtered,
                [
                    "classifier",
                    "binding",
                    "audited_images",
                    "plan",
                    "dfms",
                    "ood_images",
                    *_SETTINGS,
                ],
                "dfm_rates",
                name="rate_dfms",
                tags="paper",
            ),
            Node(
                add_the_papers_measures,
                ["verdict_result", "adcs", "dfms", "dfm_rates", "params:audit"],
                "audit_result",
                name="gather_result",
            ),
        ],
        namespace="shortcut_analysis",
        prefix_datasets_with_namespace=False,
    )
