"""Long work as small jobs, each stored as it ends, so that a killed run loses only one."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from torch import Tensor

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.fingerprints import fingerprint
from freq_shortcuts.base.progress import say
from freq_shortcuts.base.storage import read_tensors, write_tensors
from freq_shortcuts.base.version import VERSION
from freq_shortcuts.models.evaluator import Evaluator

if TYPE_CHECKING:
    from freq_shortcuts.models.cluster import Cluster

T = TypeVar("T")
U = TypeVar("U")
Result = dict[str, Any]  # of tensors, and of what JSON can hold
Job = Callable[..., Result]  # takes an evaluator, then the arguments of one task


class JobRunner:
    """Runs jobs here, or on the cluster that the evaluator's settings name.

    `evaluations` counts what the results cost, whether computed now or found in `cache`.
    """

    def __init__(self, evaluator: Evaluator, cache: Path | None = None) -> None:
        self.evaluator, self.cache, self.evaluations = evaluator, cache, 0
        self._cluster: Cluster | None = None
        self._classes_at_once, self._counting = 1, threading.Lock()
        self._written: set[Path] = set()
        self._resumed = False
        if evaluator.settings.cluster is not None:
            from freq_shortcuts.models import cluster

            self._cluster = cluster.Cluster(evaluator)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Leave the cluster. Any further job runs here."""
        if self._cluster:
            self._cluster.close()
        self._cluster = None

    def run(self, job: Job, *arguments: Any) -> Result:
        path = self._path(job, arguments)
        result = _stored(path)
        if result is None:
            if self._cluster:
                result = self._cluster.run(counted, job, arguments)
            else:
                result = counted(self.evaluator, job, arguments)
            if path:
                tensors = {key: v for key, v in result.items() if isinstance(v, Tensor)}
                rest = {key: v for key, v in result.items() if key not in tensors}
                self._written.add(path)
                write_tensors(path, "job", tensors, rest)
        with self._counting:
            if path and path not in self._written and not self._resumed:
                self._resumed = True
                say("Reusing the stored jobs of an earlier run, so this one will be shorter.")
            self.evaluations += int(result.pop("evaluations"))
        return result

    def map(self, job: Job, tasks: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
        width = math.ceil(self._width() / self._classes_at_once)
        return _in_order(lambda arguments: self.run(job, *arguments), tasks, width)

    def each_class(self, work: Callable[[int], T], classes: int) -> Iterator[T]:
        """`work(label)` for every class. It may run jobs, and on a cluster several run at once."""
        self._classes_at_once = min(classes, self._width())
        try:
            yield from _in_order(work, range(classes), self._classes_at_once)
        finally:
            self._classes_at_once = 1

    def _width(self) -> int:
        """Jobs under way at once: one that a worker runs, and one that is on its way there."""
        return 2 * self._cluster.size if self._cluster else 1

    def _path(self, job: Job, arguments: tuple[Any, ...]) -> Path | None:
        if self.cache is None or self.evaluator.fingerprint is None:
            return None
        key = fingerprint(VERSION, self.evaluator.fingerprint, job.__qualname__, arguments)
        return self.cache / f"{job.__name__}-{key}.safetensors"


def counted(evaluator: Evaluator, job: Job, arguments: tuple[Any, ...]) -> Result:
    before = evaluator.evaluations
    result = job(evaluator, *arguments)
    return result | {"evaluations": evaluator.evaluations - before}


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


def _stored(path: Path | None) -> Result | None:
    if path is None:
        return None
    try:
        tensors, rest = read_tensors(path, "job")
    except InputError:
        return None
    return tensors | rest
