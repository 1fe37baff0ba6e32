"""Long work as small jobs, each stored as it ends, so that a killed run loses only one."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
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


class JobRunner:
    """Runs jobs here, or once it is connected, on the cluster that the evaluator's settings name.

    A job is a function of an evaluator and further arguments, whose result `write_record` can
    store. `evaluations` counts what the results cost, whether computed now or found in the cache.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.evaluations = evaluator, 0
        self.turn = threading.RLock()  # for those who share it: one uses every core
        self._cluster: Cluster | None = None
        self._classes_at_once, self._counting = 1, threading.Lock()
        self._written: set[Path] = set()
        self._resumed = False

    def connect(self) -> None:
        if self.evaluator.settings.cluster is not None and not self._cluster:
            from freq_shortcuts.models import cluster

            self._cluster = cluster.Cluster(self.evaluator)

    def close(self) -> None:
        """Leave the cluster. Any further job runs here."""
        if self._cluster:
            self._cluster.close()
        self._cluster = None

    def run(self, job: Callable[..., T], *arguments: Any) -> T:
        path, done = self._path(job, arguments), None
        with suppress(InputError):
            done = path and read_record(path)
        if not done:
            if self._cluster:
                done = self._cluster.run(counted, job, arguments)
            else:
                done = counted(self.evaluator, job, arguments)
            if path:
                self._written.add(path)
                write_record(path, done)
        with self._counting:
            if path and path not in self._written and not self._resumed:
                self._resumed = True
                say("Reusing the stored jobs of an earlier run, so this one will be shorter.")
            self.evaluations += done[1]
        return done[0]

    def map(self, job: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        width = math.ceil(self._width() / self._classes_at_once)
        return _in_order(lambda arguments: self.run(job, *arguments), tasks, width)

    def each_class(self, work: Callable[[int], T], title: str = "") -> list[T]:
        """`work(label)` for every class. It may run jobs, and on a cluster several run at once."""
        classes, results = len(self.evaluator.outputs), []
        self._classes_at_once = min(classes, self._width())
        try:
            with progress(title, classes) as advance:
                for result in _in_order(work, range(classes), self._classes_at_once):
                    results.append(result)
                    advance(1)
        finally:
            self._classes_at_once = 1
        return results

    def _width(self) -> int:
        """Jobs under way at once: one that a worker runs, and one that is on its way there."""
        return 2 * self._cluster.size if self._cluster else 1

    def _path(self, job: Callable[..., Any], arguments: tuple[Any, ...]) -> Path | None:
        cache = self.evaluator.settings.cache
        if cache is None or self.evaluator.fingerprint is None:
            return None
        key = fingerprint(source_fingerprint(), self.evaluator.fingerprint, job, arguments)
        return Path(cache).expanduser() / f"{job.__name__}-{key}.safetensors"


def counted(
    evaluator: Evaluator, job: Callable[..., T], arguments: tuple[Any, ...]
) -> tuple[T, int]:
    before = evaluator.evaluations
    return job(evaluator, *arguments), evaluator.evaluations - before


def _in_order(function: Callable[[T], U], items: Iterable[T], width: int) -> Iterator[U]:
    """Like `map`, with `width` calls under way. Items are taken only as they are needed."""
    if width == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(width)
    waiting: deque[Future[U]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) == width:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
