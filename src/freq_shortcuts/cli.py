"""`kedro run`, with `--params` that keep text as it was typed, and errors without a stack trace."""

import copy
from typing import Any

import click
from kedro.framework.cli.project import run as kedro_run

from freq_shortcuts.project.failures import plain_failures
from freq_shortcuts.project.typed_params import parse_params


class _Params(click.Option):
    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        """A file given to `--config` holds a mapping or a text, and the flags give texts."""
        return [value] if isinstance(value, dict | str) else list(value or ())


def _run(params: list[Any], pipeline: str | None, pipelines: list[str], **options: Any) -> Any:
    assert kedro_run.callback
    with plain_failures():
        names = [pipeline, *pipelines] if pipeline else pipelines
        values = parse_params(params)
        return kedro_run.callback(params=values, pipeline=None, pipelines=names, **options)


run = copy.copy(kedro_run)
run.callback = _run
run.params = [option for option in kedro_run.params if option.name != "params"]
run.params.append(
    _Params(["--params"], multiple=True, help="KEY=VALUE,KEY=VALUE. See docs/settings.md.")
)
cli = click.Group("freq_shortcuts", [run])
