"""The names of a model's outputs, as exporters write them into a file's metadata."""

import re
from collections.abc import Mapping
from typing import Any

import yaml

from freq_shortcuts.utils.tables import column_name, to_nfc

_KEYS = ("names", "class_names", "classes", "labels", "id2label", "categories")
_PLACEHOLDER = re.compile(r"(class|label)?[ _]?(\d+)", re.IGNORECASE)


def names_in_metadata(metadata: Mapping[str, Any]) -> tuple[tuple[str, ...], ...]:
    """Return the name of each output, or nothing if the metadata has none."""
    entries = {column_name(key): value for key, value in metadata.items()}
    for key in _KEYS:
        names = _names(entries.get(key))
        if not all(_is_placeholder(name, output) for output, name in enumerate(names)):
            return tuple((to_nfc(name),) for name in names)
    return ()


def _names(value: Any) -> list[str]:
    """Return the names in a list, in a dict from or to their numbers, or in the text of either."""
    if isinstance(value, str):
        value = _parsed(value)
    if isinstance(value, list):
        return list(map(str, value))
    if not isinstance(value, Mapping):
        return []
    numbers = [str(output) for output in range(len(value))]
    as_written = {str(key): str(entry) for key, entry in value.items()}
    inverted = {str(entry): str(key) for key, entry in value.items()}
    for by_number in (as_written, inverted):
        if by_number.keys() == set(numbers):
            return [by_number[number] for number in numbers]
    return []


def _parsed(text: str) -> Any:
    """Return the list or dict that `text` spells out, or None if it can't be parsed.

    Plain text is parted at line ends, or else at commas. YAML reads both JSON and Python's text of
    a list or a dict, and runs none of it.
    """
    if not text.lstrip().startswith(("[", "{")):
        separator = "\n" if "\n" in text.strip() else ","
        return [name.strip() for name in text.strip().split(separator)]
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        return None


def _is_placeholder(name: str, output: int) -> bool:
    """Return whether the name, such as `class0` or `LABEL_0`, only repeats the output's number."""
    match = _PLACEHOLDER.fullmatch(name)
    return match is not None and int(match[2]) == output
