"""Progress and messages, on standard error."""

import io
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

from freq_shortcuts.utils.memory import release_freed_memory

T = TypeVar("T")
Advance = Callable[[int], None]
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_RELEASES = 7.0, 20.0


@dataclass
class _Display:
    """The runs of several threads share one."""

    bars: Progress = field(default_factory=lambda: Progress(console=console, transient=True))
    lock: threading.Lock = field(default_factory=threading.Lock)
    users: int = 0
    spoken: float = 0.0
    released: float = 0.0
    said: set[str] = field(default_factory=set)


_SHOWN = _Display()


def escape_unencodable_output() -> None:
    """Make standard output escape what its encoding lacks, as standard error always does.

    On Windows, redirected output is written in a code page, which has no σ and few of the
    letters that a class's name may hold.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(message: str) -> None:
    """Tell the user something."""
    _SHOWN.spoken = time.monotonic()
    console.print(message)


def say_once(message: str) -> None:
    """For what several steps of one run find out, each by itself."""
    if message not in _SHOWN.said:
        say(message)
    if _SHOWN.users:
        _SHOWN.said.add(message)


@contextmanager
def quietly(quiet: bool = True) -> Iterator[None]:
    """With no messages and no progress."""
    before, console.quiet = console.quiet, console.quiet or quiet
    try:
        yield
    finally:
        console.quiet = before


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


@contextmanager
def display() -> Iterator[None]:
    """The span of a run, within which `say_once` remembers."""
    with _SHOWN.lock:
        _SHOWN.users += 1
        if _SHOWN.users == 1:
            _SHOWN.spoken = time.monotonic()
    try:
        yield
    finally:
        with _SHOWN.lock:
            _SHOWN.users -= 1
            if not _SHOWN.users:
                _SHOWN.said = set()


@contextmanager
def progress(title: str, total: int) -> Iterator[Advance]:
    """A bar on a terminal, and in a log a line every few seconds. With no `title`, neither."""
    bars, live = _SHOWN.bars, console.is_terminal and not console.quiet
    with _SHOWN.lock:
        number = bars.add_task(title, total=total, visible=bool(title))
        task = bars.tasks[-1]
        if live:
            bars.start()

    def advance(count: int) -> None:
        bars.advance(number, count)
        if (now := time.monotonic()) - _SHOWN.released >= _SECONDS_BETWEEN_RELEASES:
            _SHOWN.released = now
            release_freed_memory()  # every long loop comes by here
        if title and not live and now - _SHOWN.spoken >= _SECONDS_BETWEEN_LINES:
            left = f", about {duration(task.time_remaining)} left" if task.time_remaining else ""
            say(f"{title}: {task.percentage:.0f}%{left}")

    try:
        with display():
            yield advance
    finally:
        with _SHOWN.lock:
            bars.remove_task(number)
            if not bars.tasks and bars.live.is_started:
                bars.stop()


@contextmanager
def tracked(title: str, items: Collection[T]) -> Iterator[Iterator[T]]:
    """Gives the `items`, and advances after each."""

    def each(advance: Advance) -> Iterator[T]:
        for item in items:
            yield item
            advance(1)

    with progress(title, len(items)) as advance:
        yield each(advance)
