"""Fingerprints, which decide whether a stored result may be reused, and seeds."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel


def fingerprint(*parts: Any) -> str:
    """A digest of tensors, settings, dataclasses, image sets and anything that JSON can hold."""
    text = json.dumps(parts, sort_keys=True, default=_digestible)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_fingerprint(path: Path) -> str:
    """A digest of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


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
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if hasattr(value, "fingerprint"):
        return value.fingerprint()
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    raise TypeError(f"A {type(value).__name__} has no fingerprint")
