"""Reading `--params`. Kedro's own reader splits paths at commas, and turns `007` into 7."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from freq_shortcuts.utils.config import merged
from freq_shortcuts.utils.errors import InputError

_NEXT_KEY = re.compile(r",(?=\s*[A-Za-z_][\w.-]*\s*=)")
_TEXT_KEYS = re.compile(
    r"(.*\.)?(study|model|(\w+_)?images|(ood_)?class_map|cases|out|weights(_key)?|split|image_root"
    r"|\w+_column|transform|accept)"
)
_TEXT_LISTS = re.compile(r"(.*\.)?(classes|accept|compare|class_map|ood_class_map)")


def parse_params(options: Iterable[str | Mapping[str, Any]]) -> dict[str, Any]:
    """Nested values from texts like `images=a,b,audit.tops=[0.01,0.05]`. Later ones win."""
    values: dict[str, Any] = {}
    for option in options:
        if isinstance(option, Mapping):
            values = merged(values, option)
            continue
        for item in filter(str.strip, _NEXT_KEY.split(option.rstrip(", "))):
            key, equals, text = (part.strip() for part in item.partition("="))
            if not key or not equals:
                raise InputError(f"--params holds '{item}'. Write KEY=VALUE,KEY=VALUE.")
            values = merged(values, {key: _value(key, text)})
    return values


def _value(key: str, text: str) -> Any:
    if text in ("", "null"):
        return None
    names = _TEXT_LISTS.fullmatch(key) and text[0] in "[{"
    if _TEXT_KEYS.fullmatch(key) and not names and key.split(".")[-2:] != ["hfss", "images"]:
        return text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"" else text
    try:
        return yaml.load(text, yaml.BaseLoader if names else yaml.SafeLoader)
    except yaml.YAMLError:
        raise InputError(
            f"--params gives {key} the value '{text}', which is not YAML. Write a list as [a,b] "
            "and a mapping as {a: 1}."
        ) from None
