"""The error and the warning that users are meant to read."""

import difflib
from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """A file or setting can't be used. The message names it and the remedy."""


class NothingToDo(InputError):
    """The work that was asked for turns out to be needless. `result` is the audit that shows it."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class AuditWarning(UserWarning):
    """The work goes on, but its result may mislead."""


def input_error_in(error: BaseException | None) -> InputError | None:
    """`error` itself, or the one among its causes, which Kedro wraps."""
    while error is not None and not isinstance(error, InputError):
        error = error.__cause__
    return error


def missing_extra(feature: str, extra: str) -> InputError:
    return InputError(
        f"{feature} needs the optional extra '{extra}'. Install freq_shortcuts with it, such as by "
        f"pip install '.[{extra}]' in its folder."
    )


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest of `known`, or nothing if none is close."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def listing(items: Iterable[object], most: int = 6) -> str:
    """The first few items, and a count of the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
