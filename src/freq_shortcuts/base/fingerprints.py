"""Fingerprints, which decide whether a stored result may be reused, and seeds."""

import dataclasses
import hashlib
import json
import sys
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import pandas as pd
import torch
from pydantic import BaseModel

_PACKAGE = Path(__file__).parents[1]


def fingerprint(*parts: Any) -> str:
    """A digest of tensors, settings, dataclasses, image sets and anything that JSON can hold."""
    text = json.dumps(parts, sort_keys=True, default=_digestible)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_fingerprint(path: Path) -> str:
    """A digest of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@cache
def source_fingerprint() -> str:
    """A digest of this package's code, which every stored result depends on."""
    files = sorted([*_PACKAGE.rglob("*.py"), *_PACKAGE.rglob("*.html")])
    return fingerprint([file.read_text(encoding="utf-8") for file in files])


def module_source(name: str) -> str | None:
    """A digest of the file of an imported module, if it has one."""
    file = getattr(sys.modules.get(name), "__file__", None)
    return file_fingerprint(Path(file)) if file and Path(file).is_file() else None


def _ours(thing: Any) -> bool:
    return bool(thing.__module__.startswith(f"{_PACKAGE.name}."))


def type_name(kind: Any) -> str:
    """Our own classes and functions go without their module, so that they may move."""
    return str(kind.__qualname__ if _ours(kind) else f"{kind.__module__}.{kind.__qualname__}")


def derived_seed(*parts: Any) -> int:
    """A seed that depends on `parts` alone, so that no step's draws shift another's."""
    return int(fingerprint(*parts)[:8], 16)


def generator(*parts: Any) -> torch.Generator:
    """A CPU generator seeded with `derived_seed(*parts)`."""
    return torch.Generator().manual_seed(derived_seed(*parts))


def _digestible(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        flat = value.detach().cpu().contiguous().reshape(-1)
        digest = hashlib.sha256(flat.view(torch.uint8).numpy().data).hexdigest()
        return [str(value.dtype), list(value.shape), digest]
    if isinstance(value, type | FunctionType):
        return [type_name(value), None if _ours(value) else module_source(value.__module__)]
    if hasattr(value, "fingerprint"):
        return value.fingerprint()
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, pd.DataFrame):
        return value.to_dict("list")
    if dataclasses.is_dataclass(value):
        return [type(value), *(getattr(value, field.name) for field in dataclasses.fields(value))]
    raise TypeError(f"A {type(value).__name__} has no fingerprint")
