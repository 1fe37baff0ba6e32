"""Image sets that lie in files, and are decoded once, when a model says how."""

import os
import tempfile
import threading
import warnings
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch
from PIL import Image
from torch import Tensor

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.fingerprints import file_fingerprint, fingerprint
from freq_shortcuts.base.progress import progress
from freq_shortcuts.base.tables import composed
from freq_shortcuts.images.decoding import DECODING_ERRORS, EXTENSIONS, OTHER_PICTURES, read_picture
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.images.presets import CLASS_PRESETS

_BYTES_IN_MEMORY = 256 << 20
_FILES_AT_ONCE = 64
_SPLITS = frozenset({"train", "training", "val", "valid", "validation", "test", "testing"})


class DiskPixels:
    """uint8 rows in a temporary file, so that memory doesn't grow with their number."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self._shape = torch.Size(shape)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._reading = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __setitem__(self, row: int, pixels: Tensor) -> None:
        self._file.seek(row * self._shape.numel())
        self._file.write(pixels.numpy().tobytes())

    def __getitem__(self, rows: Tensor, /) -> Tensor:
        result = torch.empty(len(rows), *self._shape, dtype=torch.uint8)
        for target, row in zip(result.numpy(), rows.tolist(), strict=True):
            with self._reading:
                self._file.seek(row * self._shape.numel())
                self._file.readinto(target.data)
        return result


@dataclass(frozen=True, eq=False)
class ImageFiles:
    paths: tuple[Path, ...]
    labels: Tensor
    class_names: tuple[str, ...]

    def subset(self, indices: Tensor) -> Self:
        chosen = torch.arange(len(self.paths))[indices].tolist()
        return replace(self, paths=tuple(self.paths[i] for i in chosen), labels=self.labels[chosen])

    def fingerprint(self) -> str:
        return fingerprint([file_fingerprint(p) for p in self.paths], self.labels, self.class_names)

    def native_shape(self) -> tuple[int, int, int] | None:
        sizes, grey = set(), True
        for path in self.paths:
            try:
                with Image.open(path) as picture:
                    sizes.add((picture.height, picture.width))
                    grey &= Image.getmodebase(picture.mode) == "L"
            except DECODING_ERRORS:
                continue  # `prepared` lists every such file
        return (1 if grey else 3, *sizes.pop()) if len(sizes) == 1 else None

    def prepared(self, preprocessing: Preprocessing) -> ImageSet:
        def decode(path: Path) -> Tensor | str:
            try:
                return preprocessing.pixels(read_picture(path))
            except DECODING_ERRORS as error:
                return f"\n  {path}: {str(error).replace(repr(str(path)), '').strip()}"

        count, shape = len(self.paths), preprocessing.shape
        small = count * torch.Size(shape).numel() <= _BYTES_IN_MEMORY
        store: Tensor | DiskPixels
        store = torch.empty(count, *shape, dtype=torch.uint8) if small else DiskPixels(shape)
        faults = []
        with (
            warnings.catch_warnings(),  # here, because it isn't safe in a thread
            ThreadPoolExecutor(os.cpu_count()) as pool,
            progress("Reading", count) as advance,
        ):
            warnings.filterwarnings("ignore", module="PIL")  # about metadata that we don't use
            for start in range(0, count, _FILES_AT_ONCE):
                decoded = pool.map(decode, self.paths[start : start + _FILES_AT_ONCE])
                for row, pixels in enumerate(decoded, start):
                    if isinstance(pixels, str):
                        faults.append(pixels)
                    else:
                        store[row] = pixels
                    advance(1)
        if faults:
            raise InputError(
                f"These images can't be read. Replace or remove them:{''.join(faults)}"
            )
        images = ImageSet(store, torch.arange(count), self.labels, self.class_names)
        return images.prepared(preprocessing)


def open_images(
    location: str | os.PathLike[str], classes: Sequence[str] | str | None = None
) -> ImageSource:
    """A folder of class folders, or an image set that a pipeline stored.

    `classes` picks some of the class folders: their names, or the name of a preset.
    """
    path = Path(location).expanduser()
    if path.is_file() and path.suffix == ".safetensors" and classes is None:
        return ImageSet.load(path)
    if isinstance(classes, str):
        if classes not in CLASS_PRESETS:
            raise InputError(f"classes is '{classes}'. Give a list, or {listing(CLASS_PRESETS)}.")
        classes = CLASS_PRESETS[classes]
    return _class_folders(existing_folder(location), classes)


def existing_folder(location: str | os.PathLike[str]) -> Path:
    path = Path(location).expanduser()
    if not path.is_dir():
        fault = "is not a folder" if path.exists() else "does not exist"
        raise InputError(
            f"The image folder '{location}' {fault}. Give a folder that holds one folder of "
            "images for each class."
        )
    return path


def _visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def path_text(path: Path) -> str:
    """A name as text: those from old archives aren't UTF-8."""
    return composed(os.fsencode(path.name).decode(errors="backslashreplace"))


def image_paths(folder: Path) -> list[Path]:
    """The images at any depth below `folder`, in order of name, leaving out hidden ones."""
    paths = list(_files(folder))
    if unread := [path for path in paths if path.suffix.lower() in OTHER_PICTURES]:
        raise InputError(
            f"'{folder}' holds {len(unread)} pictures in a format that can't be read: "
            f"{listing((path.name for path in unread), 3)}. Convert them to PNG, or move them."
        )
    return [path for path in paths if path.suffix.lower() in EXTENSIONS]


def _files(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir(), key=path_text):
        if not _visible(entry.name):
            continue
        if entry.is_dir():
            yield from _files(entry)
        else:
            yield entry


def subfolders(folder: Path) -> dict[str, Path]:
    """The visible folders in `folder`, by name, in order."""
    found = {path_text(entry): entry for entry in folder.iterdir() if entry.is_dir()}
    return {name: found[name] for name in sorted(found) if _visible(name)}


def _class_folders(root: Path, classes: Sequence[str] | None) -> ImageFiles:
    folders = subfolders(root)
    splits = [name for name in folders if name.lower() in _SPLITS and subfolders(folders[name])]
    if splits:
        raise InputError(
            f"'{root}' holds splits ({listing(splits)}), not classes. "
            f"Give one of them, such as '{folders[splits[0]]}'."
        )
    if classes is not None:
        classes = list(map(composed, classes))
        if missing := [name for name in classes if name not in folders]:
            raise InputError(f"'{root}' has no folder for {listing(missing)}. Check `classes`.")
        folders = {name: folder for name, folder in folders.items() if name in classes}
    if len(folders) < 2:
        raise InputError(
            f"'{root}' holds {len(folders)} class folders. Put each class's images in a folder "
            "of its own, for at least two classes."
        )
    found = {name: image_paths(folder) for name, folder in folders.items()}
    empty = [name for name, paths in found.items() if not paths]
    if empty:
        raise InputError(
            f"In '{root}', these class folders hold no images: {listing(empty)}. "
            "Fill or remove them."
        )
    labels = [label for label, paths in enumerate(found.values()) for _ in paths]
    paths = tuple(path for paths in found.values() for path in paths)
    return ImageFiles(paths, torch.tensor(labels), tuple(found))
