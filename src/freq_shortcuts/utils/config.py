"""The base class of all settings."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from freq_shortcuts.utils.errors import InputError, suggestion

# How pydantic names the member of a union, in the location of an error.
_UNION_MEMBER = re.compile(r"str|int|float|callable|constrained-\w+|(dict|tuple|list)\[.*\]")


class Settings(BaseModel):
    """Frozen settings that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Self | Mapping[str, Any] | None) -> Self:
        """Return the settings that `values` give, or raise one `InputError` with every fault."""
        try:
            return cls.model_validate({} if values is None else values)
        except ValidationError as error:
            raise input_error(cls, error) from None

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """Return a validated copy. `changes` may be nested and partial, and have dotted keys."""
        return self.parse(merged(self.model_dump(), changes))


def one_or_many(value: Any) -> Any:
    """Return one value as a tuple of one, and anything else as it is. It serves as a validator."""
    return (value,) if isinstance(value, str | float | int | Mapping) else value


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` with `changes` laid over it, level by level.

    The key `a.b` means `a: {b: ...}`.
    """
    result = dict(base)
    for key, value in changes.items():
        outer_key, _, inner_key = str(key).partition(".")
        if inner_key:
            value = {inner_key: value}
        if isinstance(value, Mapping):
            existing = result.get(outer_key)
            value = merged(existing if isinstance(existing, Mapping) else {}, value)
        result[outer_key] = value
    return result


def input_error(model: type[BaseModel], error: ValidationError) -> InputError:
    """Return pydantic's `error` about the settings `model` as sentences for the user."""
    faults = _one_fault_per_setting(error.errors())
    return InputError(" ".join(_explain(model, fault) for fault in faults))


def _one_fault_per_setting(faults: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return one fault for each wrong value, where pydantic has one for each type it might have.

    A fault of a whole group of settings is dropped if there is one for a setting inside it.
    """
    by_location: dict[tuple[Any, ...], dict[str, Any]] = {}
    for fault in faults:
        location = _location_of(fault)
        if location in by_location:
            combined = by_location[location]
            alternative = fault["msg"].removeprefix("Input should be ")
            combined["type"] = "union"
            combined["msg"] += f", or {alternative}"
        else:
            by_location[location] = {**fault, "loc": location}
    enclosing = {location[:depth] for location in by_location for depth in range(len(location))}
    return [fault for location, fault in by_location.items() if location not in enclosing]


def _location_of(fault: Mapping[str, Any]) -> tuple[Any, ...]:
    """Return the keys that lead to a fault, without pydantic's names for a union's members."""
    if fault["type"] == "extra_forbidden":  # the unknown key may itself be `str` or `int`
        return tuple(fault["loc"])
    return tuple(part for part in fault["loc"] if not _UNION_MEMBER.fullmatch(str(part)))


def _explain(model: type[BaseModel], fault: Mapping[str, Any]) -> str:
    """Return a sentence that names the setting, and says what is wrong with it."""
    name = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        known = _keys_under(model, fault["loc"][:-1])
        hint = suggestion(str(fault["loc"][-1]), known) or f" Known keys: {', '.join(known)}."
        return f"Unknown setting '{name}'.{hint}"
    if fault["type"] == "missing":
        return f"Setting '{name}' is required."
    validator_error = fault.get("ctx", {}).get("error")
    if isinstance(validator_error, InputError) and name:
        return f"Setting '{name}': {validator_error}"
    reason = fault["msg"].removeprefix("Value error, ").removesuffix(".")
    if fault["type"] == "string_type" and isinstance(fault["input"], int | float):
        reason += ", so put it in quotes"
    if isinstance(fault["input"], Mapping):
        return f"Setting '{name}': {reason}." if name else f"{reason}."
    return f"Setting '{name}' can't be {fault['input']!r}: {reason[0].lower()}{reason[1:]}."


def _keys_under(model: type[BaseModel], path: tuple[Any, ...]) -> list[str]:
    """Return the keys of the nested settings that the keys `path` lead to from `model`."""
    for key in path:
        if key not in model.model_fields:
            continue
        annotation = model.model_fields[key].annotation
        for option in (annotation, *get_args(annotation)):
            if isinstance(option, type) and issubclass(option, BaseModel):
                model = option
    return list(model.model_fields)
