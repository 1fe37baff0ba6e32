from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.grid_report.nodes import announce_grid, compose_grid_report, draw_grid


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(draw_grid, "cell_results", "grid_exhibits", name="draw_grid"),
            Node(
                compose_grid_report,
                ["grid_exhibits", "params:study", "command"],
                "grid_report",
                name="compose_grid_report",
            ),
            Node(announce_grid, "grid_report", None, name="announce_grid"),
        ]
    )
