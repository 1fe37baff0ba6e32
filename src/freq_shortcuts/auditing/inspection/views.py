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

_LARGEST_SIDE = 96  # of both views, in pixels; smaller pictures keep their usual side
_JPEG_GRID = 16  # pixels: the side of JPEG's blocks, where the colour is stored at half size


@dataclass(frozen=True)
class _Both:
    """This preprocessing gives both views of a picture at once, stacked as channels."""

    side: int
    channels: int
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)

    def pixels(self, picture: Picture) -> Tensor:
        """Return `[2 * channels, side, side]`: a central window, and then a thumbnail.

        If the picture is too small for a window, the thumbnail stands in for it.
        """
        side = self.side
        picture = in_channels(picture, self.channels)
        thumbnail = picture.resize((side, side), Image.Resampling.BILINEAR)
        window = thumbnail
        width, height = picture.size
        if min(width, height) >= side:
            left = _window_start(width, side)
            top = _window_start(height, side)
            window = picture.crop((left, top, left + side, top + side))
        views = [picture_tensor(window), picture_tensor(thumbnail)]
        return torch.cat([view.expand(self.channels, -1, -1) for view in views])


def _window_start(length: int, side: int) -> int:
    """Return where a central window of `side` pixels starts, rounded down to JPEG's grid."""
    margin = (length - side) // 2
    return margin // _JPEG_GRID * _JPEG_GRID


@dataclass(frozen=True, eq=False)
class Views:
    """These are the images of all the splits, each seen in two ways.

    Attributes:
        fine: a window of each picture as it is stored, which keeps its finest detail.
        whole: all of each picture, made small.
        table: each image's `file` and `split`.
        columns: the other columns of the user's list.
        files: the images as files, or None unless all of them are files.
    """

    fine: ImageSet
    whole: ImageSet
    table: pd.DataFrame
    columns: pd.DataFrame
    files: ImageFiles | None

    @classmethod
    def of(cls, splits: Mapping[str, ImageSource]) -> Self:
        """Return the views of the `splits`, which are given by name, one split after another."""
        sources = list(splits.values())
        labels, class_names, groups = joined_classes(sources)
        has_groups = any(source.groups is not None for source in sources)
        fine_store, whole_store, template = _stores(sources)
        whole = replace(
            template,
            store=whole_store,
            rows=torch.arange(len(labels)),
            labels=labels,
            class_names=class_names,
            groups=groups if has_groups else None,
            columns=None,
        )
        fine = replace(whole, store=fine_store)
        tables = [_file_table(source, split) for split, source in splits.items()]
        table = pd.concat(tables, ignore_index=True)
        columns = pd.concat(map(other_columns, sources), ignore_index=True).fillna("")
        paths = tuple(path for source in sources for path in getattr(source, "paths", ()))
        all_are_files = len(paths) == len(labels)
        files = ImageFiles(paths, labels, class_names, whole.groups) if all_are_files else None
        return cls(fine, whole, table, columns, files)

    def among(self, rows: Tensor, labels: Tensor, class_names: tuple[str, ...]) -> Self:
        """Return the views of only these `rows`, with new `labels` that number `class_names`."""
        classes: dict[str, Any] = {"labels": labels, "class_names": class_names}
        return type(self)(
            fine=replace(self.fine.subset(rows), **classes),
            whole=replace(self.whole.subset(rows), **classes),
            table=self.table.iloc[rows.numpy()].reset_index(drop=True),
            columns=self.columns.iloc[rows.numpy()].reset_index(drop=True),
            files=replace(self.files.subset(rows), **classes) if self.files else None,
        )

    def of_split(self, split: str) -> Self:
        """Return the views of one split. It may lack some classes, so its labels are its own."""
        rows = self.rows_of(split)
        present, labels = self.whole.labels[rows].unique(return_inverse=True)
        class_names = tuple(self.whole.class_names[label] for label in present.tolist())
        return self.among(rows, labels, class_names)

    def rows_of(self, split: str) -> Tensor:
        """Return the row numbers of the images of one split."""
        is_in_split = (self.table["split"] == split).to_numpy()
        return torch.tensor(is_in_split).nonzero().flatten()


def _file_table(source: ImageSource, split: str) -> pd.DataFrame:
    """Return the `file` and the `split` of each image of one split."""
    every_row = torch.arange(len(source.labels))
    return pd.DataFrame({"file": file_names(source, every_row), "split": split})


def _stores(sources: list[ImageSource]) -> tuple[PixelStore, PixelStore, ImageSet]:
    """Return the pixels of the fine view and of the whole view, and a set normalised like them.

    Images that are tensors already are used as they are, in both views.
    """
    tensors = [source for source in sources if isinstance(source, ImageSet)]
    if not tensors:
        return _stores_of_pictures(sources)
    forms = {(images.shape, images.normalised) for images in tensors}
    if len(tensors) != len(sources) or len(forms) != 1:
        raise InputError("Give the training and the test images in the same form, and one size.")
    store = Joined(tensors, ImageSet.pixels)
    return store, store, tensors[0]


def _stores_of_pictures(sources: list[ImageSource]) -> tuple[PixelStore, PixelStore, ImageSet]:
    """Return what `_stores` does, for pictures. One decoding of each gives both of its views."""
    pictures = [source for source in sources if isinstance(source, ImageFiles | IndexedImages)]
    shapes = [source.native_shape() for source in pictures]
    channels = max(shape[0] if shape else 3 for shape in shapes)
    usual_sides = [int(source.usual_side()) for source in pictures]
    side = min(_LARGEST_SIDE, *usual_sides)
    preprocessing: Any = _Both(side, channels)
    stacked = [source.prepared(preprocessing) for source in pictures]
    windows = Joined(stacked, lambda images, rows: images.pixels(rows)[:, :channels])
    thumbnails = Joined(stacked, lambda images, rows: images.pixels(rows)[:, channels:])
    return windows, thumbnails, stacked[0]
