"""Fingerprints, which decide whether a stored result may be reused, and seeds."""

import ast
import dataclasses
import hashlib
import importlib.util
import json
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import pandas as pd
import torch
from pydantic import BaseModel

_PACKAGE = Path(__file__).parents[1]
_SCIENCE = ("utils", "spectrum", "images", "models", "edits", "paper", "auditing", "training")
_INSTALLED = (_PACKAGE, *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")))


def fingerprint(*parts: Any) -> str:
    """A digest of tensors, settings, dataclasses, image sets and anything that JSON can hold."""
    text = json.dumps(parts, sort_keys=True, default=_digestible)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_fingerprint(path: Any) -> str:
    """A digest of a file's content. `path` is anything that opens as a `Path` does."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@cache
def source_fingerprint() -> str:
    """A digest of the code that stored work depends on. That of the reports is not among it."""
    files = sorted(file for name in _SCIENCE for file in (_PACKAGE / name).rglob("*.py"))
    return fingerprint([file.read_text(encoding="utf-8") for file in files])


def module_source(name: str) -> str | None:
    """A digest of the file of an imported module, and of the user's own modules that it imports."""
    digests, waiting = dict[str, str](), [name]
    while waiting:
        module = sys.modules.get(current := waiting.pop())
        file = Path(getattr(module, "__file__", None) or "")
        own = file.suffix == ".py" and not any(
            file.is_relative_to(str(home)) for home in _INSTALLED
        )
        if current not in digests and file.is_file() and (own or current == name):
            digests[current] = file_fingerprint(file)
            waiting += _imports(file, getattr(module, "__package__", "")) if own else []
    return fingerprint(digests) if digests else None


def _imports(file: Path, package: str | None) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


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
