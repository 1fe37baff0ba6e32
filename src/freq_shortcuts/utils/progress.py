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
Advance = Callable[[int], None]  # takes the number of further items that are done
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_SECONDS_BETWEEN_LINES = 7.0  # of progress, in a log
_SECONDS_BETWEEN_RELEASES = 20.0  # of freed memory
_SECONDS_PER_UNIT = {"days": 86400, "h": 3600, "min": 60}


@dataclass
class _Display:
    """The state of what is shown, which the runs of all threads share.

    Attributes:
        bars: Rich's progress bars.
        lock: guards `bars` and `open_blocks`.
        open_blocks: how many `display` blocks are open.
        last_message_time: when something was last said, or else the first block was opened.
        last_release_time: when freed memory was last given back.
        said: the messages that `say_once` won't repeat.
    """

    bars: Progress = field(default_factory=lambda: Progress(console=console, transient=True))
    lock: threading.Lock = field(default_factory=threading.Lock)
    open_blocks: int = 0
    last_message_time: float = 0.0
    last_release_time: float = 0.0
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
    _SHOWN.last_message_time = time.monotonic()
    console.print(message)


def say_once(message: str) -> None:
    """Tell the user something, unless it was already told within the open `display` block.

    It is for what several steps of one run find out, each by itself.
    """
    if message not in _SHOWN.said:
        say(message)
    if _SHOWN.open_blocks:
        _SHOWN.said.add(message)


@contextmanager
def quietly(quiet: bool = True) -> Iterator[None]:
    """Show no messages and no progress within the block, if `quiet`."""
    was_quiet = console.quiet
    console.quiet = was_quiet or quiet
    try:
        yield
    finally:
        console.quiet = was_quiet


def duration(seconds: float) -> str:
    """Return a time such as `3 min`, in the largest unit of which it holds at least two."""
    for unit, size in _SECONDS_PER_UNIT.items():
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


@contextmanager
def display() -> Iterator[None]:
    """Mark the span of a run, within which `say_once` remembers. Such blocks may be nested."""
    with _SHOWN.lock:
        _SHOWN.open_blocks += 1
        if _SHOWN.open_blocks == 1:
            _SHOWN.last_message_time = time.monotonic()
    try:
        yield
    finally:
        with _SHOWN.lock:
            _SHOWN.open_blocks -= 1
            if not _SHOWN.open_blocks:
                _SHOWN.said = set()


@contextmanager
def progress(title: str, total: int) -> Iterator[Advance]:
    """Show the progress of `total` items, and give the function that advances it.

    A terminal gets a bar, and a log a line every few seconds. With no `title`, neither does.
    """
    bars = _SHOWN.bars
    live = console.is_terminal and not console.quiet
    with _SHOWN.lock:
        task_id = bars.add_task(title, total=total, visible=bool(title))
        task = bars.tasks[-1]
        if live:
            bars.start()

    def advance(count: int) -> None:
        bars.advance(task_id, count)
        now = time.monotonic()
        if now - _SHOWN.last_release_time >= _SECONDS_BETWEEN_RELEASES:
            _SHOWN.last_release_time = now
            release_freed_memory()  # every long loop comes by here
        if title and not live and now - _SHOWN.last_message_time >= _SECONDS_BETWEEN_LINES:
            left = f", about {duration(task.time_remaining)} left" if task.time_remaining else ""
            say(f"{title}: {task.percentage:.0f}%{left}")

    try:
        with display():
            yield advance
    finally:
        with _SHOWN.lock:
            bars.remove_task(task_id)
            if not bars.tasks and bars.live.is_started:
                bars.stop()


@contextmanager
def tracked(title: str, items: Collection[T]) -> Iterator[Iterator[T]]:
    """Give an iterator over `items` that shows its progress under `title`."""

    def advancing(advance: Advance) -> Iterator[T]:
        for item in items:
            yield item
            advance(1)

    with progress(title, len(items)) as advance:
        yield advancing(advance)
