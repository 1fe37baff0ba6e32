"""The base class of all settings."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from freq_shortcuts.utils.errors import InputError, suggestion

# How pydantic names the member of a union, in the place of a fault.
_MEMBER = re.compile(r"str|int|float|callable|constrained-\w+|(dict|tuple|list)\[.*\]")


class Settings(BaseModel):
    """Frozen settings that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Self | Mapping[str, Any] | None) -> Self:
        """Validate `values`, reporting every fault in one `InputError`."""
        try:
            return cls.model_validate({} if values is None else values)
        except ValidationError as error:
            raise input_error(cls, error) from None

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A validated copy. `changes` may be nested and partial, and may use dotted keys."""
        return self.parse(merged(self.model_dump(), changes))


def one_or_many(value: Any) -> Any:
    """A validator that lets one value stand for a list of one."""
    return (value,) if isinstance(value, str | float | int | Mapping) else value


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, level by level. The key `a.b` means `a: {b: ...}`."""
    result = dict(base)
    for key, value in changes.items():
        head, _, rest = str(key).partition(".")
        value = {rest: value} if rest else value
        if isinstance(value, Mapping):
            below = result.get(head)
            value = merged(below if isinstance(below, Mapping) else {}, value)
        result[head] = value
    return result


def input_error(model: type[BaseModel], error: ValidationError) -> InputError:
    return InputError(" ".join(_explain(model, fault) for fault in _by_place(error.errors())))


def _by_place(faults: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """One fault for each value, though pydantic has one for each type that it might have been."""
    found: dict[tuple[Any, ...], dict[str, Any]] = {}
    for fault in faults:
        unknown = fault["type"] == "extra_forbidden"
        place = tuple(part for part in fault["loc"] if unknown or not _MEMBER.fullmatch(str(part)))
        if place in found:
            other = fault["msg"].removeprefix("Input should be ")
            found[place] |= {"type": "union", "msg": f"{found[place]['msg']}, or {other}"}
        else:
            found[place] = {**fault, "loc": place}
    outer = {place[:depth] for place in found for depth in range(len(place))}
    return [fault for place, fault in found.items() if place not in outer]


def _explain(model: type[BaseModel], fault: Mapping[str, Any]) -> str:
    name = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        known = _keys_under(model, fault["loc"][:-1])
        hint = suggestion(str(fault["loc"][-1]), known) or f" Known keys: {', '.join(known)}."
        return f"Unknown setting '{name}'.{hint}"
    if fault["type"] == "missing":
        return f"Setting '{name}' is required."
    if isinstance(error := fault.get("ctx", {}).get("error"), InputError) and name:
        return f"Setting '{name}': {error}"
    reason = fault["msg"].removeprefix("Value error, ").removesuffix(".")
    if fault["type"] == "string_type" and isinstance(fault["input"], int | float):
        reason += ", so put it in quotes"
    if isinstance(fault["input"], Mapping):
        return f"Setting '{name}': {reason}." if name else f"{reason}."
    return f"Setting '{name}' can't be {fault['input']!r}: {reason[0].lower()}{reason[1:]}."


def _keys_under(model: type[BaseModel], path: tuple[Any, ...]) -> list[str]:
    for part in path:
        if part in model.model_fields:
            annotation = model.model_fields[part].annotation
            for option in (annotation, *get_args(annotation)):
                if isinstance(option, type) and issubclass(option, BaseModel):
                    model = option
    return list(model.model_fields)
