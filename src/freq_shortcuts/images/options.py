"""What a user says about a set of images beside its location."""

from collections.abc import Iterable
from typing import Literal

from freq_shortcuts.base.config import Settings
from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.progress import say
from freq_shortcuts.images.presets import CLASS_PRESETS

Purpose = Literal["test", "train"]
SPLIT_KINDS = {
    name: names[0]
    for names in (
        ("test", "testing"),
        ("val", "valid", "validation", "dev"),
        ("train", "training"),
    )
    for name in names
}


class ImageOptions(Settings):
    """See docs/inputs.md."""

    classes: str | tuple[str, ...] | None = None
    split: str | None = None
    group_column: str | None = None
    path_column: str | None = None
    label_column: str | None = None
    label: str | None = None  # of several on an image: the one that is set against its absence
    image_root: str | None = None
    download: bool = False
    skip_unreadable: bool = False

    def class_names(self) -> tuple[str, ...] | None:
        if not isinstance(self.classes, str):
            return self.classes
        if self.classes not in CLASS_PRESETS:
            raise InputError(
                f"classes is '{self.classes}'. Give a list, or {listing(CLASS_PRESETS)}."
            )
        return CLASS_PRESETS[self.classes]

    def chosen_split(self, source: object, offered: Iterable[str], purpose: Purpose) -> str | None:
        """`split` picks the images that a model is examined on. None if there are no splits."""
        names = sorted(offered)
        asked = self.split if purpose == "test" else None
        if not names:
            if asked:
                raise InputError(f"split is '{asked}', but '{source}' has no splits. Leave it out.")
            return None
        for wanted in [asked] if asked else {"test": ["test", "val"], "train": ["train"]}[purpose]:
            kind = SPLIT_KINDS.get(wanted.lower(), wanted.lower())
            same = [name for name in names if name.lower() == wanted.lower()]
            if found := same or [name for name in names if SPLIT_KINDS.get(name.lower()) == kind]:
                if not asked:
                    say(f"Using the split '{found[0]}' of {source}.")
                return found[0]
        remedy = "Set split to one of them." if purpose == "test" else "Call one of them train."
        raise InputError(f"'{source}' has the splits {listing(names)}. {remedy}")

    def refuse(self, source: object, *keys: str) -> None:
        """These `keys` mean nothing for this kind of source."""
        if given := [key for key in keys if getattr(self, key)]:
            raise InputError(f"{given[0]} can't be used with '{source}'. Leave it out.")
