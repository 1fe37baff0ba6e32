"""What every reader takes and gives.

A reader is a function from a `Place` to its `Layout`. It returns None if the place is not of its
kind, and the next reader is then asked.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.options import ImageOptions


@dataclass(frozen=True)
class Layout:
    """A layout names a source's splits, and reads the images of one on demand.

    Attributes:
        read: Returns the images of one of the `splits`. It takes None if there are no splits.
        splits: The names of the splits.
    """

    read: Callable[[str | None], ImageSource]
    splits: Collection[str] = ()


@dataclass(frozen=True)
class Place:
    """A place is a file or folder to read, with all that a reader needs to know about it.

    Attributes:
        path: The file or folder.
        options: What the user said about the images.
        readers: All the readers, in the order in which they are asked.
        above: The folders that led here, starting with the one that the user gave.
    """

    path: Path
    options: ImageOptions
    readers: tuple["Reader", ...]
    above: tuple[Path, ...] = ()

    def inside(self, path: Path) -> Self:
        """Return the place of `path`, which lies in this folder."""
        return replace(self, path=path, above=(*self.above, self.path))

    def layout(self) -> Layout:
        """Return the layout from the first reader that knows this place.

        There always is one, since the last reader either reads the place or raises an error.
        """
        layouts = (reader(self) for reader in self.readers)
        return next(layout for layout in layouts if layout is not None)


Reader = Callable[[Place], Layout | None]
