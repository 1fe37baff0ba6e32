"""Progress and messages, on standard error. A run has one display, with the time that is left."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from rich.console import Console
from rich.text import Text

from freq_shortcuts.base.memory import release_freed_memory

T = TypeVar("T")
Advance = Callable[[int], None]
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_LOOKS = 7.0, 0.25
_SECONDS_BETWEEN_RELEASES = 20
_FAIR_SAMPLE = 0.05  # of the work, which a run does before it tells the time


@dataclass
class _Task:
    """`reused` is the part of `done` that an earlier run had stored, and `idle` the time it took.

    Neither tells the pace of what is left. Until some work does, `guess` is the seconds for each.
    """

    title: str
    total: float
    done: float = 0.0
    reused: float = 0.0
    idle: float = 0.0
    seconds: float = 0.0
    guess: float = 0.0
    start: float = field(default_factory=lambda: time.monotonic())

    def left(self, seconds: float) -> float | None:
        worked, rest = self.done - self.reused, max(self.total - self.done, 0)
        if worked <= 0 or (self.reused and worked < _FAIR_SAMPLE * rest):
            return None
        return (seconds - self.idle) * rest / worked

    def countdown(self, now: float) -> float | None:
        """What was left at the latest advance, less the time since. None once that is used up."""
        then = self.left(self.seconds) or self.guess * (self.total - self.done)
        return max(then - (now - self.start - self.seconds), 0) or None

    def plus(self, part: "_Task", scale: float = 1.0) -> "_Task":
        done, reused = self.done + scale * part.done, self.reused + scale * part.reused
        return replace(self, done=done, reused=reused, idle=self.idle + part.idle)


@dataclass
class _Run:
    whole: _Task = field(default_factory=lambda: _Task("", 0))
    step: _Task | None = None  # its total is its share of the whole
    tasks: list[_Task] = field(default_factory=list)
    doing: str = "Starting"  # while there is no task
    reusing: bool = False
    spoken: float = field(default_factory=time.monotonic)
    shown: bool = False
    said: set[str] = field(default_factory=set)

    def line(self) -> str:
        now, step, task = time.monotonic(), self.step, next(iter(self.tasks[-1:]), None)
        text = f"{task.title}: {task.done / max(task.total, 1):.0%}" if task else self.doing
        if not (step and self.whole.total):
            left = task and task.countdown(now)
            return f"{text}, about {duration(left)} left in this step" if left else text
        whole = self.whole.plus(_furthest(step, task) if task else step)
        seconds = whole.seconds + now - step.start
        if task and (first := task.countdown(now)):  # its own pace is the best guide
            after = replace(whole, done=self.whole.done + step.total)
            left = first + (after.left(seconds + first) or 0)
        else:
            left = whole.left(seconds) if whole.done >= _FAIR_SAMPLE * whole.total else None
        text += f". In all: {min(whole.done / whole.total, 0.99):.0%}"
        return f"{text}, about {duration(left)} left" if left else text


def _furthest(step: _Task, task: _Task) -> _Task:
    """A step may have several tasks. It is as far as the furthest, so that it never goes back."""
    so_far = replace(step, done=0, reused=0, idle=0).plus(task, step.total / max(task.total, 1))
    return so_far if so_far.done >= step.done else step


_RUN = _Run()


def say(message: str) -> None:
    """Tell the user something. Set `console.quiet` to silence this and the progress display."""
    _RUN.spoken = time.monotonic()
    console.print(message)


def say_once(message: str) -> None:
    """For what several steps of one run find out, each by itself."""
    if message not in _RUN.said:
        say(message)
    if _RUN.shown:
        _RUN.said.add(message)


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


@contextmanager
def display() -> Iterator[None]:
    """A line that keeps changing on a terminal, and in a log a line every few seconds."""
    if _RUN.shown:
        yield
        return
    _RUN.shown, _RUN.spoken, ended = True, time.monotonic(), threading.Event()
    with ExitStack() as stack:
        live = console.is_terminal and not console.quiet
        status = stack.enter_context(console.status(Text(_RUN.line()))) if live else None

        def watch() -> None:
            while not ended.wait(_SECONDS_BETWEEN_LOOKS):
                if status:
                    status.update(Text(_RUN.line()))
                elif time.monotonic() - _RUN.spoken >= _SECONDS_BETWEEN_LINES:
                    say(_RUN.line())

        (watcher := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
            _RUN.shown, _RUN.doing, _RUN.said = False, _Run.doing, set()


def expect(cost: float) -> None:
    """A run starts whose steps will have this `cost` in all."""
    _RUN.whole = _Task("", cost)


def at_step(name: str) -> None:
    """For the display to show while nothing in the step counts its own progress."""
    _RUN.doing = f"At the step {name}"


@contextmanager
def step_of_the_run(cost: float) -> Iterator[None]:
    _RUN.step = step = _Task("", cost)
    try:
        yield
    finally:
        step, _RUN.step = _RUN.step or step, None
        _RUN.whole = _RUN.whole.plus(replace(step, done=cost))
        _RUN.whole.seconds += time.monotonic() - step.start


def reusing(stored: bool) -> None:
    """Whether the latest piece of work was `stored` by an earlier run."""
    _RUN.reusing = stored


@contextmanager
def progress(title: str, total: int, guess: float = 0.0) -> Iterator[Advance]:
    """With no `title`, nothing is shown. `guess` is the seconds that each of `total` may take."""
    task = _Task(title, total, guess=guess)

    def advance(count: int) -> None:
        before, task.seconds = task.seconds, time.monotonic() - task.start
        task.done += count
        if _RUN.reusing:
            task.reused, task.idle = task.reused + count, task.idle + task.seconds - before
        if task.seconds // _SECONDS_BETWEEN_RELEASES > before // _SECONDS_BETWEEN_RELEASES:
            release_freed_memory()  # every long loop comes by here

    if not title:
        yield advance
        return
    _RUN.reusing, _RUN.tasks = False, [*_RUN.tasks, task]
    try:
        with display():
            yield advance
    finally:
        _RUN.tasks = [other for other in _RUN.tasks if other is not task]
        if _RUN.step:
            _RUN.step = _furthest(_RUN.step, task)


@contextmanager
def tracked(title: str, items: Collection[T]) -> Iterator[Iterator[T]]:
    """Gives the `items`, and advances after each."""

    def each(advance: Advance) -> Iterator[T]:
        for item in items:
            yield item
            advance(1)

    with progress(title, len(items)) as advance:
        yield each(advance)
