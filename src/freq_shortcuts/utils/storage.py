"""Atomic writes, and the versioned file formats."""

import json
import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.version import FORMAT_VERSION, check_format

_ABANDONED_SECONDS = 3600  # a scratch path that is unchanged for so long has no run behind it
_METADATA_KEY = "freq_shortcuts"  # of our JSON, in a safetensors file's metadata


def remove_abandoned(scratch: Iterable[Path]) -> None:
    """Delete those of the scratch files and folders that a killed run has left.

    Only old ones go, since another run may still be writing to a newer one.
    """
    for path in scratch:
        with suppress(OSError):
            age = time.time() - path.stat().st_mtime
            if age <= _ABANDONED_SECONDS:
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Give a scratch path that replaces `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def _stamped(kind: str, content: Mapping[str, Any]) -> dict[str, Any]:
    """Return `content` with the file's kind and the format's version added."""
    return {"format": kind, "format_version": FORMAT_VERSION, **content}


def _checked(path: Path, kind: str, content: Any) -> dict[str, Any]:
    """Return a file's `content` without its stamp, and refuse another kind or a newer format."""
    if not isinstance(content, dict) or content.pop("format", None) != kind:
        raise InputError(f"{path} is not a freq_shortcuts {kind} file. Check the path.")
    check_format(path, content.pop("format_version", None))
    return content


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} can't be read ({error}). Check the path, or make the file again.")


def write_json(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    """Write `content` atomically, as a JSON file that is stamped with its `kind`."""
    with atomic_file(path) as scratch:
        scratch.write_text(json.dumps(_stamped(kind, content), indent=1), encoding="utf-8")


def read_json(path: Path, kind: str) -> dict[str, Any]:
    """Return the content that `write_json` wrote, and refuse a file of another `kind`."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from None
    return _checked(path, kind, content)


def write_tensors(
    path: Path, kind: str, tensors: Mapping[str, Tensor], content: Mapping[str, Any] | None = None
) -> None:
    """Write a safetensors file whose metadata holds `content` as JSON."""
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    metadata = {_METADATA_KEY: json.dumps(_stamped(kind, content or {}))}
    with atomic_file(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(plain, metadata))


def stored_kind(path: Path) -> str | None:
    """Return the kind of one of our safetensors files, and None for any other file."""
    return stored_content(path).get("format")


def stored_content(path: Path) -> dict[str, Any]:
    """Return the JSON of one of our safetensors files, which is empty for any other file."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            return json.loads(metadata.get(_METADATA_KEY, "{}"))
    except (OSError, safetensors.SafetensorError):
        return {}


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors and content that `write_tensors` wrote, and refuse another `kind`."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            content = json.loads(metadata.get(_METADATA_KEY, "null"))
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except (OSError, safetensors.SafetensorError) as error:
        raise _unreadable(path, error) from None
    return tensors, _checked(path, kind, content)
