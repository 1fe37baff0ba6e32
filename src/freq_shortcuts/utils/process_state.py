"""Changing the state of the caller's process for a while, and putting it back."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def silenced(*names: str, level: int = logging.ERROR) -> Iterator[None]:
    """Keep the loggers `names` from saying anything below `level` within the block.

    Import their libraries first.
    """
    with ExitStack() as restore:
        for logger in map(logging.getLogger, names):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(level)
        yield


@contextmanager
def environment(**values: str | None) -> Iterator[None]:
    """Set these environment variables within the block. A value of None unsets one."""
    with ExitStack() as restore:
        for name, value in values.items():
            restore.callback(_set_variable, name, os.environ.get(name))
            _set_variable(name, value)
        yield


def _set_variable(name: str, value: str | None) -> None:
    """Set an environment variable, or for None, unset it."""
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
