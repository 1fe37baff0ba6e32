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
_SECONDS_BETWEEN_CHECKS = 5.0


class _SchedulerLost(InputError):
    pass


class _Resident(distributed.WorkerPlugin):
    """Dask gives it to every worker, also to one that joins or restarts later."""

    def __init__(self, recipe: bytes, threads: int | None) -> None:
        self.recipe, self.threads, self.version = recipe, threads, VERSION
        self.evaluator: Evaluator | None = None

    def setup(self, worker: distributed.Worker) -> None:
        self.busy = threading.Lock()

    def started(self, worker: distributed.Worker) -> Evaluator:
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
                device = f"cuda:{int(str(worker.name)) % torch.cuda.device_count()}"
                settings = settings.changed({"device": device})
        self.evaluator = evaluator = build(settings=settings)
        return evaluator


def _on_worker(plugin: str, function: Callable[..., T], *arguments: Any) -> T:
    worker = distributed.get_worker()
    resident = worker.plugins[plugin]
    assert isinstance(resident, _Resident)
    with resident.busy:
        return function(resident.started(worker), *arguments)


class Cluster:
    """The scheduler at the address in the evaluator's settings, or that many local workers."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._plugin, self._open = f"freq_shortcuts-{uuid.uuid4().hex}", ExitStack()
        self._deserted = False
        self.close = weakref.finalize(self, self._open.close)
        try:
            self._start(evaluator)
        except BaseException:
            self.close()
            raise

    def _start(self, evaluator: Evaluator) -> None:
        where, threads = evaluator.settings.cluster, None
        try:
            recipe = cloudpickle.dumps((evaluator.rebuild, evaluator.settings))
        except Exception as error:
            raise InputError(
                f"The model can't be sent to workers ({error}). Leave out compute.cluster."
            ) from None
        warnings.filterwarnings("ignore", "Sending large graph")  # a job's images
        self._open.enter_context(_quiet_logs())
        if isinstance(where, int):
            threads = max(1, torch.get_num_threads() // where)
            where = self._open.enter_context(_local_cluster(where))
        try:
            client = distributed.Client(where, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(
                f"compute.cluster is '{where}', but no Dask scheduler answers there. Give its "
                "address, such as tcp://HOST:8786, or a number of local workers."
            ) from None
        self._open.callback(client.close)
        self._client = client
        with self._connected():
            if not client.nthreads():
                say("Waiting for the cluster's first worker.")
                client.wait_for_workers(1)
        try:
            with self._connected():
                client.register_plugin(_Resident(recipe, threads), self._plugin)
            self._open.callback(_dismiss, client, self._plugin)
            self.run(_ready)
        except _SchedulerLost:
            raise
        except Exception as error:
            raise InputError(
                f"A worker can't run the model ({error}). Give every worker this release of "
                "freq_shortcuts, and the model's code."
            ) from None
        workers = self.size
        say(f"Working on a cluster of {workers} worker{'s' * (workers > 1)}.")

    @contextmanager
    def _connected(self) -> Iterator[None]:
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
        with self._connected():
            return max(1, len(self._client.nthreads()))

    def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """`function(evaluator, *arguments)`. If its worker dies, Dask runs it on another."""
        packed = cloudpickle.dumps((function, arguments))  # or Dask would search them for tasks
        try:
            with self._connected():
                job = self._client.submit(_on_worker, self._plugin, _unpacked, packed, pure=False)
                result: T = self._awaited(job)
        except distributed.KilledWorker:
            raise InputError(
                "One job killed several workers. Give them more memory, or lower "
                "compute.batch_size."
            ) from None
        return result

    def _awaited(self, job: distributed.Future) -> Any:
        while not job.done():
            with suppress(TimeoutError):
                return job.result(_SECONDS_BETWEEN_CHECKS)
            deserted = not self._client.nthreads()
            told, self._deserted = self._deserted, deserted
            if deserted and not told:
                say("The cluster has no worker left. Waiting for one to join.")
        return job.result()


@contextmanager
def _quiet_logs() -> Iterator[None]:
    """Dask logs each connection, and calls an orderly end a loss. A DEBUG level is kept."""
    with ExitStack() as restore:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            if logger.level != logging.DEBUG:
                restore.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL)
        yield


def _local_cluster(workers: int) -> Any:
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=None,
        silence_logs=logging.CRITICAL,
    )


def _unpacked(evaluator: Evaluator, packed: bytes) -> Any:
    function, arguments = cloudpickle.loads(packed)
    return function(evaluator, *arguments)


def _ready(_: Evaluator) -> None:
    """Building the evaluator is all that it takes."""


def _dismiss(client: Any, plugin: str) -> None:
    with suppress(OSError, RuntimeError):  # the scheduler may be gone
        if client.status == "running":
            client.unregister_worker_plugin(plugin)
