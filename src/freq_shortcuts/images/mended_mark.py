"""The file that marks a mended copy, and keeps what the originals showed of their sources."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.utils.storage import read_json, write_json

_MARK = ".mended.json"
_DEPTH = 3  # a mended file lies in <split>/<class>/ below the mark


def write_mark(folder: Path, recipe: Mapping[str, Any], traits: Mapping[str, list[str]]) -> None:
    """Mark the `folder`. `traits` has, by class, those in which its original files stood out."""
    write_json(folder / _MARK, "mended", {**recipe, "original_traits": traits})


def is_mended(images: ImageSource) -> bool:
    """Return whether the images are files of a mended copy."""
    return _mark_of(images) is not None


def original_traits(images: ImageSource) -> dict[str, list[str]]:
    """Return, by class, the traits in which its files stood out before they were mended."""
    mark = _mark_of(images)
    if mark is None:
        return {}
    traits: dict[str, list[str]] = read_json(mark, "mended").get("original_traits", {})
    return {name: traits[name] for name in images.class_names if name in traits}


def _mark_of(images: ImageSource) -> Path | None:
    first = next(iter(getattr(images, "paths", ())), None)
    if not isinstance(first, Path):
        return None
    marks = (folder / _MARK for folder in first.parents[:_DEPTH])
    return next((mark for mark in marks if mark.is_file()), None)
