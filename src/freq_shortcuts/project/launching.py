"""What `kedro run`, `python -m freq_shortcuts` and `freq-shortcuts` share. It imports no Kedro."""

import os
import shlex
import sys
from pathlib import Path

import click

from freq_shortcuts.utils.paths import DATA_FOLDER


def packaged_conf() -> Path:
    """Return a checkout's `conf/`, or else the copy that a wheel puts beside the package."""
    above_package = Path(__file__).resolve().parents[2]
    checkout_conf = above_package.parent / "conf"
    if above_package.name == "src" and checkout_conf.is_dir():
        return checkout_conf
    return above_package / "freq_shortcuts_conf"


def quiet_kedro(conf: Path) -> None:
    """Make Kedro log as the folder `conf` says, and send no telemetry.

    Call this before Kedro is imported, which is when it reads these variables.
    """
    os.environ.setdefault("KEDRO_LOGGING_CONFIG", str(conf / "logging.yml"))
    os.environ.setdefault("DO_NOT_TRACK", "true")


def let_idle_threads_sleep() -> None:
    """Keep torch's threads from spinning while they wait. Call this before torch is imported.

    On a machine whose cores are busy with other work, spinning made an inspection take eight times
    as long.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def workspace_of(root: Path) -> Path:
    """Return the folder of MLflow's store: the project's `root`, or the one that hides it."""
    return root.parent if root.name == DATA_FOLDER else root


def command_line() -> str:
    """Return the command that started this run. It is empty if the run was started from Python."""
    context = click.get_current_context(silent=True)
    if context is None:
        return ""
    program = str(context.find_root().info_name)
    return f"{program} {shlex.join(sys.argv[1:])}" if program else ""
