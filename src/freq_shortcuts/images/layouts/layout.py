"""What every reader takes and gives."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.options import ImageOptions


@dataclass(frozen=True)
class Layout:
    """`read` gives the images of one of the `splits`, or of None where there are no splits."""

    read: Callable[[str | None], ImageSource]
    splits: Collection[str] = ()


@dataclass(frozen=True)
class Place:
    """A file or folder to read. `above` are the folders that led here from the one given."""

    path: Path
    options: ImageOptions
    readers: tuple["Reader", ...]
    above: tuple[Path, ...] = ()

    def inside(self, path: Path) -> Self:
        return replace(self, path=path, above=(*self.above, self.path))

    def layout(self) -> Layout:
        """That of the first reader which knows the place. The last one reads it or says why not."""
        return next(filter(None, (reader(self) for reader in self.readers)))


Reader = Callable[[Place], Layout | None]
