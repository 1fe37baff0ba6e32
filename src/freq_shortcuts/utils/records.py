"""Storing nested results, with their tensors and tables, in one safetensors file."""

import dataclasses
import io
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from pydantic import BaseModel
from torch import Tensor

from freq_shortcuts.utils.fingerprints import type_name
from freq_shortcuts.utils.storage import read_tensors, write_tensors

_TYPES: dict[str, type] = {}  # every subclass of `Record`, by the name that files know it by


class Record:
    """The base of the dataclasses and models that can be stored. A file names no other type."""

    def __init_subclass__(cls) -> None:
        """Register the subclass, and refuse a name that another module's record has taken."""
        name = type_name(cls)
        if name in _TYPES and _TYPES[name].__module__ != cls.__module__:
            raise TypeError(f"Another record is called {name}, and files know it by that name.")
        _TYPES[name] = cls


def write_record(path: Path, value: Any) -> None:
    """Write `value`, which is made of records, tensors, DataFrames, and what JSON can hold."""
    tensors: dict[str, Tensor] = {}
    keys: dict[int, str] = {}  # by each tensor's id, so that a shared tensor is stored once

    def encoded(part: Any) -> Any:
        """Return `part` as JSON, with each tensor moved to `tensors` and its key in its place."""
        if isinstance(part, Tensor):
            key = keys.setdefault(id(part), str(len(tensors)))
            tensors[key] = part
            return {"tensor": key}
        if isinstance(part, pd.DataFrame):
            content = torch.frombuffer(bytearray(part.to_parquet()), dtype=torch.uint8)
            return {"table": encoded(content)}
        if isinstance(part, Record) and dataclasses.is_dataclass(part):
            names = [field.name for field in dataclasses.fields(part)]
            fields = {name: encoded(getattr(part, name)) for name in names}
            return {"record": type_name(type(part)), "fields": fields}
        if isinstance(part, Record) and isinstance(part, BaseModel):
            given = part.model_dump(mode="json", exclude_unset=True)
            fields = {name: encoded(item) for name, item in given.items()}
            return {"record": type_name(type(part)), "fields": fields}
        if isinstance(part, dict):
            return {"items": [[key, encoded(item)] for key, item in part.items()]}
        if isinstance(part, tuple):
            return {"tuple": encoded(list(part))}
        if isinstance(part, list):
            return [encoded(item) for item in part]
        return part

    write_tensors(path, "record", tensors, {"value": encoded(value)})


def read_record(path: Path) -> Any:
    """Return the value that `write_record` wrote to `path`.

    A record whose class is gone, or is not imported, is a dict with its `type` and fields.
    """
    tensors, content = read_tensors(path, "record")

    def decoded(part: Any) -> Any:
        """Return the value that a part of the file's JSON stands for."""
        match part:
            case {"tensor": key}:
                return tensors[key]
            case {"table": table}:
                return pd.read_parquet(io.BytesIO(decoded(table).numpy()))
            case {"record": name, "fields": fields}:
                values = {key: decoded(item) for key, item in fields.items()}
                if name in _TYPES:
                    return _TYPES[name](**values)
                return {"type": name} | values
            case {"items": items}:
                return {key: decoded(item) for key, item in items}
            case {"tuple": items}:
                return tuple(decoded(items))
            case list():
                return [decoded(item) for item in part]
        return part

    return decoded(content["value"])
