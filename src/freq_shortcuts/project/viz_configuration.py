"""The configuration that `kedro viz` gets: that of one study, as it ran last."""

from pathlib import Path
from typing import Any

from kedro.framework.project import pipelines
from kedro.pipeline import Pipeline
from kedro.utils import find_kedro_project

from freq_shortcuts.project.configuration import StudyConfigLoader
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.project.viz_records import StudyRun, restore_viz_files, stored_runs
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import say

_IN_MEMORY = "freq_shortcuts.datasets.stock.InMemoryDataset"


class VizConfigLoader(StudyConfigLoader):
    """This loader opens the study that ran last, or the one that `--params study=NAME` names.

    With `--env` or any other parameter, it reads `conf/` as a run would. In each case the row
    counts, the statuses and the default pipeline are those of the study that is opened.
    """

    def __init__(
        self,
        conf_source: str | Path,
        env: str | None = None,
        runtime_params: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        root = find_kedro_project(Path.cwd())
        runs = stored_runs(root)
        if env is None and (asked_for := _run_asked_for(runs, runtime_params or {})):
            env = asked_for.env
            runtime_params = asked_for.parameters
        super().__init__(conf_source, env, runtime_params, **options)

        study = self.parameters.name
        restore_viz_files(root, study)
        if study in runs:
            _make_default(runs[study].pipelines)
        say(_announcement(study, list(runs)))

    def __getitem__(self, key: str) -> dict[str, Any]:
        """Return one kind of configuration. In the catalog, datasets in memory get a preview."""
        configuration = super().__getitem__(key)
        if key != "catalog":
            return configuration
        return {
            name: entry | {"type": _IN_MEMORY} if entry.get("type") == "MemoryDataset" else entry
            for name, entry in configuration.items()
        }


def _run_asked_for(runs: dict[str, StudyRun], typed: dict[str, Any]) -> StudyRun | None:
    """Return the latest run, or that of the `typed` study, unless another parameter is typed."""
    if set(typed) - {"study"}:
        return None
    run = runs.get(str(typed["study"])) if typed else next(iter(runs.values()), None)
    if run is None:
        return None
    try:
        Parameters.parse(run.parameters)
    except InputError:
        say(f"The study {run.study} ran with parameters that are no longer valid. Run it again.")
        return None
    return run


def _make_default(names: list[str]) -> None:
    """Make these pipelines the default one, since the Workflow view can show no other."""
    registered = [pipelines[name] for name in names if name in pipelines]
    if registered:
        pipelines["__default__"] = Pipeline(registered)


def _announcement(study: str, known: list[str]) -> str:
    """Return the sentences that say which study is shown, and how to open another `known` one."""
    sentences = [f"kedro-viz shows the study {study}."]
    if study not in known:
        sentences.append("No run of it is recorded.")
    if others := [name for name in known if name != study]:
        sentences.append(f"For another, add --params study=NAME, with one of {listing(others)}.")
    return " ".join(sentences)
