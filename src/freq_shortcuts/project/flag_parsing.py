"""From the values of a command's flags to the pipelines' parameters, which have longer names."""

import re
from typing import Any

from freq_shortcuts.project.typed_params import parse_params

# The flags in each section of the parameters. Any other flag is a parameter at the top level.
_SECTIONS = {
    "preprocessing": "size resize squash interpolation mean std channels white transform".split(),
    "audit": [
        "method",
        "budget",
        "images_per_class",
        "search",
        "check_frequencies",
        "label_threshold",
        "source_column",
        "shift_column",
        "accept",
        "min_accuracy",
    ],
    "compute": ["device", "batch_size", "cluster", "output_kind"],
    "mitigation": ["remedy", "mode", "only_these_classes"],
    "mitigation.fine_tuning": ["epochs", "learning_rate"],
}
# The switches that set a parameter to False.
_TURNED_OFF_BY = {"no_paper": "audit.paper", "no_pictures": "audit.pictures"}
_COMMAS_OR_SPACES = r"[,\s]+"
# The flags that take a list, each with the pattern that separates its items.
_LIST_SEPARATORS = {
    "size": r"[,\sx]+",  # also 224x224
    "mean": _COMMAS_OR_SPACES,
    "std": _COMMAS_OR_SPACES,
    "search": _COMMAS_OR_SPACES,
    "classes": ",",  # a class's name may hold spaces
}
_CLASS_PRESET = "imagenet10"  # it stands for a whole list of classes
_YAML_FLAGS = ("class_map", "label_threshold")  # these may hold a list or a mapping


def parameters_from_flags(flags: dict[str, Any], settings: tuple[str, ...]) -> dict[str, Any]:
    """Return the nested parameters that a command's flags stand for.

    Args:
        flags: the values as click passes them, under names such as `batch_size`.
        settings: the texts `KEY=VALUE` of `--set`, which win over the flags.
    """
    parameters: dict[str, Any] = {}
    for name, value in flags.items():
        is_left_out = value is None or value is False or value == ()
        if is_left_out:
            continue
        if name in _TURNED_OFF_BY:
            parameters[_TURNED_OFF_BY[name]] = False
        else:
            parameters[_parameter_key(name)] = _parameter_value(name, value)
    return parse_params([parameters, *settings])


def _parameter_key(name: str) -> str:
    """Return the dotted key of the parameter that the flag `name` sets."""
    for section, names in _SECTIONS.items():
        if name in names:
            return f"{section}.{name}"
    return name


def _parameter_value(name: str, value: Any) -> Any:
    """Return the `value` of the flag `name` in the form that its parameter takes."""
    if isinstance(value, tuple):  # a flag that is given once for each name, as it is typed
        return list(value)
    if name in _LIST_SEPARATORS and value != _CLASS_PRESET:
        return _split_list(value, _LIST_SEPARATORS[name])
    if name in _YAML_FLAGS and value.startswith(("[", "{")):
        return parse_params([f"{name}={value}"])[name]
    if name == "channels" and value.isdecimal():
        return int(value)
    return value


def _split_list(text: str, separator: str) -> list[str]:
    """Return the items of a list, between which the pattern `separator` stands.

    The list may stand in brackets. Only a pair is removed, since a name may end in a bracket too.
    """
    text = text.strip()
    ends = text[:1] + text[-1:]
    if ends in ("[]", "()"):
        text = text[1:-1].strip()
    return [item.strip() for item in re.split(separator, text)]
