"""One MLflow run, from its start to its true end."""

import getpass
import json
import os
import platform
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from freq_shortcuts.utils.errors import InputError, NothingToDo
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.folders import lock_on
from freq_shortcuts.utils.process_state import silenced
from freq_shortcuts.utils.progress import say
from freq_shortcuts.utils.version import versions

if TYPE_CHECKING:
    from mlflow import MlflowClient

_LONGEST_VALUE = 5000
_DESCRIPTION = "mlflow.note.content"


@dataclass(frozen=True)
class TrackedRun:
    """Without `paths`, it records no name of the user's image files."""

    client: "MlflowClient"
    id: str
    paths: bool = True

    def log_settings(self, settings: Mapping[str, Any]) -> None:
        """Nested settings become parameters with dotted names, which can be searched."""
        from mlflow.entities import Param

        params = [Param(key, text[:_LONGEST_VALUE]) for key, text in _flat(settings)]
        self.client.log_batch(self.id, params=params)

    def log_tags(self, tags: Mapping[str, str]) -> None:
        from mlflow.entities import RunTag

        entries = [RunTag(key, text[:_LONGEST_VALUE]) for key, text in tags.items()]
        self.client.log_batch(self.id, tags=entries)

    def log_metrics(self, metrics: Iterable[tuple[str, float, int]]) -> None:
        """Each is a name, a value and a step."""
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        entries = [Metric(key, float(v), now, int(step)) for key, v, step in metrics if pd.notna(v)]
        self.client.log_batch(self.id, metrics=entries)

    def log_dataset(self, name: str, digest: str, location: str) -> None:
        from mlflow.entities import Dataset, DatasetInput, InputTag

        dataset = Dataset(
            name, digest, "local", json.dumps({"uri": location if self.paths else name})
        )
        purpose = InputTag("mlflow.data.context", "training" if "train" in name else "evaluation")
        self.client.log_inputs(self.id, [DatasetInput(dataset, [purpose])])

    def describe(self, text: str) -> None:
        """Put `text` at the top of the description, which the run's first page shows."""
        earlier = self.client.get_run(self.id).data.tags.get(_DESCRIPTION, "")
        self.log_tags({_DESCRIPTION: f"{text}\n\n{earlier}"})

    def log_child(
        self,
        name: str,
        tags: Mapping[str, str],
        settings: Mapping[str, Any],
        rates: Mapping[str, float],
    ) -> None:
        experiment = self.client.get_run(self.id).info.experiment_id
        made = self.client.create_run(
            experiment, None, {**tags, "mlflow.parentRunId": self.id}, name
        )
        (child := TrackedRun(self.client, made.info.run_id)).log_settings(settings)
        child.log_metrics((key, value, 0) for key, value in rates.items())
        self.client.set_terminated(child.id)

    def log_file(self, path: Path, folder: str | None) -> None:
        self.client.log_artifact(self.id, str(path), folder)


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        # The keys of a class map are the user's text, which a parameter's name can't hold.
        if isinstance(value, Mapping) and not key.endswith(("class_map", "label_threshold")):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield f"{prefix}{key}", text


@contextmanager
def quiet_mlflow() -> Iterator[None]:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    import mlflow  # which sets up its logger

    with silenced(mlflow.__name__):
        yield


def _open_experiment(root: Path) -> tuple["MlflowClient", str]:
    """Return a client of the workspace's store and the experiment's id, and say how to view it."""
    from mlflow import MlflowClient, MlflowException

    from freq_shortcuts.tracking.databases import without_credentials
    from freq_shortcuts.tracking.experiments import experiment_id
    from freq_shortcuts.tracking.stores import DATABASE, store_for

    with lock_on(root / DATABASE):  # two first runs at once would both create the tables
        store = store_for(root)
        try:
            client = MlflowClient(store.uri)
            experiment = experiment_id(client, store.artifacts)
        except MlflowException as error:
            if "disk is full" in str(error):
                raise
            raise InputError(
                f"MLflow's store {without_credentials(store.uri)} can't be used "
                f"({str(error).splitlines()[0][:200]}). Let MLFLOW_TRACKING_URI name another "
                "database or a server, such as sqlite:///audits.db."
            ) from None
    say(store.how_to_view())
    return client, experiment


def _run_page(root: Path, study: str, pipeline: str, command: str) -> dict[str, str]:
    """The tags that MLflow shows as a run's source, user and description."""
    note = f"The pipeline `{pipeline}` of the study `{study}`." + f"\n\n    {command}" * bool(
        command
    )
    tags = {"mlflow.source.name": command.partition(" -")[0][:250] or "KedroSession"}
    tags |= {"mlflow.source.type": "LOCAL", _DESCRIPTION: note[:_LONGEST_VALUE]}
    with suppress(OSError, KeyError):  # a container's user may have no name
        tags["mlflow.user"] = getpass.getuser()
    with suppress(OSError, subprocess.CalledProcessError):
        asked = ["git", "rev-parse", "HEAD"]
        commit = subprocess.check_output(asked, cwd=root, stderr=subprocess.DEVNULL, text=True)
        tags["mlflow.source.git.commit"] = commit.strip()
    return tags


@contextmanager
def tracked_run(
    root: Path, study: str, lock: Path, tags: Mapping[str, str], command: str, paths: bool = True
) -> Iterator[TrackedRun]:
    """The caller holds the study's `lock`, so any run of it that still looks alive is dead."""
    with quiet_mlflow():
        yield from _run(root, study, lock, tags, command, paths)


def _run(
    root: Path, study: str, lock: Path, tags: Mapping[str, str], command: str, paths: bool
) -> Iterator[TrackedRun]:
    client, experiment = _open_experiment(root)
    owner = fingerprint(platform.node(), str(lock))
    for dead in client.search_runs([experiment], f"status = 'RUNNING' and tags.lock = '{owner}'"):
        client.set_terminated(dead.info.run_id, "KILLED")
    known = {f"version.{name}": version for name, version in versions().items()}
    all_tags = {"study": study, "lock": owner, **known, **tags}
    all_tags |= _run_page(root, study, tags["pipeline"], command)
    all_tags["study_key"] = key = fingerprint(study)[:12]  # a name may hold what a filter can't
    earlier = client.search_runs([experiment], f"tags.study_key = '{key}'", max_results=1)
    number = int(earlier[0].data.tags["study_run"]) + 1 if earlier else 1
    name, all_tags["study_run"] = f"{study} #{number}: {tags['pipeline'].strip('_')}", str(number)
    run = TrackedRun(client, client.create_run(experiment, None, all_tags, name).info.run_id, paths)
    try:
        yield run
    except NothingToDo:
        client.set_terminated(run.id, "FINISHED")
        raise
    except Exception as error:
        with suppress(Exception):  # on a full disk, which is the error to report
            run.log_tags({"error": str(error) if paths else type(error).__name__})
            client.set_terminated(run.id, "FAILED")
        raise
    except BaseException:
        client.set_terminated(run.id, "KILLED")
        raise
    client.set_terminated(run.id, "FINISHED")
