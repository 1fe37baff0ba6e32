"""From the labels that a source gives its images to numbered classes."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.utils.errors import InputError, listing, suggestion
from freq_shortcuts.utils.progress import say_once
from freq_shortcuts.utils.tables import normalise_name, to_nfc

UNKNOWN = frozenset(["", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"])  # a missing label
# A whole number as a spreadsheet may write it, such as 3, +3, 3.0 or 3,0. Group 1 has its digits.
_INTEGER = re.compile(r"\+?(0|[1-9]\d*)(?:[.,]0+)?")
_MINUS_ONE = re.compile(r"[-\N{MINUS SIGN}]1(?:[.,]0+)?")
UNLABELLED = "(no label)"  # the class of shifted images whose label is unknown
FEWEST_UNLABELLED = 10  # beside labelled images; fewer are left out, and need no reference model
Names = Sequence[str | None]  # each image's class, or None where it is unknown


@dataclass(frozen=True)
class ClassOrder:
    """Each class's place among the source's `total` classes, some of which may be left out.

    With no `total`, the source numbered its classes itself, and the numbers are a model's outputs.
    Where the classes are one label absent and present, `labels` are all those of the source.
    """

    places: tuple[int, ...]
    total: int | None = None
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Labelling:
    """The images of the chosen classes, and their labels. `rows` number them as the source does."""

    rows: list[int]
    labels: Tensor
    class_names: tuple[str, ...]
    groups: Tensor | None
    order: ClassOrder


@dataclass(frozen=True, eq=False)
class Classes:
    """Each image's class. `known` lists all the classes, if the source orders them."""

    names: Names
    known: Sequence[str] | None = None
    all_labels: tuple[str, ...] = ()  # of multi-label images

    @classmethod
    def written(cls, texts: Sequence[str], meant: Sequence[str] | None = None) -> Self:
        """Return the classes that `texts` name, one for each image.

        Blank, NaN and -1 are unknown, unless the user has `meant` them as classes. Where there is
        only -1 and 1, they are the classes 0 and 1.
        """
        declared = set(meant or ())
        usable = {text for text in set(texts) if text.casefold() not in UNKNOWN or text in declared}
        minus_ones = set(filter(_MINUS_ONE.fullmatch, usable)) - declared
        others = usable - minus_ones
        others_are_ones = {_integer_digits(text) for text in others} == {"1"}
        class_of: dict[str, str | None] = {text: text for text in others}
        for text in minus_ones:
            class_of[text] = "0" if others_are_ones else None
        return cls([class_of.get(text) for text in texts])

    def among(self, rows: Sequence[int]) -> Self:
        """Return the classes of the images in `rows` only."""
        return replace(self, names=[self.names[row] for row in rows])


def label_images(
    source: object,
    given: Classes,
    classes: Collection[str] | None = None,
    groups: Sequence[object] | None = None,
    keep_unlabelled: bool = False,
) -> Labelling:
    """Return the images of the `classes`, or of all, with labels that count from 0.

    `given` and `groups` have each image's class and group. An image whose class is unknown is left
    out, or with `keep_unlabelled` is in a last class, `UNLABELLED`. `source` names the images in
    messages.
    """
    names = given.names
    if keep_unlabelled and (without_labels := _with_unknown_labels(given)):
        names = without_labels
    else:
        keep_unlabelled = False
        _tell_unknown(source, given)
    is_numbered = False
    if given.known is None:
        spellings = {name for name in names if name is not None}
        digits_of = {name: _integer_digits(name) for name in spellings}
        is_numbered = None not in digits_of.values()
        if is_numbered:
            names = [None if name is None else digits_of[name] for name in names]
        else:
            _check_spelling(source, spellings)
    present = {name for name in names if name is not None}
    all_classes = given.known or sorted(present, key=int if is_numbered else None)
    if keep_unlabelled and classes is not None:  # those with no label may be of any of them
        classes = present.intersection(map(to_nfc, classes))
    wanted = _wanted_classes(source, present, classes)
    places = {
        name: int(name) if is_numbered else place
        for place, name in enumerate(all_classes)
        if name in wanted
    }
    if len(places) < 2 and not keep_unlabelled:
        content = f"only the class '{next(iter(places))}'" if places else "no labelled images"
        raise InputError(f"'{source}' gives {content}. At least two classes are needed.")
    label_of: dict[str | None, int] = {name: label for label, name in enumerate(places)}
    class_names = tuple(places)
    if keep_unlabelled:
        label_of[None] = len(places)
        class_names += (UNLABELLED,)
    rows = [row for row, name in enumerate(names) if name in label_of]
    total = None if is_numbered else len(all_classes)
    return Labelling(
        rows=rows,
        labels=torch.tensor([label_of[names[row]] for row in rows]),
        class_names=class_names,
        groups=None if groups is None else group_numbers([groups[row] for row in rows]),
        order=ClassOrder(tuple(places.values()), total, given.all_labels),
    )


def means_no_label(name: str) -> bool:
    """Return whether a folder's or a class's name says that its images have no labels."""
    return name.casefold() in ("unlabelled", "unlabeled", UNLABELLED)


def _with_unknown_labels(given: Classes) -> Names:
    """Return each image's class, or nothing unless enough have none to be worth an estimate.

    An unknown flag of multi-label images says that the label is uncertain, so those never are.
    """
    names = [None if name is None or means_no_label(name) else name for name in given.names]
    is_worth_it = names.count(None) >= min(FEWEST_UNLABELLED, len(names))
    return names if is_worth_it and not given.all_labels else []


def _integer_digits(text: str) -> str | None:
    """Return the digits of a whole number, such as "3" for "+3.0", or None for any other text."""
    match = _INTEGER.fullmatch(text)
    return match[1] if match else None


def _tell_unknown(source: object, given: Classes) -> None:
    """Tell the user how many images are left out because their class is unknown, if any are."""
    n_unknown = sum(name is None for name in given.names)
    if not n_unknown:
        return
    subject = f"label {given.known[1]}" if given.known and given.all_labels else "class"
    say_once(
        f"Leaving out {n_unknown:,} images of {source} whose {subject} is unknown or uncertain "
        "(blank, NaN or -1)."
    )


def _wanted_classes(source: object, present: set[str], classes: Collection[str] | None) -> set[str]:
    """Return the `classes` that the user asks for, which must be `present`, or by default all."""
    if classes is None:
        return present
    wanted = set(map(to_nfc, classes))
    missing = sorted(wanted - present)
    if missing:
        raise InputError(
            f"'{source}' has no class {listing(missing)}.{suggestion(missing[0], present)} "
            "Check `classes`."
        )
    return wanted


def unique_names(classes: Sequence[object]) -> list[str]:
    """Return a different name for each class. Of a tuple of names, the first is taken.

    Two classes of one name, as ImageNet's two cranes are, get their numbers after it.
    """
    names = [to_nfc(name[0] if isinstance(name, tuple) else name).strip() for name in classes]
    counts = Counter(names)
    return [f"{name} ({index})" if counts[name] > 1 else name for index, name in enumerate(names)]


def tell_classes(source: object, labels: Tensor, class_names: Sequence[str]) -> None:
    """Tell the user the classes and their numbers of images.

    That shows at once if folders or a column were taken for the wrong thing.
    """
    counts = zip(class_names, torch.bincount(labels).tolist(), strict=True)
    if UNLABELLED in class_names:
        unlabelled = int((labels == len(class_names) - 1).sum())
        say_once(
            f"Found {len(labels):,} images in {source}, of which {unlabelled:,} have no label."
        )
        return
    sizes = listing((f"{name} ({count:,})" for name, count in counts), 20)
    say_once(f"Found {len(labels):,} images of {len(class_names):,} classes in {source}: {sizes}.")


def group_name(group: object) -> str:
    """Return the text that stands for a group, which may be a vector of values."""
    value = group.tolist() if hasattr(group, "tolist") else group
    if isinstance(value, list | tuple):
        return ", ".join(map(group_name, value))
    return normalise_name(str(value))


def group_numbers(groups: Sequence[object]) -> Tensor:
    """Return a number for each image's group, counting from 0 in the order of the groups' names."""
    keys = list(map(group_name, groups))
    numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
    return torch.tensor([numbers[key] for key in keys])


def _check_spelling(source: object, names: set[str]) -> None:
    """Refuse class names that differ only in case, in Unicode form or in final full stops."""
    spellings = defaultdict(list)
    for name in sorted(names):
        canonical = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        spellings[canonical].append(f"'{name}'")
    for variants in spellings.values():
        if len(variants) > 1:
            clash = " and ".join(variants)
            raise InputError(f"'{source}' has the labels {clash}. Spell a class in one way.")
