"""What `kedro run`, `python -m freq_shortcuts` and `freq-shortcuts` share. It imports no Kedro."""

import os
import shlex
import sys
from pathlib import Path

import click

from freq_shortcuts.utils.paths import DATA_FOLDER


def packaged_conf() -> Path:
    """A checkout's `conf/`, or the copy that a wheel puts beside the package."""
    beside = Path(__file__).resolve().parents[2]
    checkout = beside.parent / "conf"
    return (
        checkout if beside.name == "src" and checkout.is_dir() else beside / "freq_shortcuts_conf"
    )


def quiet_kedro(conf: Path) -> None:
    """Kedro reads these when it is imported."""
    os.environ.setdefault("KEDRO_LOGGING_CONFIG", str(conf / "logging.yml"))
    os.environ.setdefault("DO_NOT_TRACK", "true")


def workspace_of(root: Path) -> Path:
    """The folder of MLflow's store."""
    return root.parent if root.name == DATA_FOLDER else root


def command_line() -> str:
    """What reproduces the run, if a command started it."""
    context = click.get_current_context(silent=True)
    program = context and str(context.find_root().info_name)
    return f"{program} {shlex.join(sys.argv[1:])}" if program else ""
