"""The release, and the version of the files that it writes."""

import importlib.metadata
import platform
from pathlib import Path

from freq_shortcuts.utils.errors import InputError

VERSION = "0.5.0"
FORMAT_VERSION = 5
_PACKAGES = ("torch", "torchvision", "timm", "numpy", "pandas", "optuna", "kedro", "mlflow")


def versions() -> dict[str, str]:
    """Return the versions of this package, of Python, and of the main libraries installed."""
    by_name = {"freq_shortcuts": VERSION, "python": platform.python_version()}
    for name in _PACKAGES:
        for distribution in importlib.metadata.distributions(name=name):
            by_name.setdefault(name, distribution.version)
    return by_name


def check_format(path: Path, version: object) -> None:
    """Refuse the file `path` if this release doesn't know its format's `version`."""
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade freq_shortcuts."
        )
