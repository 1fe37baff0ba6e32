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
    """Return whether `text` has the form `MODULE:FUNCTION` or `FILE.py:FUNCTION`."""
    return bool(_NAMED.fullmatch(text))


def imported(text: str) -> Callable[..., Any]:
    """Import and return the function `package.module:name` or `path/to/file.py:name`.

    A module is found from the working folder too.
    """
    parts = _NAMED.fullmatch(text)
    if not parts:
        raise InputError(f"'{text}' names no function. Write MODULE:FUNCTION or FILE.py:FUNCTION.")
    module_name = parts["module"]
    folder = Path.cwd()
    file = None
    if module_name.endswith(".py"):
        file = Path(module_name).expanduser().resolve()
        if not file.is_file():
            raise InputError(
                f"The file '{module_name}' does not exist. Check the path in '{text}'."
            )
        module_name = file.stem
        folder = file.parent
    _make_importable(folder)
    try:
        module = importlib.import_module(module_name)
        attribute: Any = functools.reduce(getattr, parts["name"].split("."), module)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"'{text}' can't be imported ({type(error).__name__}: {error}). Check the name, and "
            "keep a script's own work under `if __name__ == '__main__':`."
        ) from error
    if file and Path(module.__file__ or "").resolve() != file:
        raise InputError(f"Another module is called '{module_name}' already. Rename {file}.")
    if not callable(attribute):
        raise InputError(f"'{text}' is a {type(attribute).__name__}. Name a function.")
    function: Callable[..., Any] = attribute
    return function


def _make_importable(folder: Path) -> None:
    """Put `folder` on `sys.path`. It stays, for the module's later imports and local workers."""
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
