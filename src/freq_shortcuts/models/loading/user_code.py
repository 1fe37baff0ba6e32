"""Importing a function that the user names."""

import functools
import importlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from freq_shortcuts.utils.errors import InputError

_NAMED = re.compile(r"(?P<module>.+\.py|[^\W\d][\w.]*):(?P<name>[^\W\d][\w.]*)")


def names_code(text: str) -> bool:
    return bool(_NAMED.fullmatch(text))


def imported(text: str) -> Callable[..., Any]:
    """`package.module:name`, found from the working folder too, or `path/to/file.py:name`."""
    if not (parts := _NAMED.fullmatch(text)):
        raise InputError(f"'{text}' names no function. Write MODULE:FUNCTION or FILE.py:FUNCTION.")
    name, folder, file = parts["module"], Path.cwd(), None
    if name.endswith(".py"):
        file = Path(name).expanduser().resolve()
        if not file.is_file():
            raise InputError(f"The file '{name}' does not exist. Check the path in '{text}'.")
        name, folder = file.stem, file.parent
    if str(folder) not in sys.path:  # it stays, for the module's later imports and local workers
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(name)
        found: Any = functools.reduce(getattr, parts["name"].split("."), module)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"'{text}' can't be imported ({type(error).__name__}: {error}). Check the name, and "
            "keep a script's own work under `if __name__ == '__main__':`."
        ) from error
    if file and Path(module.__file__ or "").resolve() != file:
        raise InputError(f"Another module is called '{name}' already. Rename {file}.")
    if not callable(found):
        raise InputError(f"'{text}' is a {type(found).__name__}. Name a function.")
    function: Callable[..., Any] = found
    return function
