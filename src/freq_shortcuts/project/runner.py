"""A run of one study: planned, alone in its folders, and recorded."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
from kedro.framework.project import pipelines
from kedro.pipeline import Pipeline
from kedro.runner import SequentialRunner

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.progress import say
from freq_shortcuts.project.checks import check_inputs
from freq_shortcuts.project.freshness import Freshness
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.project.planning import is_finished, planned
from freq_shortcuts.tracking.hooks import TrackingHooks
from freq_shortcuts.tracking.runs import TrackedRun, tracked_run


@dataclass(frozen=True)
class Study:
    """`tags` go to the MLflow store in `store`, and `command` into the report."""

    root: Path
    store: Path
    parameters: Parameters
    tags: dict[str, str]
    command: str

    @contextmanager
    def alone(self, part: str = "", wait: bool = False) -> Iterator[Path]:
        """Different `part`s of a grid may run at once."""
        path = self.root / "data" / ".locks" / f"{self.parameters.name}.lock{part}"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(path).acquire(blocking=wait)
        except filelock.Timeout:
            raise InputError(
                f"The study '{self.parameters.name}' is running already. Wait for it, or set "
                "another study=."
            ) from None
        with held:
            yield path

    @contextmanager
    def recorded(
        self, lock: Path, catalog: Any, hook_manager: Any, freshness: Freshness
    ) -> Iterator[TrackedRun]:
        name = self.parameters.name
        catalog.save("command", self.command)
        with tracked_run(self.store, name, lock, self.tags) as run:
            run.log_settings(self.parameters.model_dump(mode="json") | {"study": name})
            hook_manager.register(TrackingHooks(run, freshness.path, freshness.identity))
            yield run


class StudyRunner(SequentialRunner):
    def __init__(self, study: Study) -> None:
        super().__init__()
        self.study = study

    def run(
        self,
        pipeline: Pipeline,
        catalog: Any,
        hook_manager: Any = None,
        run_id: str | None = None,
        only_missing_outputs: bool = False,
    ) -> dict[str, Any]:
        """With `only_missing_outputs`, nothing runs if all the stored outputs are fresh."""
        parameters, whole = self.study.parameters, pipelines["__default__"] + pipeline
        freshness = Freshness(whole, catalog)
        with self.study.alone() as lock:
            plan = planned(pipeline, whole, freshness)
            check_inputs(plan, catalog, parameters)
            # Fingerprints are taken before the work, so that a file edited during it looks stale.
            for name in filter(freshness.is_supplied, sorted(plan.inputs())):
                freshness.identity(name)
            if only_missing_outputs and is_finished(plan, freshness):
                say(f"Study {parameters.name} is up to date.")
                return {}
            with self.study.recorded(lock, catalog, hook_manager, freshness):
                hook_manager.register(freshness)
                outputs = super().run(plan, catalog, hook_manager, run_id)
        if not any(name.endswith("report") for name in plan.all_outputs()):
            folders = {path.parent for name in plan.all_outputs() if (path := freshness.path(name))}
            say(f"Study {parameters.name}: the results are in {listing(sorted(folders))}.")
        return outputs
