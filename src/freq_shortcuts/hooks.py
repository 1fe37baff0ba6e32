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
from freq_shortcuts.tracking.recording import record, record_images, record_report
from freq_shortcuts.tracking.runs import TrackedRun, tracked_run
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import escape_unencodable_output, say
from freq_shortcuts.utils.storage import remove_abandoned

# Where each report goes among the artifacts of the run, if not at the top.
_ARTIFACTS = {
    "after.report": "after",
    "after.comparison_report": "comparison",
    "inspection_report": "inspection",
}


@dataclass
class _Run:
    parameters: Parameters
    stamps: Stamps
    tracked: TrackedRun
    held: ExitStack  # its lock, and its MLflow run
    thread: int = field(default_factory=threading.get_ident)
    made: set[str] = field(default_factory=set)  # the outputs of the nodes that have run


class StudyHooks:
    def __init__(self) -> None:
        self._runs: dict[str, _Run] = {}
        atexit.register(self.interrupt)

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: Any
    ) -> None:
        parameters, root = (
            Parameters.parse(catalog.load("parameters")),
            Path(run_params["project_path"]),
        )
        study, pictures = parameters.name, parameters.audit.pictures
        escape_unencodable_output()  # for a KedroSession, whose nodes print too
        check_request(run_params, parameters)
        self.interrupt(study)
        with ExitStack() as held:
            lock = held.enter_context(_alone(root, study))
            remove_abandoned((root / "data").glob(f"0*/{glob.escape(study)}/**/.*.partial"))
            (stamps := Stamps(pipeline, catalog)).check(parameters.input_paths())
            check_inputs(pipeline, catalog, parameters)
            cache = parameters.compute.cache or str(root / "data" / "04_feature" / study / "jobs")
            catalog.save("params:compute", parameters.compute.changed({"cache": cache}))
            catalog.save("command", command := command_line() * pictures)
            names = ",".join(run_params["pipeline_names"] or ["__default__"])
            tags = {"pipeline": names, "env": run_params["env"] or "local"}
            tracked = held.enter_context(
                tracked_run(workspace_of(root), study, lock, tags, command, pictures)
            )
            tracked.log_settings(parameters.for_the_record())
            if run_params.get("only_missing_outputs"):
                for name in stamps.outdated():
                    catalog[name] = OutdatedDataset(stamps.datasets[name])
            self._runs[run_params["run_id"]] = _Run(parameters, stamps, tracked, held.pop_all())

    @hook_impl
    def before_node_run(self, node: Node, inputs: dict[str, Any], run_id: str) -> None:
        run = self._runs[run_id]
        run.stamps.clear(node.outputs)
        if "classifier" in node.outputs:
            record_images(run.tracked, inputs["images"], run.parameters.locations)
        for name in (
            inputs if not node.outputs else ()
        ):  # it announces a report, which is now written
            if name.endswith("report"):
                folder = run.stamps.datasets[name].location
                record_report(run.tracked, folder, _ARTIFACTS.get(name, ""))

    @hook_impl
    def after_node_run(self, outputs: dict[str, Any], run_id: str) -> None:
        run = self._runs[run_id]
        run.made.update(outputs)
        for name, data in outputs.items():
            record(
                run.tracked,
                "own_model" if name == "classifier" and run.parameters.model else name,
                data,
            )

    @hook_impl
    def after_pipeline_run(self, run_params: dict[str, Any], pipeline: Pipeline) -> None:
        run, made = self._runs.pop(run_params["run_id"]), pipeline.all_outputs()
        with run.held:
            if "inspection" not in made:  # which reads every split, and may have no test images
                run.stamps.finish(run.made)
        if made and not any(name.endswith("report") for name in made):
            folders = sorted(
                Path(run_params["project_path"]).glob(f"data/0*/{glob.escape(run.parameters.name)}")
            )
            say(f"Study {run.parameters.name}: the results are in {listing(folders)}.")

    @hook_impl
    def on_pipeline_error(self, error: BaseException, run_params: dict[str, Any]) -> None:
        self._runs.pop(run_params["run_id"]).held.__exit__(type(error), error, error.__traceback__)

    def interrupt(self, study: str | None = None) -> None:
        """Kedro calls no hook on Ctrl-C, so end this thread's runs, or its run of `study`."""
        for run_id, run in list(self._runs.items()):
            if run.thread == threading.get_ident() and study in (None, run.parameters.name):
                self.on_pipeline_error(KeyboardInterrupt(), {"run_id": run_id})


@contextmanager
def _alone(root: Path, study: str) -> Iterator[Path]:
    path = root / "data" / ".locks" / f"{study}.lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"The study '{study}' is running already. Wait for it, or set another study=."
        ) from None
    with held:
        yield path
