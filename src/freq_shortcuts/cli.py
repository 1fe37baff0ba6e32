"""`kedro run`, with `--params` that keep text as it was typed, and errors without a stack trace."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from kedro.framework.cli.project import run as kedro_run
from kedro.framework.project import pipelines as registered_pipelines
from kedro.framework.project import settings
from kedro.framework.session import KedroSession

from freq_shortcuts.project.failures import plain_failures
from freq_shortcuts.project.typed_params import parse_params
from freq_shortcuts.utils.errors import InputError, listing, suggestion

_MOST_PIPELINES_LISTED = 10  # in a message; enough for all of ours


@contextmanager
def request(
    names: list[str], typed: dict[str, Any], **session_options: Any
) -> Iterator[tuple[list[str], Any]]:
    """Yield the pipelines' names and the runtime parameters to run, and end any run left open.

    Args:
        names: the pipelines that the user has asked for, if any.
        typed: the parameters that the user has set.
        session_options: arguments of `KedroSession.create`, which say where the configuration is.
    """
    _check_registered(names)
    context: Any = KedroSession.create(runtime_params=typed, **session_options).load_context()
    try:
        yield context.config_loader.parameters.request(names, typed)
    finally:
        for hooks in settings.HOOKS:  # Kedro calls none of them on Ctrl-C
            if hasattr(hooks, "interrupt"):
                hooks.interrupt()


def _check_registered(names: list[str]) -> None:
    """Refuse a name that no pipeline has."""
    known = [name for name in registered_pipelines if name != "__default__"]
    for name in names:
        if name not in registered_pipelines:
            choices = f" Use one of {listing(known, _MOST_PIPELINES_LISTED)}."
            hint = suggestion(name, known) or choices
            raise InputError(f"There is no pipeline '{name}'.{hint}")


class _ParamsOption(click.Option):
    """This `--params` leaves its values unparsed, for `parse_params`."""

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        """Return the values as a list.

        A file given to `--config` holds one mapping or one text, and the flags give several texts.
        """
        if isinstance(value, dict | str):
            return [value]
        return list(value or ())


def _run(params: list[Any], pipeline: str | None, pipelines: list[str], **options: Any) -> Any:
    """Call Kedro's own `run` with our reading of `--params`. The arguments are its options."""
    assert kedro_run.callback
    session_options = {"env": options["env"], "conf_source": options["conf_source"]}
    asked_for = [pipeline, *pipelines] if pipeline else pipelines
    with (
        plain_failures(),
        request(asked_for, parse_params(params), **session_options) as (names, runtime_params),
    ):
        full_names = _full_node_names(names or ["__default__"])
        for option in ("from_nodes", "to_nodes", "node_names"):
            options[option] = [full_names.get(name, name) for name in options[option]]
        return kedro_run.callback(params=runtime_params, pipeline=None, pipelines=names, **options)


def _full_node_names(pipeline_names: list[str]) -> dict[str, str]:
    """Return each node's full name by its short one, so that `judge` will do for a user.

    A mitigation repeats the audit in the namespace `after`. A short name means the first audit's.
    """
    full_names = {}
    for pipeline_name in pipeline_names:
        for node in registered_pipelines[pipeline_name].nodes:
            if "after" not in node.name:
                short_name = node.name.rpartition(".")[2]
                full_names[short_name] = node.name
    return full_names


# Kedro takes a project's commands from the group `cli` of this module, in place of its own.
run = copy.copy(kedro_run)
run.callback = _run
run.params = [option for option in kedro_run.params if option.name != "params"]
run.params.append(
    _ParamsOption(["--params"], multiple=True, help="KEY=VALUE,KEY=VALUE. See docs/settings.md.")
)
cli = click.Group("freq_shortcuts", [run])
