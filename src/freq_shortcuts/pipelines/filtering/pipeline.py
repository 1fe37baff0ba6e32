from kedro.pipeline import Node, Pipeline

from freq_shortcuts.experiments.filtered_sets import class_rates, relative_confusion
from freq_shortcuts.pipelines.filtering.nodes import classify_test_sets, filter_test_sets
from freq_shortcuts.pipelines.subject import binding


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            binding(),
            Node(
                filter_test_sets,
                ["subject", "params:filtering"],
                "filtered_sets",
                name="filter_test_sets",
            ),
            Node(
                classify_test_sets,
                ["subject", "filtered_sets"],
                "confusion",
                name="classify_test_sets",
            ),
            Node(class_rates, "confusion", "filtered_rates", name="rate_classes"),
            Node(relative_confusion, "confusion", "relative_confusion", name="compare_confusion"),
        ]
    )
