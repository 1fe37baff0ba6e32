"""The images of an inspection, in two views of one size each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd
import torch
from PIL import Image
from torch import Tensor

from freq_shortcuts.images.bands import Picture
from freq_shortcuts.images.decoding import in_channels, picture_tensor
from freq_shortcuts.images.files import ImageFiles, file_names, other_columns
from freq_shortcuts.images.image_set import ImageSet, ImageSource, PixelStore
from freq_shortcuts.images.indexed import IndexedImages
from freq_shortcuts.images.joining import Joined, joined_classes
from freq_shortcuts.utils.errors import InputError

_SIDE = 96


@dataclass(frozen=True)
class _Both:
    """Prepares a picture as a window of it and a thumbnail, stacked as channels."""

    side: int
    channels: int
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)

    def pixels(self, picture: Picture) -> Tensor:
        side = self.side
        picture = in_channels(picture, self.channels)
        whole = window = picture.resize((side, side), Image.Resampling.BILINEAR)
        if min(picture.size) >= side:  # the window starts on JPEG's grid
            left, top = ((length - side) // 32 * 16 for length in picture.size)
            window = picture.crop((left, top, left + side, top + side))
        return torch.cat([picture_tensor(p).expand(self.channels, -1, -1) for p in (window, whole)])


@dataclass(frozen=True, eq=False)
class Views:
    """`fine` holds a window of each picture as it is stored, and `whole` all of it, made small.

    `table` has each image's `file` and `split`, and `files` is there if all are files.
    """

    fine: ImageSet
    whole: ImageSet
    table: pd.DataFrame
    columns: pd.DataFrame
    files: ImageFiles | None

    def among(self, rows: Tensor, labels: Tensor, names: tuple[str, ...]) -> Self:
        """These `rows`, in the classes `names`."""
        classes: dict[str, Any] = {"labels": labels, "class_names": names}
        fine, whole = (replace(view.subset(rows), **classes) for view in (self.fine, self.whole))
        table, columns = (
            t.iloc[rows.numpy()].reset_index(drop=True) for t in (self.table, self.columns)
        )
        files = self.files and replace(self.files.subset(rows), **classes)
        return type(self)(fine, whole, table, columns, files)

    def rows_of(self, split: str) -> Tensor:
        return torch.tensor((self.table["split"] == split).to_numpy()).nonzero().flatten()

    @classmethod
    def of(cls, splits: Mapping[str, ImageSource]) -> Self:
        sources = list(splits.values())
        labels, names, groups = joined_classes(sources)
        grouped = any(source.groups is not None for source in sources)
        stores, like = _stores(sources)
        like = replace(
            like, rows=torch.arange(len(labels)), labels=labels, class_names=names, columns=None
        )
        fine, whole = (replace(like, store=s, groups=groups if grouped else None) for s in stores)
        table = pd.concat(
            pd.DataFrame({"file": file_names(s, torch.arange(len(s.labels))), "split": name})
            for name, s in splits.items()
        )
        columns = pd.concat(map(other_columns, sources), ignore_index=True).fillna("")
        paths = tuple(path for source in sources for path in getattr(source, "paths", ()))
        files = (
            ImageFiles(paths, labels, names, whole.groups) if len(paths) == len(labels) else None
        )
        return cls(fine, whole, table.reset_index(drop=True), columns, files)


def _stores(sources: list[ImageSource]) -> tuple[tuple[PixelStore, PixelStore], ImageSet]:
    """For the two views, and a set with the same normalisation."""
    held = [source for source in sources if isinstance(source, ImageSet)]
    if len(held) == len(sources) and len({(s.shape, s.normalised) for s in held}) == 1:
        return (Joined(held, ImageSet.pixels),) * 2, held[0]
    pictures = [source for source in sources if isinstance(source, ImageFiles | IndexedImages)]
    if held:
        raise InputError("Give the training and the test images in the same form, and one size.")
    shapes = [source.native_shape() for source in pictures]
    channels = max(shape[0] if shape else 3 for shape in shapes)
    both: Any = _Both(min(_SIDE, *(int(source.usual_side()) for source in pictures)), channels)
    sets = [source.prepared(both) for source in pictures]
    fine = Joined(sets, lambda images, rows: images.pixels(rows)[:, :channels])
    return (fine, Joined(sets, lambda images, rows: images.pixels(rows)[:, channels:])), sets[0]
