"""Reading the errors of MLflow and of its databases."""

_LONGEST_REASON = 200  # characters of another library's message that we quote in ours


def first_line(error: Exception | str, length: int = _LONGEST_REASON) -> str:
    """Return the first line of an error's message, cut to at most `length` characters."""
    return str(error).splitlines()[0][:length]


def is_disk_full(error: Exception) -> bool:
    """Return whether SQLite ran out of space. Once MLflow wraps the error, only its text tells."""
    return "disk is full" in str(error)
