"""What every run gets: early checks, a lock, stamps, and a record in MLflow."""

import atexit
import glob
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
from kedro.framework.hooks import hook_impl
from kedro.pipeline import Node, Pipeline

from freq_shortcuts.datasets.base import OutdatedDataset
from freq_shortcuts.project.checks import check_inputs, check_request
from freq_shortcuts.project.launching import command_line, workspace_of
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.project.stamps import Stamps
from freq_shortcuts.project.viz_records import StudyRun, clear_viz_files, keep_run
from freq_shortcuts.tracking.recording import record, record_images, record_report
from freq_shortcuts.tracking.runs import TrackedRun, tracked_run
from freq_shortcuts.tracking.thresholds import record_thresholds
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import escape_unencodable_output, say
from freq_shortcuts.utils.storage import remove_abandoned


@dataclass
class _Run:
    """This is what the hooks keep about a run of a pipeline while it lasts."""

    parameters: Parameters
    stamps: Stamps
    tracked: TrackedRun
    resources: ExitStack  # closing it ends the MLflow run, and releases the study's lock
    thread: int = field(default_factory=threading.get_ident)
    made: set[str] = field(default_factory=set)  # the outputs of the nodes that have run


class StudyHooks:
    """These hooks check a run before it starts, stamp its datasets, and record it in MLflow."""

    def __init__(self) -> None:
        self._runs: dict[str, _Run] = {}  # by Kedro's id of the run
        atexit.register(self.interrupt)

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: Any
    ) -> None:
        """Lock the study, refuse any input that a node would fail on, and start an MLflow run."""
        parameters = Parameters.parse(catalog.load("parameters"))
        root = Path(run_params["project_path"])
        study = parameters.name
        escape_unencodable_output()  # for a KedroSession, whose nodes print too
        check_request(run_params, parameters)
        self.interrupt(study)
        with ExitStack() as resources:
            lock = resources.enter_context(_study_lock(root, study))
            remove_abandoned((root / "data").glob(f"0*/{glob.escape(study)}/**/.*.partial"))
            stamps = Stamps(pipeline, catalog)
            stamps.check(parameters.input_paths())
            check_inputs(pipeline, catalog, parameters)
            _set_job_cache(catalog, parameters, root, study)

            pictures = parameters.audit.pictures
            command = command_line() if pictures else ""  # it names the user's files
            catalog.save("command", command)
            tracked = resources.enter_context(
                tracked_run(workspace_of(root), study, lock, _tags(run_params), command, pictures)
            )
            tracked.log_settings(parameters.for_the_record())
            if (root / "pyproject.toml").is_file():  # kedro-viz opens no other folder
                clear_viz_files(root)
                study_run = _study_run(run_params, parameters)
                resources.callback(keep_run, root, study_run, pipeline.datasets())

            if run_params.get("only_missing_outputs"):
                for name in stamps.outdated():
                    catalog[name] = OutdatedDataset(stamps.datasets[name])
            run = _Run(parameters, stamps, tracked, resources.pop_all())
            self._runs[run_params["run_id"]] = run

    @hook_impl
    def before_node_run(self, node: Node, inputs: dict[str, Any], run_id: str) -> None:
        """Blank the stamps of the node's outputs, and record any images or report in MLflow."""
        run = self._runs[run_id]
        run.stamps.clear(node.outputs)
        if "classifier" in node.outputs:
            record_images(run.tracked, inputs["images"], run.parameters.locations)
        if not node.outputs:  # such a node announces a report, which is now written
            for name in filter(_is_report, inputs):
                record_report(run.tracked, name, run.stamps.datasets[name].location)

    @hook_impl
    def after_node_run(self, outputs: dict[str, Any], catalog: Any, run_id: str) -> None:
        """Record the node's outputs in MLflow, and note them for stamping."""
        run = self._runs[run_id]
        run.made.update(outputs)
        for name, data in outputs.items():
            is_users_model = name == "classifier" and run.parameters.model
            record(run.tracked, "own_model" if is_users_model else name, data)
        if "audit_result" in outputs:
            record_thresholds(run.tracked, outputs["audit_result"], catalog.load("labelled_cases"))

    @hook_impl(trylast=True)  # after kedro-viz's hooks, whose files are then kept
    def after_pipeline_run(self, run_params: dict[str, Any], pipeline: Pipeline) -> None:
        """Stamp what was made, and end the run. If it has no report, say where its results are."""
        run = self._runs.pop(run_params["run_id"])
        outputs = pipeline.all_outputs()
        with run.resources:
            if "inspection" not in outputs:  # which reads every split, and may have no test images
                run.stamps.finish(run.made)
        if outputs and not any(map(_is_report, outputs)):
            study = run.parameters.name
            root = Path(run_params["project_path"])
            folders = sorted(root.glob(f"data/0*/{glob.escape(study)}"))
            say(f"Study {study}: the results are in {listing(folders)}.")

    @hook_impl(trylast=True)
    def on_pipeline_error(self, error: BaseException, run_params: dict[str, Any]) -> None:
        """End the run with the `error`, from which MLflow gets its status, and release the lock."""
        run = self._runs.pop(run_params["run_id"])
        run.resources.__exit__(type(error), error, error.__traceback__)

    def interrupt(self, study: str | None = None) -> None:
        """End this thread's open runs as killed, or only its run of `study`.

        This is needed because Kedro calls no hook on Ctrl-C.
        """
        for run_id, run in list(self._runs.items()):
            if run.thread == threading.get_ident() and study in (None, run.parameters.name):
                self.on_pipeline_error(KeyboardInterrupt(), {"run_id": run_id})


def _is_report(dataset_name: str) -> bool:
    return dataset_name.endswith("report")


def _set_job_cache(catalog: Any, parameters: Parameters, root: Path, study: str) -> None:
    """Let the nodes cache their jobs among the study's data, unless the user names a folder."""
    cache = parameters.compute.cache or str(root / "data" / "04_feature" / study / "jobs")
    catalog.save("params:compute", parameters.compute.changed({"cache": cache}))


def _tags(run_params: dict[str, Any]) -> dict[str, str]:
    """Return the MLflow tags that name a run's pipelines and its Kedro environment."""
    return {
        "pipeline": ",".join(run_params["pipeline_names"] or ["__default__"]),
        "env": run_params["env"] or "local",
    }


def _study_run(run_params: dict[str, Any], parameters: Parameters) -> StudyRun:
    """Return what `kedro viz` needs to know of a run to show its study."""
    pipeline_names = list(run_params["pipeline_names"] or ["__default__"])
    values = parameters.model_dump(mode="json")
    return StudyRun(parameters.name, run_params["env"], pipeline_names, values)


@contextmanager
def _study_lock(root: Path, study: str) -> Iterator[Path]:
    """Hold the study's lock and yield its file's path. Refuse to go on if another run holds it."""
    path = root / "data" / ".locks" / f"{study}.lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"The study '{study}' is running already. Wait for it, or set another study=."
        ) from None
    with lock:
        yield path
