"""The error and the warning that users are meant to read."""

import difflib
from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """A file or setting can't be used. The message names it and the remedy.

    Examples:
        >>> import freq_shortcuts as fs
        >>> try:
        ...     fs.AuditSettings.parse({"budgett": 100})
        ... except fs.InputError as error:
        ...     print(error)
        Unknown setting 'budgett'. Did you mean 'budget'?
    """


class NothingToDo(InputError):
    """The work that was asked for turns out to be needless. `result` is the audit that shows it."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class AuditWarning(UserWarning):
    """The work goes on, but its result may mislead.

    Examples:
        To stop at such a warning, make it an error:

        >>> import warnings
        >>> import freq_shortcuts as fs
        >>> with warnings.catch_warnings(action="error", category=fs.AuditWarning):
        ...     try:
        ...         warnings.warn("Too few images.", fs.AuditWarning)
        ...     except fs.AuditWarning as warning:
        ...         print("Stopped:", warning)
        Stopped: Too few images.
    """


def input_error_in(error: BaseException | None) -> InputError | None:
    """Return the `InputError` that `error` is or was caused by, if any. Kedro wraps ours."""
    while error is not None and not isinstance(error, InputError):
        error = error.__cause__
    return error


def missing_extra(feature: str, extra: str) -> InputError:
    """Return the error which says that `feature` needs the optional dependencies `extra`."""
    return InputError(
        f"{feature} needs the optional extra '{extra}'. Install freq_shortcuts with it, such as by "
        f"pip install '.[{extra}]' in its folder."
    )


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence, after a space, that offers the closest of `known`. Empty if none is."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def listing(items: Iterable[object], most: int = 6) -> str:
    """Return the first `most` items with commas between them, and a count of the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
