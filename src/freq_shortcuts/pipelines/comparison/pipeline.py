from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.comparison import nodes


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(nodes.compare_studies, "compared_studies", "comparison", name="compare_studies"),
            Node(
                nodes.compose_comparison,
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
