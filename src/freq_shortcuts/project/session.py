"""The Kedro session, which hands a run to the runner of one study or of a grid."""

import shlex
import sys
from pathlib import Path
from typing import Any, Self

from kedro.framework.project import pipelines
from kedro.framework.session import KedroSession
from kedro.runner import SequentialRunner

from freq_shortcuts.base.config import merged
from freq_shortcuts.base.errors import InputError, listing, suggestion
from freq_shortcuts.project.grid_runner import GRID_REPORT, GridRunner
from freq_shortcuts.project.runner import Study, StudyRunner

_SLICES = "tags node_names from_nodes to_nodes from_inputs to_outputs namespaces".split()


class StudySession(KedroSession):
    tracking_folder: Path | None = None  # of mlflow.db, if not the project's root
    command: str | None = None  # that reproduces the run, if not `kedro run`

    def run(  # type: ignore[override]
        self,
        pipeline_name: str | None = None,
        pipeline_names: list[str] | None = None,
        runner: Any = None,
        parent_tags: dict[str, str] | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        if runner is not None and not isinstance(runner, SequentialRunner):
            raise InputError("The nodes share one model and use every core. Leave out --runner.")
        names = _known(sorted([pipeline_name] if pipeline_name else pipeline_names or []))
        study = self._study(names, parent_tags or {})
        if "mitigation" in names:
            if study.parameters.grid is not None:
                raise InputError("A grid can't be mitigated. Leave out --env.")
            typed = merged({}, self.store.get("runtime_params", {}))
            self._store["runtime_params"] = study.parameters.for_mitigation(typed)
            study = self._study(names, parent_tags or {})
        if ("comparison" in names) != bool(study.parameters.compare):
            raise InputError("Give --pipeline comparison and compare=[STUDY,STUDY] together.")
        if study.parameters.grid is not None:
            if any(options.get(key) for key in _SLICES):
                raise InputError("A grid runs whole pipelines. Choose them with --pipeline alone.")
            typed = merged({}, self.store.get("runtime_params", {}))
            runner = GridRunner(study, names, typed, self._session_with)
            return super().run(pipeline_names=[GRID_REPORT], runner=runner)
        if GRID_REPORT in names:
            raise InputError(
                "No grid is declared. Use --env paper_cpu, or see docs/experiments.md."
            )
        return super().run(pipeline_names=names, runner=StudyRunner(study), **options)

    def _study(self, names: list[str], tags: dict[str, str]) -> Study:
        parameters = self._get_config_loader().parameters  # type: ignore[attr-defined]
        pipeline, env = ",".join(names) or "__default__", self.store.get("env") or "local"
        tags = {"pipeline": pipeline, "env": env} | tags
        if commit := self.store.get("git", {}).get("commit_sha"):
            tags["mlflow.source.git.commit"] = commit
        command = shlex.join(["kedro", *sys.argv[1:]]) if "cli" in self.store else ""
        store = self.tracking_folder or self._project_path
        return Study(self._project_path, store, parameters, tags, self.command or command)

    def _session_with(self, values: dict[str, Any]) -> Self:
        return self.create(  # type: ignore[return-value]
            self._project_path, False, self.store.get("env"), values, self._conf_source
        )


def _known(names: list[str]) -> list[str]:
    pipelines.set_requested(None)
    for name in names:
        if name not in pipelines:
            known = [key for key in pipelines if key != "__default__"]
            hint = suggestion(name, known) or f" Use one of {listing(known)}."
            raise InputError(f"There is no pipeline '{name}'.{hint}")
    return names
