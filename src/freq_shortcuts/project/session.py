"""A run of a study: planned, alone in its folders, and recorded."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
from kedro.framework.project import pipelines
from kedro.framework.session import KedroSession
from kedro.pipeline import Pipeline
from kedro.runner import SequentialRunner

from freq_shortcuts.base.errors import InputError, listing, suggestion
from freq_shortcuts.base.progress import say
from freq_shortcuts.project.freshness import Freshness
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.project.planning import check_inputs, planned
from freq_shortcuts.tracking.hooks import TrackingHooks
from freq_shortcuts.tracking.runs import tracked_run


class StudySession(KedroSession):
    def run(  # type: ignore[override]
        self,
        pipeline_name: str | None = None,
        pipeline_names: list[str] | None = None,
        runner: Any = None,
        **options: Any,
    ) -> dict[str, Any]:
        if runner is not None and not isinstance(runner, SequentialRunner):
            raise InputError("The nodes share one model and use every core. Leave out --runner.")
        names = sorted([pipeline_name] if pipeline_name else pipeline_names or [])
        pipelines.set_requested(None)
        for name in names:
            if name not in pipelines:
                known = [key for key in pipelines if key != "__default__"]
                hint = suggestion(name, known) or f" Use one of {listing(known)}."
                raise InputError(f"There is no pipeline '{name}'.{hint}")
        parameters = self._get_config_loader().parameters  # type: ignore[attr-defined]
        tags = {
            "pipeline": ",".join(names) or "__default__",
            "env": self.store.get("env") or "local",
        }
        if commit := self.store.get("git", {}).get("commit_sha"):
            tags["mlflow.source.git.commit"] = commit
        command = shlex.join(["kedro", *sys.argv[1:]]) if "cli" in self.store else ""
        runner = _StudyRunner(self._project_path, parameters, tags, command)
        return super().run(pipeline_names=names, runner=runner, **options)


class _StudyRunner(SequentialRunner):
    def __init__(
        self, root: Path, parameters: Parameters, tags: dict[str, str], command: str
    ) -> None:
        super().__init__()
        self.root, self.parameters, self.tags, self.command = root, parameters, tags, command

    def run(
        self,
        pipeline: Pipeline,
        catalog: Any,
        hook_manager: Any = None,
        run_id: str | None = None,
        only_missing_outputs: bool = False,
    ) -> dict[str, Any]:
        """With `only_missing_outputs`, nothing runs if all the stored outputs are fresh."""
        study, whole = self.parameters.name, pipelines["__default__"]
        freshness = Freshness(whole, catalog)
        with _alone(self.root, study) as lock:
            plan = planned(pipeline, whole, freshness)
            check_inputs(plan, catalog, self.parameters)
            # Fingerprints are taken before the work, so that a file edited during it looks stale.
            for name in filter(freshness.is_supplied, sorted(plan.inputs())):
                freshness.identity(name)
            stored = list(filter(freshness.path, plan.all_outputs()))
            if only_missing_outputs and all(map(freshness.is_fresh, stored)):
                say(f"Study {study} is up to date.")
                return {}
            catalog.save("command", self.command)
            with tracked_run(self.root, study, lock, self.tags) as run:
                run.log_settings(self.parameters.model_dump(mode="json") | {"study": study})
                hook_manager.register(freshness)
                hook_manager.register(TrackingHooks(run, freshness.path, freshness.identity))
                outputs = super().run(plan, catalog, hook_manager, run_id)
        if "report" not in stored:
            folders = {path.parent for name in stored if (path := freshness.path(name))}
            say(f"Study {study}: the results are in {listing(sorted(folders))}.")
        return outputs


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
