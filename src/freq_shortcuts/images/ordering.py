"""An order that follows from the images alone, so that the given one changes nothing."""

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.image_set import ImageSet, ImageSource, eight_bits
from freq_shortcuts.images.sampling import sample_of
from freq_shortcuts.utils.fingerprints import derived_seed

_CHECKSUMMED_BYTES = 2**16  # at the start of a file, which decide its place
_CHECKSUM_RANGE = 2**32  # of CRC-32


def content_order(images: ImageSource) -> Tensor:
    """Return the images' numbers, sorted by class and then by a checksum of their content.

    Within a class, those of a dataset keep their order, or all would have to be decoded.
    """
    return (_checksums(images) + _CHECKSUM_RANGE * images.labels).argsort(stable=True)


def _checksums(images: ImageSource) -> Tensor:
    """Return a number for each image from its content, or else from its row in a dataset."""
    if isinstance(images, ImageSet):
        return torch.tensor(_pixel_checksums(images))
    if isinstance(images, ImageFiles):
        return torch.tensor(_file_checksums(images))
    rows: Tensor = images.rows  # type: ignore[attr-defined]
    return rows


def image_keys(images: ImageSource) -> Tensor:
    """Return a number by which each image is known again in another run. It gives nothing away."""
    if isinstance(images, ImageFiles):
        names = [os.path.basename(str(path)) for path in images.paths]
    else:
        names = [getattr(images, "origin", "")] * len(images.labels)
    return lottery(list(zip(_checksums(images).tolist(), names, strict=True)))


def lottery(keys: Sequence[object], *seed: object) -> Tensor:
    """Return a random number for each key, which no other key and no label has any effect on."""
    return torch.tensor([derived_seed(*seed, key) for key in keys])


def _pixel_checksums(images: ImageSet) -> list[int]:
    """Return a checksum of each image's pixels, in 8 bits unless they are normalised already."""
    checksums: list[int] = []
    for part in images.slices():
        pixels = images.pixels(part)
        pixels = pixels.float() if images.normalised else eight_bits(pixels)
        checksums.extend(zlib.crc32(image.contiguous().numpy().data) for image in pixels)
    return checksums


def _file_checksums(files: ImageFiles) -> list[int]:
    """Return a checksum of the start of each file, or its number if it can't be opened."""
    checksums = list(range(len(files.labels)))
    for row, path in enumerate(files.paths):
        with suppress(OSError), path.open("rb") as file:  # decoding it says what is wrong
            checksums[row] = zlib.crc32(file.read(_CHECKSUMMED_BYTES))
    return checksums


def renumbered(groups: Tensor | None) -> Tensor | None:
    """Return the groups numbered from 0, in the order in which they first occur."""
    return None if groups is None else torch.from_numpy(pd.factorize(groups.numpy())[0])


def ordered_sample(images: ImageSource, most: int, seed: int) -> Tensor:
    """Return the numbers of at most `most` images of each class, drawn in `content_order`."""
    if torch.bincount(images.labels).max() <= most:
        return torch.arange(len(images.labels))
    order = content_order(images)
    groups = None if images.groups is None else images.groups[order]
    return order[sample_of(images.labels[order], renumbered(groups), most, seed)]
