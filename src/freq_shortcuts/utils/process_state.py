"""Changing the state of the caller's process for a while, and putting it back."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def silenced(*names: str, level: int = logging.ERROR) -> Iterator[None]:
    """The loggers `names` say nothing below `level`. Import their libraries first."""
    with ExitStack() as restore:
        for logger in map(logging.getLogger, names):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(level)
        yield


@contextmanager
def environment(**values: str | None) -> Iterator[None]:
    """With these variables set, or for None, unset."""

    def put(name: str, value: str | None) -> None:
        os.environ.pop(name, None) if value is None else os.environ.update({name: value})

    with ExitStack() as restore:
        for name, value in values.items():
            restore.callback(put, name, os.environ.get(name))
            put(name, value)
        yield
