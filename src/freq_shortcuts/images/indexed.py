"""Images that are fetched by their number, from an array or a dataset."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.bands import Picture, UnfitPicture, band_count
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.labelling import ClassOrder, Labelling
from freq_shortcuts.images.preprocessing import Preparation
from freq_shortcuts.images.stores import stored
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.progress import progress

_PROBED = 100  # about so many pictures are decoded to learn the size of them all


@dataclass(frozen=True, eq=False)
class IndexedImages:
    """Labelled images that are decoded on demand.

    `fetch` gives the picture of a row of the source, and `origin` is a fingerprint of them all.
    """

    fetch: Callable[[int], Picture]
    origin: str
    rows: Tensor
    labels: Tensor
    class_names: tuple[str, ...]
    groups: Tensor | None
    order: ClassOrder | None
    columns: pd.DataFrame | None = None

    @classmethod
    def of(cls, fetch: Callable[[int], Picture], origin: str, chosen: Labelling) -> Self:
        """Return the images of the `chosen` rows, with their labels."""
        rows = torch.tensor(chosen.rows)
        return cls(
            fetch, origin, rows, chosen.labels, chosen.class_names, chosen.groups, chosen.order
        )

    def subset(self, indices: Tensor) -> Self:
        """Return the images that `indices` pick, which may be numbers or a mask."""
        positions = torch.arange(len(self.rows))[indices].numpy()
        return replace(
            self,
            rows=self.rows[indices],
            labels=self.labels[indices],
            groups=None if self.groups is None else self.groups[indices],
            columns=None if self.columns is None else self.columns.iloc[positions],
        )

    def fingerprint(self) -> str:
        return fingerprint(self.origin, self.rows, self.labels, self.class_names, self.groups)

    def native_shape(self) -> tuple[int, int, int] | None:
        """Return `(C, H, W)` if the first `_PROBED` pictures all have the same."""
        pictures = [self.fetch(row) for row in self.rows[:_PROBED].tolist()]
        shapes = {(band_count(picture), picture.height, picture.width) for picture in pictures}
        return shapes.pop() if len(shapes) == 1 else None

    def usual_side(self) -> float:
        """Return the median of the shorter sides of an evenly spaced sample of the pictures."""
        step = max(1, len(self.rows) // _PROBED)
        return statistics.median(min(self.fetch(row).size) for row in self.rows[::step].tolist())

    def prepared(self, preprocessing: Preparation) -> ImageSet:
        """Return all the pictures, fetched and preprocessed."""

        def decoded() -> Iterator[Tensor]:
            with progress("Reading", len(self.rows)) as advance:
                for row in self.rows.tolist():
                    try:
                        yield preprocessing.pixels(self.fetch(row))
                    except UnfitPicture as error:
                        raise InputError(f"Image {row} doesn't fit the model. {error}") from None
                    advance(1)

        return ImageSet.like(self, stored(decoded()), preprocessing)
