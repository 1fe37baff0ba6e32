"""What every run gets: early checks, a lock, fresh results reused, and a record in MLflow."""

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

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.fingerprints import fingerprint
from freq_shortcuts.base.progress import at_step, expect, say
from freq_shortcuts.base.storage import remove_abandoned
from freq_shortcuts.datasets.base import KEPT
from freq_shortcuts.project.checks import check_inputs, check_request
from freq_shortcuts.project.freshness import Freshness
from freq_shortcuts.project.grids import Grid
from freq_shortcuts.project.launching import command_line, workspace_of
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.tracking.recording import Recorder
from freq_shortcuts.tracking.runs import tracked_run


@dataclass
class _Run:
    study: str
    freshness: Freshness
    recorder: Recorder | None = None
    thread: int = field(default_factory=threading.get_ident)
    held: ExitStack = field(default_factory=ExitStack)  # its locks, and its MLflow run


class StudyHooks:
    def __init__(self) -> None:
        self._runs: dict[str, _Run] = {}
        self._tags: dict[str, dict[str, str]] = {}  # for a grid's cell that is about to run
        atexit.register(self.interrupt)

    @hook_impl
    def after_context_created(self, context: Any) -> None:
        self._conf_source = context.config_loader.given_source

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: Any
    ) -> None:
        parameters, root = (
            Parameters.parse(catalog.load("parameters")),
            Path(run_params["project_path"]),
        )
        study, grid, pictures = parameters.name, parameters.grid, parameters.audit.pictures
        check_request(run_params, parameters)
        self.interrupt(study)
        with ExitStack() as held:
            # Different parts of a grid may run at once.
            lock = held.enter_context(
                _alone(root, study, fingerprint(grid.only)[:8] if grid else "")
            )
            remove_abandoned((root / "data").glob(f"0*/{glob.escape(study)}/**/.*.partial"))
            if run_params["pipeline_names"] == ["inspection"] and parameters.reads_every_split:
                catalog.get("unplanted_images").purpose = "any"  # none need be called test
            run = _Run(study, Freshness(pipeline, catalog))
            check_inputs(pipeline, catalog, parameters, run.freshness)
            expect(run.freshness.cost())
            cache = parameters.compute.cache or str(root / "data" / "04_feature" / study / "jobs")
            catalog.save("params:compute", parameters.compute.changed({"cache": cache}))
            catalog.save("command", command := command_line() * pictures)
            cells = grid and Grid(grid, parameters, run_params, self._conf_source)
            if not (grid and grid.estimate_only):
                names = ",".join(grid.pipelines if grid else run_params["pipeline_names"] or ())
                tags = {"pipeline": names or "__default__", "env": run_params["env"] or "local"}
                tags |= self._tags.pop(study, {})
                tracked = held.enter_context(
                    tracked_run(workspace_of(root), study, lock, tags, command, pictures)
                )
                tracked.log_settings(parameters.for_the_record())
                run.recorder = Recorder(tracked, run.freshness.stored)
                if cells:
                    cells.run(tracked.id, self._tags)
            if cells:
                held.enter_context(_alone(root, study, wait=True))
                catalog.save("cell_results", results := cells.results())
                run.freshness.stored["grid_report"].supplied = not results
            run.held, self._runs[run_params["run_id"]] = held.pop_all(), run

    @hook_impl
    def before_node_run(self, node: Node, inputs: dict[str, Any], run_id: str) -> dict[str, Any]:
        run = self._runs[run_id]
        at_step(node.name)
        for name, data in inputs.items():
            if run.recorder:
                run.recorder.record(name, data)
        return {node.inputs[0]: KEPT} if run.freshness.spares(node) else {}

    @hook_impl
    def after_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: Any
    ) -> None:
        run = self._runs.pop(run_params["run_id"])
        made = {name: run.freshness.stored.get(name) for name in sorted(pipeline.outputs())}
        with run.held:
            for name in filter(Recorder.wants, made) if run.recorder else ():
                run.recorder.record(name, catalog.load(name))  # type: ignore[union-attr]
        if made and not any(name.endswith("report") for name in pipeline.all_outputs()):
            folders = {d.filepath.parent for d in made.values() if d and not d.supplied}
            say(f"Study {run.study}: the results are in {listing(sorted(folders))}.")

    @hook_impl
    def on_pipeline_error(self, error: BaseException, run_params: dict[str, Any]) -> None:
        self._runs.pop(run_params["run_id"]).held.__exit__(type(error), error, error.__traceback__)

    def interrupt(self, study: str | None = None) -> None:
        """Kedro calls no hook on Ctrl-C, so end this thread's runs, or its run of `study`."""
        for run_id, run in list(self._runs.items()):
            if run.thread == threading.get_ident() and study in (None, run.study):
                self.on_pipeline_error(KeyboardInterrupt(), {"run_id": run_id})


@contextmanager
def _alone(root: Path, study: str, part: str = "", wait: bool = False) -> Iterator[Path]:
    path = root / "data" / ".locks" / f"{study}.lock{part}"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(path).acquire(blocking=wait)
    except filelock.Timeout:
        raise InputError(
            f"The study '{study}' is running already. Wait for it, or set another study=."
        ) from None
    with held:
        yield path
