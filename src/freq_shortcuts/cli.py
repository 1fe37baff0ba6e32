"""`kedro run`, with `--params` that keep text as it was typed, and errors without a stack trace."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from kedro.framework.cli.project import run as kedro_run
from kedro.framework.project import pipelines as registered
from kedro.framework.project import settings
from kedro.framework.session import KedroSession

from freq_shortcuts.project.failures import plain_failures
from freq_shortcuts.project.typed_params import parse_params
from freq_shortcuts.utils.errors import InputError, listing, suggestion


@contextmanager
def request(
    names: list[str], typed: dict[str, Any], **where: Any
) -> Iterator[tuple[list[str], Any]]:
    """The pipelines and parameters that `names` and `typed` stand for, in the session `where`."""
    for name in set(names) - set(registered):
        known = [key for key in registered if key != "__default__"]
        hint = suggestion(name, known) or f" Use one of {listing(known, 10)}."
        raise InputError(f"There is no pipeline '{name}'.{hint}")
    context: Any = KedroSession.create(runtime_params=typed, **where).load_context()
    try:
        yield context.config_loader.parameters.request(names, typed)
    finally:
        for hooks in settings.HOOKS:
            getattr(hooks, "interrupt", list)()


class _Params(click.Option):
    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        """A file given to `--config` holds a mapping or a text, and the flags give texts."""
        return [value] if isinstance(value, dict | str) else list(value or ())


def _run(params: list[Any], pipeline: str | None, pipelines: list[str], **options: Any) -> Any:
    assert kedro_run.callback
    where = {key: options[key] for key in ("env", "conf_source")}
    asked = [pipeline, *pipelines] if pipeline else pipelines
    with plain_failures(), request(asked, parse_params(params), **where) as (names, values):
        known = [node for name in names or ["__default__"] for node in registered[name].nodes]
        full = {
            node.name.rpartition(".")[2]: node.name for node in known if "after" not in node.name
        }
        for key in ("from_nodes", "to_nodes", "node_names"):  # `judge` will do for its full name
            options[key] = [full.get(name, name) for name in options[key]]
        return kedro_run.callback(params=values, pipeline=None, pipelines=names, **options)


run = copy.copy(kedro_run)
run.callback = _run
run.params = [option for option in kedro_run.params if option.name != "params"]
run.params.append(
    _Params(["--params"], multiple=True, help="KEY=VALUE,KEY=VALUE. See docs/settings.md.")
)
cli = click.Group("freq_shortcuts", [run])
