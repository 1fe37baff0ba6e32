"""Telling a fault that the user can mend from a bug."""

import errno

from freq_shortcuts.base.errors import InputError

_REMEDIES = {
    errno.ENOSPC: "Free some disk space",
    errno.EDQUOT: "Free some disk space",
    errno.EACCES: "Check its permissions",
    errno.EROFS: "Work in a folder that can be written to",
}


def user_message(error: BaseException | None) -> str | None:
    """The message for the user in `error` or in its causes, which Kedro wraps. None for a bug."""
    while error is not None:
        if isinstance(error, InputError):
            return str(error)
        if isinstance(error, OSError) and error.errno in _REMEDIES:
            where = f": {error.filename}" if error.filename else ""
            return f"{error.strerror}{where}. {_REMEDIES[error.errno]}, and run it again."
        error = error.__cause__
    return None
