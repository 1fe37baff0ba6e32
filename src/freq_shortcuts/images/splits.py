"""The names of splits, and which split a run takes."""

import re
from collections.abc import Collection

from freq_shortcuts.images.options import Purpose
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import say_once

SPLIT_KINDS = {
    name: names[0]
    for names in (
        ("test", "testing"),
        ("val", "valid", "validation", "dev", "eval", "evaluation"),
        ("train", "training"),
    )
    for name in names
}
ALL = "all"  # the split of every image, where files beside them would part them
NUMBERED_SPLITS = {"0": "train", "1": "val", "2": "test"}  # as in CelebA and Waterbirds


def words_of(name: str) -> list[str]:
    """In lower case. `seg_train`, `SegTrain` and `train2017` each hold the word train."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def split_kind(name: str) -> str | None:
    """`train`, `val` or `test`, if the name says one of them."""
    words = (re.sub("(set|data)$", "", word) for word in words_of(name))
    kinds = {SPLIT_KINDS[word] for word in words if word in SPLIT_KINDS}
    return kinds.pop() if len(kinds) == 1 else None


def fold_of(name: str) -> str:
    """Return the number in a name such as `test3`, or an empty text."""
    return "".join(word for word in words_of(name) if word.isdecimal())


def kinds_of(splits: Collection[str]) -> dict[str, str | None]:
    if set(splits) == set(NUMBERED_SPLITS):
        return dict(NUMBERED_SPLITS)
    return {name: split_kind(name) for name in splits}


def _training_fold(names: Collection[str], asked: str) -> str | None:
    """Return the training split, such as `train3`, that goes with the test split `asked` for."""
    fold = fold_of(asked)
    found = [name for name in names if split_kind(name) == "train" and fold_of(name) == fold]
    return found[0] if fold and len(found) == 1 else None


def chosen_split(
    source: object, offered: Collection[str], asked: str | None, purpose: Purpose
) -> str | None:
    """None if there are no splits. The split that is `asked` for is one to examine a model on."""
    names = sorted(offered)
    if names == [ALL] and asked == ALL:
        return ALL
    if purpose == "train":
        asked = _training_fold(names, asked or "")
    if not names:
        if asked:
            raise InputError(f"split is '{asked}', but '{source}' has no splits. Leave it out.")
        return None
    if purpose == "any" and not asked:
        return names[0]
    kinds = kinds_of(names)
    for wanted in [asked] if asked else {"test": ["test", "val"], "train": ["train"]}[purpose]:
        kind = SPLIT_KINDS.get(wanted.lower(), wanted.lower())
        found = (
            [name for name in names if name.lower() == wanted.lower()]
            or [name for name in names if SPLIT_KINDS.get(name.lower()) == kind]
            or [name for name in names if kinds[name] == kind]
        )
        if len(found) > 1:
            break
        if found:
            if found[0].lower() != (asked or "").lower():
                meaning = f", taken as its {kind} split" * found[0].isdecimal()
                say_once(f"Using the split '{found[0]}' of {source}{meaning}.")
            return found[0]
    remedy = "Set split to one of them." if purpose != "train" else "Call one of them train."
    if purpose == "train" and any(fold_of(name) for name in names if kinds[name] == "train"):
        remedy = "Set split to the test split of the fold that you use."
    if purpose == "test" and set(kinds.values()) == {"train"}:
        remedy = "Give labelled test images, or if the model wasn't trained on these, set split."
    raise InputError(f"'{source}' has the splits {listing(names)}. {remedy}")
