"""`kedro run`, with `--params` that keep text as it was typed, and errors without a stack trace."""

import copy
import signal
import warnings
from typing import Any

import click
from kedro.framework.cli.project import run as kedro_run

from freq_shortcuts.base.errors import AuditWarning
from freq_shortcuts.base.memory import keep_freed_memory
from freq_shortcuts.project.failures import user_message
from freq_shortcuts.project.typed_params import parse_params

_INTERRUPTED = 130


class _Params(click.Option):
    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        """A file given to `--config` holds a mapping or a text, and the flags give texts."""
        return [value] if isinstance(value, dict | str) else list(value or ())


def _run(params: list[Any], pipeline: str | None, pipelines: list[str], **options: Any) -> Any:
    keep_freed_memory()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    assert kedro_run.callback
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            warnings.simplefilter("ignore", DeprecationWarning)  # Kedro turns these on
            names = [pipeline, *pipelines] if pipeline else pipelines
            values = parse_params(params)
            return kedro_run.callback(params=values, pipeline=None, pipelines=names, **options)
    except KeyboardInterrupt:
        click.echo("Interrupted. The same command goes on from here.", err=True)
        raise SystemExit(_INTERRUPTED) from None
    except Exception as error:
        if (message := user_message(error)) is None:
            raise
        click.echo(f"Error: {message}", err=True)
        raise SystemExit(1) from None


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    source = "" if issubclass(category, AuditWarning) else f" ({category.__name__})"
    click.echo(f"Warning{source}: {message}", err=True)


run = copy.copy(kedro_run)
run.callback = _run
run.params = [option for option in kedro_run.params if option.name != "params"]
run.params.append(
    _Params(["--params"], multiple=True, help="KEY=VALUE,KEY=VALUE. See docs/settings.md.")
)
cli = click.Group("freq_shortcuts", [run])
