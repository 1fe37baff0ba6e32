"""How the nodes of `comparison` are joined."""

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.comparison import nodes
from freq_shortcuts.report.comparison_exhibits import comparison_report


def create_pipeline() -> Pipeline:
    """Return the nodes that compare finished studies, and report on them."""
    return Pipeline(
        [
            Node(nodes.compare_studies, "compared_studies", "comparison", name="compare_studies"),
            Node(
                comparison_report,
                ["comparison", "params:study", "command"],
                "comparison_report",
                name="compose_comparison",
            ),
            Node(
                nodes.announce_comparison,
                ["comparison", "comparison_report"],
                None,
                name="announce_comparison",
            ),
        ]
    )
