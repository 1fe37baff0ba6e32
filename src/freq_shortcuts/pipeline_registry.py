"""The pipelines that `kedro run --pipeline` knows."""

from kedro.pipeline import Pipeline

from freq_shortcuts.pipelines.comparison import pipeline as comparison
from freq_shortcuts.pipelines.data_synthesis import pipeline as data_synthesis
from freq_shortcuts.pipelines.filtering import pipeline as filtering
from freq_shortcuts.pipelines.grid_report import pipeline as grid_report
from freq_shortcuts.pipelines.mitigation import pipeline as mitigation
from freq_shortcuts.pipelines.reporting import pipeline as reporting
from freq_shortcuts.pipelines.shortcut_analysis import pipeline as shortcut_analysis
from freq_shortcuts.pipelines.training import pipeline as training


def register_pipelines() -> dict[str, Pipeline]:
    pipelines = {
        "data_synthesis": data_synthesis.create_pipeline(),
        "training": training.create_pipeline(),
        "filtering": filtering.create_pipeline(),
        "shortcut_analysis": shortcut_analysis.create_pipeline() + reporting.audit_page(),
        "reporting": reporting.create_pipeline(),
    }
    return (
        {"__default__": sum(pipelines.values(), Pipeline([]))}
        | pipelines
        | {"mitigation": mitigation.create_pipeline(), "comparison": comparison.create_pipeline()}
        | {"grid_report": grid_report.create_pipeline()}
    )
