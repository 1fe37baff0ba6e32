"""Evaluating on the workers of a Dask cluster, each of which is sent the model once."""

import logging
import threading
import uuid
import warnings
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

import torch

from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.utils.errors import InputError, missing_extra
from freq_shortcuts.utils.memory import keep_freed_memory
from freq_shortcuts.utils.progress import console, say
from freq_shortcuts.utils.version import VERSION

try:
    import cloudpickle
    import distributed
except ImportError:
    raise missing_extra("compute.cluster", "dask") from None

T = TypeVar("T")
_SECONDS_TO_CONNECT = 15
_SECONDS_BETWEEN_CHECKS = 5.0  # that a worker is left, while a job is awaited


class _SchedulerLost(InputError):
    """The scheduler stopped answering, which is no fault of the model or of a worker."""


class _EvaluatorPlugin(distributed.WorkerPlugin):
    """Keeps one evaluator on a worker. Dask gives it also to one that joins or restarts later.

    Args:
        recipe: the pickled pair of `Evaluator.rebuild` and its settings.
        threads: torch's threads on a local worker that we started, and None on any other.
    """

    def __init__(self, recipe: bytes, threads: int | None) -> None:
        self.recipe = recipe
        self.threads = threads
        self.version = VERSION  # of the process that sends the plugin
        self.evaluator: Evaluator | None = None

    def setup(self, worker: distributed.Worker) -> None:
        """Make the lock that lets one job run at a time. A lock can't be sent with the plugin."""
        self.busy = threading.Lock()

    def evaluator_on(self, worker: distributed.Worker) -> Evaluator:
        """Return this worker's evaluator, which is built on first use."""
        if self.evaluator is not None:
            return self.evaluator
        if self.version != VERSION:
            raise InputError(f"it has freq_shortcuts {VERSION}, not {self.version}")
        build, settings = cloudpickle.loads(self.recipe)
        if self.threads:  # a process of our own, which shares this machine with the other workers
            torch.set_num_threads(self.threads)
            keep_freed_memory()
            console.quiet = True
            if settings.device in ("auto", "cuda") and torch.cuda.is_available():
                gpu = int(str(worker.name)) % torch.cuda.device_count()
                settings = settings.changed({"device": f"cuda:{gpu}"})
        evaluator: Evaluator = build(settings=settings)
        self.evaluator = evaluator
        return evaluator


def _run_on_worker(plugin_name: str, packed: bytes) -> Any:
    """Return `function(evaluator, *arguments)` for the pickled pair `packed`, on a worker."""
    worker = distributed.get_worker()
    plugin = worker.plugins[plugin_name]
    assert isinstance(plugin, _EvaluatorPlugin)
    with plugin.busy:
        evaluator = plugin.evaluator_on(worker)
        function, arguments = cloudpickle.loads(packed)
        return function(evaluator, *arguments)


class Cluster:
    """A connection to Dask workers, each of which holds a copy of `evaluator`.

    Its settings give a scheduler's address, or a number of local workers to start. `close` leaves
    the cluster, and is also called when this object is collected or the program ends.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self._plugin_name = f"freq_shortcuts-{uuid.uuid4().hex}"
        self._cleanup = ExitStack()
        self._had_no_workers = False
        self.close = weakref.finalize(self, self._cleanup.close)
        try:
            self._start(evaluator)
        except BaseException:
            self.close()
            raise

    def _start(self, evaluator: Evaluator) -> None:
        """Start any local workers, connect, and send the model."""
        try:
            recipe = cloudpickle.dumps((evaluator.rebuild, evaluator.settings))
        except Exception as error:
            raise InputError(
                f"The model can't be sent to workers ({error}). Leave out compute.cluster."
            ) from None
        warnings.filterwarnings("ignore", "Sending large graph")  # a job's images
        self._cleanup.enter_context(_quiet_logs())
        scheduler = evaluator.settings.cluster
        threads = None
        if isinstance(scheduler, int):
            local_workers = scheduler
            threads = max(1, torch.get_num_threads() // local_workers)
            scheduler = self._cleanup.enter_context(_local_cluster(local_workers))
        self._connect(scheduler)
        self._install(_EvaluatorPlugin(recipe, threads))
        workers = self.size
        noun = "workers" if workers > 1 else "worker"
        say(f"Working on a cluster of {workers} {noun}.")

    def _connect(self, scheduler: Any) -> None:
        """Connect to an address or a local cluster, and wait until it has a worker."""
        try:
            self._client = distributed.Client(
                scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False
            )
        except (OSError, ValueError):
            raise InputError(
                f"compute.cluster is '{scheduler}', but no Dask scheduler answers there. Give its "
                "address, such as tcp://HOST:8786, or a number of local workers."
            ) from None
        self._cleanup.callback(self._client.close)
        with self._reporting_lost_scheduler():
            if not self._client.nthreads():
                say("Waiting for the cluster's first worker.")
                self._client.wait_for_workers(1)

    def _install(self, plugin: _EvaluatorPlugin) -> None:
        """Give every worker the plugin, and check that one of them can build its evaluator."""
        try:
            with self._reporting_lost_scheduler():
                self._client.register_plugin(plugin, self._plugin_name)
            self._cleanup.callback(_remove_plugin, self._client, self._plugin_name)
            self.run(_do_nothing)
        except _SchedulerLost:
            raise
        except Exception as error:
            raise InputError(
                f"A worker can't run the model ({error}). Give every worker this release of "
                "freq_shortcuts, and the model's code."
            ) from None

    @contextmanager
    def _reporting_lost_scheduler(self) -> Iterator[None]:
        """Turn an error that comes from a broken connection into `_SchedulerLost`."""
        try:
            yield
        except Exception as error:
            cut_off = isinstance(error, CancelledError | distributed.comm.CommClosedError)
            if not cut_off and self._client.status == "running":
                raise
            raise _SchedulerLost(
                "The Dask scheduler of compute.cluster stopped answering. Start it again, and "
                "repeat the run: stored jobs are reused."
            ) from None

    @property
    def size(self) -> int:
        """Return the number of workers at this moment, or 1 if there is none."""
        with self._reporting_lost_scheduler():
            return max(1, len(self._client.nthreads()))

    def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Return `function(evaluator, *arguments)`, computed on a worker.

        If that worker dies, Dask runs it on another.
        """
        packed = cloudpickle.dumps((function, arguments))  # or Dask would search them for tasks
        try:
            with self._reporting_lost_scheduler():
                job = self._client.submit(_run_on_worker, self._plugin_name, packed, pure=False)
                result: T = self._wait_for(job)
        except distributed.KilledWorker:
            raise InputError(
                "One job killed several workers. Give them more memory, or lower "
                "compute.batch_size."
            ) from None
        return result

    def _wait_for(self, job: distributed.Future) -> Any:
        """Return the job's result when it comes. Meanwhile, say so if the last worker leaves."""
        while not job.done():
            with suppress(TimeoutError):
                return job.result(_SECONDS_BETWEEN_CHECKS)
            no_workers = not self._client.nthreads()
            already_said = self._had_no_workers
            self._had_no_workers = no_workers
            if no_workers and not already_said:
                say("The cluster has no worker left. Waiting for one to join.")
        return job.result()


@contextmanager
def _quiet_logs() -> Iterator[None]:
    """Silence Dask's loggers within the block, unless they are set to DEBUG.

    Dask logs each connection, and calls an orderly end a loss.
    """
    with ExitStack() as restore:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            if logger.level != logging.DEBUG:
                restore.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL)
        yield


def _local_cluster(workers: int) -> Any:
    """Start that many worker processes, on loopback and with no dashboard."""
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=None,
        silence_logs=logging.CRITICAL,
    )


def _do_nothing(_: Evaluator) -> None:
    """Serve as a first job, which makes a worker build its evaluator."""


def _remove_plugin(client: Any, plugin_name: str) -> None:
    """Take our plugin, and so the model, off the workers."""
    with suppress(OSError, RuntimeError):  # the scheduler may be gone
        if client.status == "running":
            client.unregister_worker_plugin(plugin_name)
