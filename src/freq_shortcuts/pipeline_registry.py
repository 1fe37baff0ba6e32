"""The pipelines that `kedro run --pipeline` knows."""

from kedro.pipeline import Pipeline

from freq_shortcuts.pipelines import (
    comparison,
    data_synthesis,
    filtering,
    grid_report,
    inspection,
    mitigation,
    reproduction,
    shortcut_analysis,
    training,
)


def register_pipelines() -> dict[str, Pipeline]:
    """Each comes with the nodes that it needs before it. Those whose result is fresh are passed."""
    images = data_synthesis.create_pipeline()
    model = images + training.create_pipeline()
    filtered, audit = (
        model + filtering.create_pipeline(),
        model + shortcut_analysis.create_pipeline(),
    )
    return {
        "__default__": filtered + audit,
        "data_synthesis": images,
        "inspection": images + inspection.create_pipeline(),
        "training": model,
        "filtering": filtered,
        "shortcut_analysis": audit,
        "reporting": filtered + audit,
        "mitigation": model + mitigation.create_pipeline(),
        "comparison": comparison.create_pipeline(),
        "reproduction": reproduction.create_pipeline(),
        "grid_report": grid_report.create_pipeline(),
    }
