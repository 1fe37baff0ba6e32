"""Nodes that leave a fresh result as it is."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from kedro.pipeline import Node

from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.steps import Step
from freq_shortcuts.datasets.base import KEPT, NOTHING

_PARAMETERS = "audit class_map compute planting predict_among seed".split()


def node(
    function: Callable[..., Any], inputs: str, outputs: str, name: str = "", **options: Any
) -> Node:
    """`inputs` and `outputs` have spaces between them.

    Hooks can't skip a node, but they can replace its inputs. Given `KEPT`, it does nothing.
    """
    names, shown = (
        outputs.split(),
        getattr(function, "function", getattr(function, "func", function)),
    )

    @wraps(shown)
    def unless_kept(*values: Any) -> Any:
        made = [KEPT] * len(names) if values[0] is KEPT else function(*values)
        made = made if len(names) > 1 or values[0] is KEPT else [made]
        return [NOTHING if value is None else value for value in made] if names else None

    return Node(unless_kept, inputs.split(), names or None, name=name or shown.__name__, **options)


def dataset_names(arguments: Iterable[str]) -> str:
    """Of the arguments of steps."""
    known = {name: f"params:audit.{name}" for name in AuditSettings.model_fields}
    known |= {name: f"params:{name}" for name in _PARAMETERS}
    return " ".join(known.get(name, name) for name in arguments)


def step_node(step: Step, after: str = "") -> Node:
    """It also waits for the dataset `after`, if one is named."""

    def waiting(*values: Any) -> Any:
        return step(*values[:-1])

    function = wraps(step.function)(waiting) if after else step
    return node(function, f"{dataset_names(step.inputs)} {after}", step.outputs, tags=step.tag)
