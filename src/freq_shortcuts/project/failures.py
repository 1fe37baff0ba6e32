"""Telling a fault that the user can mend from a bug."""

import errno
import os
import re
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from freq_shortcuts.utils.errors import AuditWarning, InputError, NothingToDo
from freq_shortcuts.utils.memory import keep_freed_memory
from freq_shortcuts.utils.progress import display, escape_unencodable_output

_INTERRUPTED = 130  # the exit status by which shells report Ctrl-C: 128 and the number of SIGINT
_MLFLOW_RETRIES = "4"  # half a minute's wait for a lost server, where MLflow's 7 take four minutes
# MLflow wraps these two errors in its general exception, so only their texts tell them apart.
_FULL_DATABASE = "database or disk is full"
_LOST_SERVER = re.compile(r"API request to \S+/api/\S+/mlflow\S* failed with (timeout )?exception")
_REMEDIES = {
    errno.ENOSPC: "Free some disk space",
    errno.EDQUOT: "Free some disk space",
    errno.EACCES: "Check its permissions",
    errno.ENOTDIR: "Check the path",
    errno.EROFS: "Work in a folder that can be written to",
}


def user_message(error: BaseException | None) -> str | None:
    """Return the message for the user about `error`, or None if it is a bug.

    Its causes are searched too, since Kedro wraps errors in its own.
    """
    while error is not None:
        if isinstance(error, InputError):
            return str(error)
        if isinstance(error, OSError) and error.errno in _REMEDIES:
            file = f": {error.filename}" if error.filename else ""
            return f"{error.strerror}{file}. {_REMEDIES[error.errno]}, and run it again."
        if _FULL_DATABASE in str(error):
            return f"MLflow's store can't be written. {_REMEDIES[errno.ENOSPC]}, and run it again."
        if _LOST_SERVER.search(str(error)):
            return (
                "The MLflow server has stopped answering. Start it again, or unset "
                "MLFLOW_TRACKING_URI to use a local store. The same command goes on from here."
            )
        error = error.__cause__
    return None


@contextmanager
def plain_failures() -> Iterator[None]:
    """Run a command's work with warnings as single lines, and no stack trace unless for a bug.

    An error that the user can mend exits with 1. SIGTERM is treated as Ctrl-C.
    """
    keep_freed_memory()
    escape_unencodable_output()
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", _MLFLOW_RETRIES)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings(), display():
            warnings.showwarning = _show_warning
            for kind in (DeprecationWarning, FutureWarning):  # which only we can act on
                warnings.simplefilter("ignore", kind)
            yield
    except KeyboardInterrupt:
        click.echo("Interrupted. The same command goes on from here.", err=True)
        raise SystemExit(_INTERRUPTED) from None
    except NothingToDo as reason:
        click.echo(str(reason))
    except Exception as error:
        message = user_message(error)
        if message is None:
            raise
        click.echo(f"Error: {message}", err=True)
        raise SystemExit(1) from None


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    """Print a warning as one line, with its category unless it is one of ours."""
    if not issubclass(category, DeprecationWarning):  # Kedro turns these on when it is imported
        source = "" if issubclass(category, AuditWarning) else f" ({category.__name__})"
        click.echo(f"Warning{source}: {message}", err=True)
