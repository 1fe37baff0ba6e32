"""The names of splits, and which split a run takes."""

import re
from collections.abc import Collection

from freq_shortcuts.images.options import Purpose
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import say_once

# The kind of split (test, val or train) that each usual name stands for.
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
_KINDS_BY_PURPOSE = {"test": ["test", "val"], "train": ["train"]}  # in order of preference


def words_of(name: str) -> list[str]:
    """Return the words and numbers in a name, in lower case.

    `seg_train`, `SegTrain` and `train2017` each hold the word train.
    """
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def split_kind(name: str) -> str | None:
    """Return `train`, `val` or `test` if the name says exactly one of them, and else None."""
    words = (re.sub("(set|data)$", "", word) for word in words_of(name))
    kinds = {SPLIT_KINDS[word] for word in words if word in SPLIT_KINDS}
    return kinds.pop() if len(kinds) == 1 else None


def fold_of(name: str) -> str:
    """Return the number in a name such as `test3`, or an empty text."""
    return "".join(word for word in words_of(name) if word.isdecimal())


def kinds_of(splits: Collection[str]) -> dict[str, str | None]:
    """Return the kind of each split by its name, or None where the name doesn't tell."""
    if set(splits) == set(NUMBERED_SPLITS):
        return dict(NUMBERED_SPLITS)
    return {name: split_kind(name) for name in splits}


def _training_fold(names: Collection[str], asked: str) -> str | None:
    """Return the training split, such as `train3`, that goes with the test split `asked` for."""
    fold = fold_of(asked)
    matches = [name for name in names if split_kind(name) == "train" and fold_of(name) == fold]
    return matches[0] if fold and len(matches) == 1 else None


def chosen_split(
    source: object, offered: Collection[str], asked: str | None, purpose: Purpose
) -> str | None:
    """Return the one of the `offered` splits to use for a `purpose`, or None if there are none.

    The split that is `asked` for is one to examine a model on. For training, it only picks the
    fold. `source` names the images in messages.
    """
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
    preferences = [asked] if asked else _KINDS_BY_PURPOSE[purpose]
    for wanted in preferences:
        kind = SPLIT_KINDS.get(wanted.lower(), wanted.lower())
        matches = _matching_splits(names, wanted, kind)
        if len(matches) > 1:
            break
        if matches:
            split = matches[0]
            if split.lower() != (asked or "").lower():
                meaning = f", taken as its {kind} split" if split.isdecimal() else ""
                say_once(f"Using the split '{split}' of {source}{meaning}.")
            return split
    raise InputError(f"'{source}' has the splits {listing(names)}. {_advice(names, purpose)}")


def _matching_splits(names: list[str], wanted: str, kind: str) -> list[str]:
    """Return the splits named `wanted`, or else by a synonym, or else any others of its `kind`."""
    same_name = [name for name in names if name.lower() == wanted.lower()]
    synonyms = [name for name in names if SPLIT_KINDS.get(name.lower()) == kind]
    kinds = kinds_of(names)
    same_kind = [name for name in names if kinds[name] == kind]
    return same_name or synonyms or same_kind


def _advice(names: list[str], purpose: Purpose) -> str:
    """Return what the user can do when no single one of the splits fits the `purpose`."""
    kinds = kinds_of(names)
    if purpose == "train":
        has_folds = any(fold_of(name) for name in names if kinds[name] == "train")
        if has_folds:
            return "Set split to the test split of the fold that you use."
        return "Call one of them train."
    if purpose == "test" and set(kinds.values()) == {"train"}:
        return "Give labelled test images, or if the model wasn't trained on these, set split."
    return "Set split to one of them."
