"""Storing nested results, with their tensors and tables, in one safetensors file."""

import dataclasses
import io
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.utils.fingerprints import type_name
from freq_shortcuts.utils.storage import read_tensors, write_tensors

_TYPES: dict[str, type] = {}


class Record:
    """The base of dataclasses that can be stored. A file can name no other type."""

    def __init_subclass__(cls) -> None:
        if _TYPES.get(name := type_name(cls), cls).__module__ != cls.__module__:
            raise TypeError(f"Another record is called {name}, and files know it by that name.")
        _TYPES[name] = cls


def write_record(path: Path, value: Any) -> None:
    """`value` is made of records, tensors, DataFrames, and what JSON can hold."""
    tensors: dict[str, Tensor] = {}
    keys: dict[int, str] = {}  # so that a shared tensor is stored once

    def encoded(part: Any) -> Any:
        if isinstance(part, Tensor):
            tensors[key := keys.setdefault(id(part), str(len(tensors)))] = part
            return {"tensor": key}
        if isinstance(part, pd.DataFrame):
            content = torch.frombuffer(bytearray(part.to_parquet()), dtype=torch.uint8)
            return {"table": encoded(content)}
        if isinstance(part, Record) and dataclasses.is_dataclass(part):
            fields = {f.name: encoded(getattr(part, f.name)) for f in dataclasses.fields(part)}
            return {"record": type_name(type(part)), "fields": fields}
        if isinstance(part, dict):
            return {"items": [[key, encoded(item)] for key, item in part.items()]}
        if isinstance(part, tuple):
            return {"tuple": encoded(list(part))}
        return list(map(encoded, part)) if isinstance(part, list) else part

    write_tensors(path, "record", tensors, {"value": encoded(value)})


def read_record(path: Path) -> Any:
    """A record whose class is gone, or is not imported, is a dict with its `type` and fields."""
    tensors, content = read_tensors(path, "record")

    def decoded(part: Any) -> Any:
        match part:
            case {"tensor": key}:
                return tensors[key]
            case {"table": table}:
                return pd.read_parquet(io.BytesIO(decoded(table).numpy()))
            case {"record": name, "fields": fields}:
                values = {key: decoded(item) for key, item in fields.items()}
                return _TYPES[name](**values) if name in _TYPES else {"type": name} | values
            case {"items": items}:
                return {key: decoded(item) for key, item in items}
            case {"tuple": items}:
                return tuple(decoded(items))
        return list(map(decoded, part)) if isinstance(part, list) else part

    return decoded(content["value"])
