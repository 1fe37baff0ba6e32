"""What a user says about a set of images beside its location."""

from typing import ClassVar, Literal

from freq_shortcuts.images.presets import CLASS_PRESETS
from freq_shortcuts.utils.config import Settings
from freq_shortcuts.utils.errors import InputError, listing

Purpose = Literal["test", "train", "any"]


class ImageOptions(Settings):
    """The options that say how a source's images are read. docs/inputs.md describes each."""

    classes: str | tuple[str, ...] | None = None
    split: str | None = None
    group_column: str | None = None
    path_column: str | None = None
    label_column: str | None = None
    label: str | None = None  # of several on an image: the one that is set against its absence
    image_root: str | None = None
    class_folders: bool = False  # the folders are the classes, whatever they look like
    download: bool = False
    skip_unreadable: bool = False

    keeps_unlabelled: ClassVar[bool] = False

    def class_names(self) -> tuple[str, ...] | None:
        """Return the classes to use, with a preset's name expanded, or None for all of them."""
        if not isinstance(self.classes, str):
            return self.classes
        if self.classes not in CLASS_PRESETS:
            raise InputError(
                f"classes is '{self.classes}'. Give a list, or {listing(CLASS_PRESETS)}."
            )
        return CLASS_PRESETS[self.classes]

    def refuse(self, source: object, *keys: str) -> None:
        """Raise an `InputError` if any of `keys` is set, since they mean nothing for `source`."""
        for key in keys:
            if getattr(self, key):
                raise InputError(f"{key} can't be used with '{source}'. Leave it out.")


class ShiftedOptions(ImageOptions):
    """The options of shifted images, which may have no labels. `audited` are the test classes."""

    audited: tuple[str, ...] = ()

    keeps_unlabelled: ClassVar[bool] = True

    @classmethod
    def of(cls, options: ImageOptions, audited: tuple[str, ...]) -> "ShiftedOptions":
        """Return the `options`, for images that are set against the `audited` classes."""
        return cls(**options.model_dump(), audited=audited)
