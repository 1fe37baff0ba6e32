"""Reading `--params`. Kedro's own reader splits paths at commas, and turns `007` into 7."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from freq_shortcuts.utils.config import merged
from freq_shortcuts.utils.errors import InputError

# A comma ends a value only if another `KEY=` follows it.
_NEXT_KEY = re.compile(r",(?=\s*[A-Za-z_][\w.-]*\s*=)")
# The keys whose value is a name or a path, which must stay as it was typed.
_TEXT_KEYS = re.compile(
    r"(.*\.)?(study|model|(\w+_)?images|(ood_)?class_map|cases|out|weights(_key)?|split|image_root"
    r"|\w+_column|transform|accept|baseline|label|prompt)"
)
# The keys whose value may be a list or a mapping of such names.
_TEXT_LISTS = re.compile(r"(.*\.)?(classes|accept|compare|class_map|ood_class_map)")


def parse_params(options: Iterable[str | Mapping[str, Any]]) -> dict[str, Any]:
    """Return the nested parameters that the `options` set. Later ones win.

    Each option is a mapping, or a text like `images=a,b,audit.tops=[0.01,0.05]`.
    """
    values: dict[str, Any] = {}
    for option in options:
        if isinstance(option, Mapping):
            values = merged(values, option)
            continue
        for item in _NEXT_KEY.split(option.rstrip(", ")):
            if item.strip():
                values = merged(values, _parse_item(item))
    return values


def _parse_item(item: str) -> dict[str, Any]:
    """Return one `KEY=VALUE` as a mapping."""
    key, equals_sign, text = item.partition("=")
    key = key.strip()
    if not key or not equals_sign:
        raise InputError(f"--params holds '{item}'. Write KEY=VALUE,KEY=VALUE.")
    return {key: _parse_value(key, text.strip())}


def _parse_value(key: str, text: str) -> Any:
    """Return the value that `text` gives the parameter `key`. It is YAML, but names stay text."""
    if text in ("", "null"):
        return None
    holds_names = _TEXT_LISTS.fullmatch(key) and text.startswith(("[", "{"))
    if _takes_text(key) and not holds_names:
        return _unquoted(text)
    try:
        if holds_names:
            return yaml.load(text, yaml.BaseLoader)  # which leaves every item as text
        return yaml.safe_load(text)
    except yaml.YAMLError:
        raise InputError(
            f"--params gives {key} the value '{text}', which is not YAML. Write a list as [a,b] "
            "and a mapping as {a: 1}."
        ) from None


def _takes_text(key: str) -> bool:
    """Return whether the parameter `key` is a name or a path."""
    is_a_count = key.split(".")[-2:] == ["hfss", "images"]  # unlike every other `images`
    return bool(_TEXT_KEYS.fullmatch(key)) and not is_a_count


def _unquoted(text: str) -> str:
    """Return `text` without the pair of quotes around it, if it has one."""
    is_quoted = len(text) > 1 and text[0] in "'\"" and text[-1] == text[0]
    return text[1:-1] if is_quoted else text
