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
# The packages whose code can change a stored result.
_SCIENCE = "utils spectrum images models edits paper shift auditing training".split()
# A module in one of these folders is not the user's own.
_INSTALLED = (_PACKAGE, *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")))
_DIGEST_DIGITS = 32  # hexadecimal, so 128 bits
_SEED_DIGITS = 8  # hexadecimal, so 32 bits


def fingerprint(*parts: Any) -> str:
    """Return a digest of tensors, settings, dataclasses, image sets and what JSON can hold."""
    text = json.dumps(parts, sort_keys=True, default=_digestible)
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_DIGITS]


def file_fingerprint(path: Any) -> str:
    """Return a digest of a file's content. `path` is anything that opens as a `Path` does."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_DIGITS]


@cache
def source_fingerprint() -> str:
    """Return a digest of the code that stored work depends on. The reports' is not among it."""
    files = sorted(file for name in _SCIENCE for file in (_PACKAGE / name).rglob("*.py"))
    return fingerprint([file.read_text(encoding="utf-8") for file in files])


def module_source(name: str) -> str | None:
    """Return a digest of an imported module's file, and of the user's own modules that it imports.

    Imports are followed from the user's files only. The result is None if the module has no file.
    """
    digests: dict[str, str] = {}
    waiting = [name]
    while waiting:
        current = waiting.pop()
        module = sys.modules.get(current)
        file = Path(getattr(module, "__file__", None) or "")
        if current in digests or not file.is_file():
            continue
        if _is_users_source(file):
            digests[current] = file_fingerprint(file)
            waiting += _imported_names(file, getattr(module, "__package__", ""))
        elif current == name:
            digests[current] = file_fingerprint(file)
    return fingerprint(digests) if digests else None


def _is_users_source(file: Path) -> bool:
    """Return whether it is Python source outside this package and the installed libraries."""
    is_installed = any(file.is_relative_to(str(folder)) for folder in _INSTALLED)
    return file.suffix == ".py" and not is_installed


def _imported_names(file: Path, package: str | None) -> Iterator[str]:
    """Yield the full name of everything that a file of `package` imports.

    `from a import b` gives both `a` and `a.b`, since `b` may be a module.
    """
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            as_written = "." * node.level + (node.module or "")
            with suppress(ImportError):
                base = importlib.util.resolve_name(as_written, package)
                yield base
                yield from (f"{base}.{alias.name}" for alias in node.names)


def _is_ours(definition: Any) -> bool:
    """Return whether a class or function is defined in this package."""
    return bool(definition.__module__.startswith(f"{_PACKAGE.name}."))


def type_name(kind: Any) -> str:
    """Return the name by which stored files know a class or function.

    Our own go without their module, so that they may move.
    """
    if _is_ours(kind):
        return str(kind.__qualname__)
    return f"{kind.__module__}.{kind.__qualname__}"


def derived_seed(*parts: Any) -> int:
    """Return a seed that depends on `parts` alone, so that no step's draws shift another's."""
    return int(fingerprint(*parts)[:_SEED_DIGITS], base=16)


def generator(*parts: Any) -> torch.Generator:
    """Return a CPU generator seeded with `derived_seed(*parts)`."""
    return torch.Generator().manual_seed(derived_seed(*parts))


def _digestible(value: Any) -> Any:
    """Return what stands for `value` in a fingerprint, where JSON can't hold it as it is."""
    if isinstance(value, torch.Tensor):
        flat = value.detach().cpu().contiguous().reshape(-1)
        digest = hashlib.sha256(flat.view(torch.uint8).numpy().data).hexdigest()
        return [str(value.dtype), list(value.shape), digest]
    if isinstance(value, type | FunctionType):
        source = None if _is_ours(value) else module_source(value.__module__)
        return [type_name(value), source]
    if hasattr(value, "fingerprint"):
        return value.fingerprint()
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, pd.DataFrame):
        return value.to_dict("list")
    if dataclasses.is_dataclass(value):
        return [type(value), *(getattr(value, field.name) for field in dataclasses.fields(value))]
    raise TypeError(f"A {type(value).__name__} has no fingerprint")
