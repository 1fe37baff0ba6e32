"""Keeping decoded images, in memory while they are few and on disk beyond that."""

import itertools
import tempfile
import threading
import weakref
from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from freq_shortcuts.utils.errors import InputError

_BYTES_IN_MEMORY = 128 << 20  # 128 MiB, beyond which a set of images goes to disk


class DiskPixels:
    """Rows like `example` in a temporary file, so that memory doesn't grow with their number."""

    def __init__(self, example: Tensor) -> None:
        self._example = example
        self._lock = threading.Lock()
        self.count = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, pixels: Tensor) -> None:
        self._file.write(pixels.numpy().tobytes())
        self.count += 1

    def images(self) -> Iterator[Tensor]:
        """Yield the images one at a time."""
        for row in range(self.count):
            yield self[torch.tensor([row])][0]

    def __getitem__(self, rows: Tensor, /) -> Tensor:
        """Return the images of `rows`, read from the file into one new tensor."""
        result = self._example.new_empty(len(rows), *self._example.shape)
        for target, row in zip(result.numpy(), rows.tolist(), strict=True):
            with self._lock:
                self._file.seek(row * self._example.nbytes)
                self._file.readinto(target.data)
        return result


class DiskPictures:
    """Pictures of any size in a temporary file, for a stream that can be read only once."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, picture: Image.Image) -> None:
        self._starts.append(self._file.tell())
        np.save(self._file, np.asarray(picture))

    def __getitem__(self, row: int) -> Image.Image:
        with self._lock:
            self._file.seek(self._starts[row])
            return Image.fromarray(np.load(self._file))


def stored(images: Iterator[Tensor]) -> Tensor | DiskPixels:
    """Return the images `[C, H, W]` as the rows of a tensor, or of a file if they are many.

    If some are uint8 and others are floats, all become floats from 0 to 1.
    """
    held: list[Tensor] = []  # once they are on disk, only the first, for its shape and dtype
    disk = None
    for pixels in images:
        if held and pixels.dtype != held[0].dtype:  # deep pictures among others
            if pixels.dtype == torch.uint8:
                pixels = pixels / 255
            else:  # start again, with the earlier images as floats
                earlier = held if disk is None else disk.images()
                as_floats = (image / 255 for image in earlier)
                return stored(itertools.chain(as_floats, [pixels], images))
        if held and pixels.shape != held[0].shape:
            raise InputError(
                f"The images come in shapes {list(held[0].shape)} and {list(pixels.shape)}. Give "
                "them one size in your transform."
            )
        if disk is not None:
            disk.append(pixels)
            continue
        held.append(pixels)
        if len(held) * pixels.nbytes > _BYTES_IN_MEMORY:
            disk = DiskPixels(held[0])
            for row in held:
                disk.append(row)
            del held[1:]
    if not held:
        raise InputError("There are no images. Check the source.")
    return torch.stack(held) if disk is None else disk
