"""An order that follows from the images alone, so that the given one changes nothing."""

import zlib
from contextlib import suppress

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.image_set import ImageSet, ImageSource, eight_bits
from freq_shortcuts.images.sampling import sample_of

_BYTES = 2**16  # of a file, which place it


def content_order(images: ImageSource) -> Tensor:
    """The images' numbers. Those of a dataset keep their order, or all would have to be decoded."""
    keys = list(range(len(images.labels)))
    if isinstance(images, ImageSet):
        batches = (images.pixels(part) for part in images.slices())
        rounded = (b.float() if images.normalised else eight_bits(b) for b in batches)
        keys = [zlib.crc32(image.contiguous().numpy().data) for batch in rounded for image in batch]
    elif isinstance(images, ImageFiles):
        for row, path in enumerate(images.paths):
            with suppress(OSError), path.open("rb") as file:  # decoding it says what is wrong
                keys[row] = zlib.crc32(file.read(_BYTES))
    return (torch.tensor(keys) + 2**32 * images.labels).argsort(stable=True)


def renumbered(groups: Tensor | None) -> Tensor | None:
    """In the order in which they first occur."""
    return None if groups is None else torch.from_numpy(pd.factorize(groups.numpy())[0])


def ordered_sample(images: ImageSource, most: int, seed: int) -> Tensor:
    """The numbers of at most `most` images of each class."""
    if torch.bincount(images.labels).max() <= most:
        return torch.arange(len(images.labels))
    order = content_order(images)
    groups = None if images.groups is None else images.groups[order]
    return order[sample_of(images.labels[order], renumbered(groups), most, seed)]
