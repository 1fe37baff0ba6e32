"""How the nodes of `shortcut_analysis` are joined."""

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.auditing import evidence, paper_measures, sampling, sources
from freq_shortcuts.auditing.shifted import estimating, explaining, features, following, predictions
from freq_shortcuts.pipelines.shortcut_analysis import nodes


def create_pipeline() -> Pipeline:
    """Return the audit. The nodes with the tag `verdict` need none with the tag `paper`."""
    gather_result = Node(
        paper_measures.with_the_papers_measures,
        ["verdict_result", "adcs", "dfms", "dfm_rates", "params:audit.paper_rule"],
        "audit_result",
        name="gather_result",
    )
    return Pipeline(
        [
            Pipeline(_verdict(), tags="verdict"),
            Pipeline(
                _shift(),
                tags=["verdict", "shift"],
                namespace="deployment",
                prefix_datasets_with_namespace=False,
            ),
            Pipeline(_paper(), tags="paper"),
            gather_result,
        ],
        namespace="shortcut_analysis",
        prefix_datasets_with_namespace=False,
    )


def _verdict() -> list[Node]:
    return [
        Node(
            sampling.sample_images,
            ["bound_model", "images", "ood_images", "params:audit", "params:seed"],
            "audited_images",
            name="sample_images",
        ),
        Node(
            nodes.measure_gaps,
            ["audited_images", "params:compute.device"],
            ["gaps", "differences"],
            name="measure_gaps",
        ),
        Node(
            sources.measure_sources,
            [
                "bound_model",
                "images",
                "audited_images",
                "shifted_predictions",
                "shift",
                "params:audit",
            ],
            "sources",
            name="measure_sources",
        ),
        Node(
            evidence.observe,
            ["bound_model", "audited_images", "differences", "sources", "params:audit"],
            ["observations", "evidence"],
            name="observe",
        ),
        Node(
            nodes.tune_thresholds,
            ["labelled_cases", "params:audit"],
            ["trials", "thresholds"],
            name="tune_thresholds",
        ),
        Node(
            nodes.judge,
            ["observations", "evidence", "audited_images", "trials", "baseline", "params:audit"],
            ["verdicts", "verdict_result", "first_report"],
            name="judge",
        ),
    ]


def _shift() -> list[Node]:
    return [
        Node(
            predictions.predict_shifted,
            ["bound_model", "images", "audited_images"],
            "shifted_predictions",
            name="predict_shifted",
        ),
        Node(
            features.extract_features,
            [
                "reference_model",
                "bound_model",
                "images",
                "audited_images",
                "gaps",
                "shifted_predictions",
            ],
            "reference_features",
            name="extract_features",
        ),
        Node(
            estimating.estimate_shift,
            ["shifted_predictions", "reference_features", "audited_images", "params:audit"],
            "shift_estimate",
            name="estimate_shift",
        ),
        Node(
            following.follow_parts,
            [
                "shift_estimate",
                "shifted_predictions",
                "reference_features",
                "audited_images",
                "params:audit",
            ],
            "shift_by_part",
            name="follow_parts",
        ),
        Node(
            explaining.explain_shift,
            ["shift_by_part", "bound_model", "images", "audited_images", "shifted_predictions"],
            "shift",
            name="explain_shift",
        ),
    ]


def _paper() -> list[Node]:
    return [
        Node(
            paper_measures.adcs_of,
            ["audited_images", "params:audit.paper"],
            "adcs",
            name="compute_adcs",
        ),
        Node(
            paper_measures.search_dfms,
            ["bound_model", "audited_images", "evidence", "params:audit"],
            "dfms",
            name="search_dfms",
        ),
        Node(
            paper_measures.rate_dfms,
            ["bound_model", "audited_images", "dfms", "ood_images", "params:audit"],
            "dfm_rates",
            name="rate_dfms",
        ),
    ]
