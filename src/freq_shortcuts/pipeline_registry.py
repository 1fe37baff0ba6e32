"""The pipelines that `kedro run --pipeline` knows."""

from kedro.pipeline import Pipeline

from freq_shortcuts.pipelines import (
    comparison,
    data_synthesis,
    filtering,
    inspection,
    mitigation,
    reporting,
    reproduction,
    shortcut_analysis,
    training,
)


def register_pipelines() -> dict[str, Pipeline]:
    """Return the pipelines by name.

    Each comes with the nodes that it needs before it, so it runs by name on a fresh clone.
    """
    images = data_synthesis.create_pipeline()
    model = images + training.create_pipeline()
    audit = model + shortcut_analysis.create_pipeline()
    whole = audit + filtering.create_pipeline() + reporting.create_pipeline()
    return {
        "__default__": whole,
        "data_synthesis": images,
        "training": images + training.create_pipeline(with_test_images=False),
        "filtering": model + filtering.create_pipeline(),
        "shortcut_analysis": audit + reporting.create_pipeline(with_filtering=False),
        "reporting": whole,
        "inspection": images + inspection.create_pipeline(),
        "mitigation": model + mitigation.create_pipeline(),
        "comparison": comparison.create_pipeline(),
        "reproduction": reproduction.create_pipeline(),
    }
