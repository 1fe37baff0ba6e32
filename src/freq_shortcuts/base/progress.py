"""Progress and messages, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

Advance = Callable[[int], None]
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_SECONDS_BETWEEN_LINES = 30


def say(message: str) -> None:
    """Tell the user something. Set `console.quiet` to silence this and the progress bars."""
    console.print(message)


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


@contextmanager
def progress(title: str, total: int) -> Iterator[Advance]:
    """A bar on a terminal, and in a log a line every half minute. Both show the time left.

    With no `title`, nothing is shown.
    """
    if title and console.is_terminal and not console.quiet:
        columns = (TextColumn(title, markup=False), BarColumn(), TaskProgressColumn())
        with Progress(*columns, TimeRemainingColumn(), console=console, transient=True) as bar:
            task = bar.add_task(title, total=total)
            yield lambda count: bar.advance(task, count)
        return
    start = shown = time.monotonic()
    done = 0

    def advance(count: int) -> None:
        nonlocal done, shown
        done += count
        now = time.monotonic()
        if title and now - shown >= _SECONDS_BETWEEN_LINES and 0 < done < total:
            left = (now - start) * (total - done) / done
            say(f"{title}: {done / total:.0%}, about {duration(left)} left")
            shown = now

    yield advance
