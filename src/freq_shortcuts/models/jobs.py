"""Long work as small jobs, each stored as it ends, so that a killed run loses only one."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import fingerprint, source_fingerprint
from freq_shortcuts.utils.progress import progress, say
from freq_shortcuts.utils.records import read_record, write_record

if TYPE_CHECKING:
    from freq_shortcuts.models.cluster import Cluster

T = TypeVar("T")
U = TypeVar("U")
_JOBS_PER_WORKER = 2  # one that the worker runs, and one that is on its way there


class JobRunner:
    """Runs jobs here, or once it is connected, on the cluster that the evaluator's settings name.

    A job is a function of an evaluator and further arguments, whose result `write_record` can
    store. `evaluations` counts what the results cost, whether computed now or found in the cache.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.evaluations = 0
        self.turn = threading.RLock()  # those who share a runner take turns: one uses every core
        self._cluster: Cluster | None = None
        self._classes_at_once = 1
        self._counting = threading.Lock()
        self._written: set[Path] = set()
        self._reuse_announced = False

    def connect(self) -> None:
        """Join the cluster that the settings name, unless there is none or it is joined already."""
        if self.evaluator.settings.cluster is not None and not self._cluster:
            from freq_shortcuts.models import cluster

            self._cluster = cluster.Cluster(self.evaluator)

    def close(self) -> None:
        """Leave the cluster. Any further job runs here."""
        if self._cluster:
            self._cluster.close()
        self._cluster = None

    def run(self, job: Callable[..., T], *arguments: Any) -> T:
        """Return `job(evaluator, *arguments)`, from the cache if it is stored there."""
        path = self._cache_path(job, arguments)
        outcome = _read_stored_job(path)
        if outcome is None:
            if self._cluster:
                outcome = self._cluster.run(counted, job, arguments)
            else:
                outcome = counted(self.evaluator, job, arguments)
            if path:
                self._written.add(path)
                write_record(path, outcome)
        result: T
        result, evaluations = outcome
        with self._counting:
            from_earlier_run = path is not None and path not in self._written
            if from_earlier_run and not self._reuse_announced:
                self._reuse_announced = True
                say("Reusing the stored jobs of an earlier run, so this one will be shorter.")
            self.evaluations += evaluations
        return result

    def map(self, job: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """Yield the job's result for each tuple of arguments in `tasks`, in their order."""
        at_once = math.ceil(self._jobs_at_once() / self._classes_at_once)
        return _concurrent_map(lambda arguments: self.run(job, *arguments), tasks, at_once)

    def each_class(self, work: Callable[[int], T], title: str = "") -> list[T]:
        """Return `work(label)` for every class, with a progress bar called `title`.

        `work` may run jobs. On a cluster, several classes are worked on at once.
        """
        n_classes = len(self.evaluator.outputs)
        results = []
        self._classes_at_once = min(n_classes, self._jobs_at_once())
        try:
            with progress(title, n_classes) as advance:
                for result in _concurrent_map(work, range(n_classes), self._classes_at_once):
                    results.append(result)
                    advance(1)
        finally:
            self._classes_at_once = 1
        return results

    def _jobs_at_once(self) -> int:
        """Return how many jobs must be under way to keep every worker busy."""
        return _JOBS_PER_WORKER * self._cluster.size if self._cluster else 1

    def _cache_path(self, job: Callable[..., Any], arguments: tuple[Any, ...]) -> Path | None:
        """Return the job's file, or None if there is no cache or the model has no fingerprint."""
        cache = self.evaluator.settings.cache
        if cache is None or self.evaluator.fingerprint is None:
            return None
        key = fingerprint(source_fingerprint(), self.evaluator.fingerprint, job, arguments)
        return Path(cache).expanduser() / f"{job.__name__}-{key}.safetensors"


def _read_stored_job(path: Path | None) -> tuple[Any, int] | None:
    """Return a stored job's result and its cost, or None if the file is missing or unreadable."""
    if path is None:
        return None
    try:
        return read_record(path)
    except InputError:
        return None


def counted(
    evaluator: Evaluator, job: Callable[..., T], arguments: tuple[Any, ...]
) -> tuple[T, int]:
    """Run the job, and return its result and the number of evaluations that it took."""
    before = evaluator.evaluations
    result = job(evaluator, *arguments)
    return result, evaluator.evaluations - before


def _concurrent_map(function: Callable[[T], U], items: Iterable[T], at_once: int) -> Iterator[U]:
    """Yield `function(item)` for each item in order, with `at_once` calls under way in threads.

    Items are taken only as they are needed.
    """
    if at_once == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(at_once)
    waiting: deque[Future[U]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) == at_once:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
