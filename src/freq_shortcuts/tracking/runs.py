"""One MLflow run, from its start to its true end."""

import getpass
import json
import os
import platform
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from freq_shortcuts.auditing.verdicts.wording import quoted
from freq_shortcuts.tracking.errors import first_line, is_disk_full
from freq_shortcuts.tracking.first_page import FirstPage, Section
from freq_shortcuts.utils.errors import InputError, NothingToDo
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.folders import lock_on
from freq_shortcuts.utils.process_state import silenced
from freq_shortcuts.utils.progress import say
from freq_shortcuts.utils.version import versions

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from freq_shortcuts.tracking.stores import Store

_LONGEST_VALUE = 5000  # characters of a parameter or a tag, which is within MLflow's limits
_LONGEST_SOURCE_NAME = 250  # characters
_STUDY_KEY_DIGITS = 12  # of the fingerprint by which a study's runs are found
_DESCRIPTION = "mlflow.note.content"  # the tag that MLflow shows on a run's first page


class ChildRun(NamedTuple):
    """A child run has `settings` as its parameters, and `rates` as its metrics."""

    name: str
    tags: Mapping[str, str]
    settings: Mapping[str, Any]
    rates: Mapping[str, float]


@dataclass(frozen=True)
class TrackedRun:
    """This writes to one MLflow run. Without `paths`, it names none of the user's image files."""

    client: "MlflowClient"
    id: str
    paths: bool = True
    page: FirstPage = field(default_factory=FirstPage)

    def experiment_id(self) -> str:
        """Return the id of the experiment that the run belongs to."""
        return self.client.get_run(self.id).info.experiment_id

    def log_settings(self, settings: Mapping[str, Any]) -> None:
        """Record nested settings as parameters with dotted names, which can be searched."""
        from mlflow.entities import Param

        params = [Param(key, text[:_LONGEST_VALUE]) for key, text in _flattened(settings)]
        self.client.log_batch(self.id, params=params)

    def log_tags(self, tags: Mapping[str, str]) -> None:
        """Set the tags, each cut to a length that MLflow takes."""
        from mlflow.entities import RunTag

        entries = [RunTag(key, text[:_LONGEST_VALUE]) for key, text in tags.items()]
        self.client.log_batch(self.id, tags=entries)

    def log_metrics(self, metrics: Iterable[tuple[str, float, int]]) -> None:
        """Record metrics, each of which is a name, a value and a step. NaN is left out."""
        from mlflow.entities import Metric

        now_ms = int(time.time() * 1000)
        entries = [
            Metric(name, float(value), now_ms, int(step))
            for name, value, step in metrics
            if pd.notna(value)
        ]
        self.client.log_batch(self.id, metrics=entries)

    def log_dataset(self, name: str, digest: str, location: str) -> None:
        """Record a set of images as an input of the run, with its fingerprint `digest`."""
        from mlflow.entities import Dataset, DatasetInput, InputTag

        source = json.dumps({"uri": location if self.paths else name})
        dataset = Dataset(name, digest, "local", source)
        purpose = InputTag("mlflow.data.context", "training" if "train" in name else "evaluation")
        self.client.log_inputs(self.id, [DatasetInput(dataset, [purpose])])

    def describe(self, kind: str, section: Section) -> None:
        """Put the `section` about one `kind` of result on the first page, and tag its headline.

        The headline goes into the run's name too, which is in view in any layout of the page.
        """
        self.page.sections[kind] = section
        headline = self.page.shown()[0].headline
        self.log_tags({"headline": headline, _DESCRIPTION: self.page.markdown(_LONGEST_VALUE)})
        self.client.update_run(self.id, name=f"{self._first_name} ({headline})")

    @cached_property
    def _first_name(self) -> str:
        return str(self.client.get_run(self.id).info.run_name)

    def log_children(self, children: Sequence[ChildRun]) -> None:
        """Record finished runs below this one.

        MLflow lists the newest run first. So each child starts a millisecond before the one above
        it, which keeps this run at the top and the children in their order.
        """
        parent = self.client.get_run(self.id).info
        for place, (name, tags, settings, rates) in enumerate(children, 1):
            time_ms = parent.start_time - place
            child_tags = {**tags, "mlflow.parentRunId": self.id}
            created = self.client.create_run(parent.experiment_id, time_ms, child_tags, name)
            child = TrackedRun(self.client, created.info.run_id)
            child.log_settings(settings)
            child.log_metrics((key, value, 0) for key, value in rates.items())
            self.client.set_terminated(child.id, end_time=time_ms)

    def log_file(self, path: Path, folder: str | None) -> None:
        """Copy a file into a `folder` of the run's artifacts, or for None, to their top."""
        self.client.log_artifact(self.id, str(path), folder)


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each nested setting's dotted name after `prefix`, and its value as text."""
    for key, value in settings.items():
        # The keys of a class map are the user's text, which a parameter's name can't hold.
        if isinstance(value, Mapping) and not key.endswith(("class_map", "label_threshold")):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield f"{prefix}{key}", text


@contextmanager
def quiet_mlflow() -> Iterator[None]:
    """Keep MLflow from logging within the block, and turn off its telemetry and progress bars."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    import mlflow  # which sets up its logger

    with silenced(mlflow.__name__):
        yield


def _open_experiment(root: Path) -> tuple["MlflowClient", str, "Store"]:
    """Return a client of the workspace's store, the experiment's id, and the store."""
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
            if is_disk_full(error):
                raise
            raise InputError(
                f"MLflow's store {without_credentials(store.uri)} can't be used "
                f"({first_line(error)}). Let MLFLOW_TRACKING_URI name another "
                "database or a server, such as sqlite:///audits.db."
            ) from None
    return client, experiment, store


@contextmanager
def tracked_run(
    root: Path, study: str, lock: Path, tags: Mapping[str, str], command: str, paths: bool = True
) -> Iterator[TrackedRun]:
    """Yield a new MLflow run, which ends as finished, failed or killed, as the block does.

    Args:
        root: the workspace, whose store is used unless the user names another.
        study: the study's name.
        lock: the study's lock, which the caller holds. So any run of it that looks alive is dead.
        tags: further tags, among which must be `pipeline`.
        command: the command that started the run, or an empty text.
        paths: whether the run may name the user's files, as an error's message might.
    """
    with quiet_mlflow():
        client, experiment, store = _open_experiment(root)
        page = FirstPage(_footer(study, tags["pipeline"], command))
        first_tags = {**tags, _DESCRIPTION: page.markdown(_LONGEST_VALUE)}
        run_id = _start_run(client, experiment, root, study, lock, first_tags, command)
        run = TrackedRun(client, run_id, paths, page)
        how_to_view = store.how_to_view(experiment, run_id)
        try:
            yield run
        except NothingToDo:
            client.set_terminated(run.id, "FINISHED")
            say(how_to_view)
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
        say(how_to_view)


def _start_run(
    client: "MlflowClient",
    experiment: str,
    root: Path,
    study: str,
    lock: Path,
    tags: Mapping[str, str],
    command: str,
) -> str:
    """Create the study's next run in the `experiment`, and return its id. See `tracked_run`."""
    lock_key = fingerprint(platform.node(), str(lock))
    _end_dead_runs(client, experiment, lock_key)
    study_key = fingerprint(study)[:_STUDY_KEY_DIGITS]  # a name may hold what a filter can't
    number = _next_run_number(client, experiment, study_key)
    pipeline = tags["pipeline"]
    all_tags = {
        "study": study,
        "lock": lock_key,
        **{f"version.{package}": version for package, version in versions().items()},
        **tags,
        **_source_tags(root, command),
        "study_key": study_key,
        "study_run": str(number),
    }
    name = f"{study} #{number}: {pipeline.strip('_')}"
    return client.create_run(experiment, tags=all_tags, run_name=name).info.run_id


def _end_dead_runs(client: "MlflowClient", experiment: str, lock_key: str) -> None:
    """Mark as killed the runs that seem to be running under a lock that we now hold."""
    query = f"status = 'RUNNING' and tags.lock = '{lock_key}'"
    for dead in client.search_runs([experiment], query):
        client.set_terminated(dead.info.run_id, "KILLED")


def _next_run_number(client: "MlflowClient", experiment: str, study_key: str) -> int:
    """Return the number that follows that of the study's latest run, or 1 for its first."""
    latest = client.search_runs([experiment], f"tags.study_key = '{study_key}'", max_results=1)
    return int(latest[0].data.tags["study_run"]) + 1 if latest else 1


def _footer(study: str, pipeline: str, command: str) -> str:
    """Return the end of a run's description. The command is no block of code, which can't wrap."""
    footer = f"This is a run of the pipeline `{pipeline}` of the study {quoted(study)}."
    return f"{footer} Its command was {quoted(command)}." if command else footer


def _source_tags(root: Path, command: str) -> dict[str, str]:
    """Return the tags that MLflow shows as a run's source and user."""
    before_the_flags = command.partition(" -")[0]
    tags = {
        "mlflow.source.name": before_the_flags[:_LONGEST_SOURCE_NAME] or "KedroSession",
        "mlflow.source.type": "LOCAL",
    }
    with suppress(OSError, KeyError):  # a container's user may have no name
        tags["mlflow.user"] = getpass.getuser()
    with suppress(OSError, subprocess.CalledProcessError):  # there may be no git or no repository
        commit = subprocess.check_output(
            ["git", "rev-parse", "HEAD"], cwd=root, stderr=subprocess.DEVNULL, text=True
        )
        tags["mlflow.source.git.commit"] = commit.strip()
    return tags
