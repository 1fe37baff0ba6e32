"""From the labels that a source gives its images to numbered classes."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from freq_shortcuts.utils.errors import InputError, listing, suggestion
from freq_shortcuts.utils.progress import say_once
from freq_shortcuts.utils.tables import normalise_name, to_nfc

UNKNOWN = frozenset(["", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"])
_INTEGER = re.compile(r"\+?(0|[1-9]\d*)(?:[.,]0+)?")
_MINUS_ONE = re.compile(r"[-\N{MINUS SIGN}]1(?:[.,]0+)?")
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
    """`rows` are the numbers, in the source, of the images of the chosen classes."""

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
        """Blank, NaN and -1 are unknown, unless the user has `meant` them as classes.

        Where there is only -1 and 1, they are the classes 0 and 1.
        """
        given = set(texts)
        names = {t: t for t in given if t.casefold() not in UNKNOWN or t in (meant or ())}
        minus = set(filter(_MINUS_ONE.fullmatch, names)) - set(meant or ())
        rest = [_INTEGER.fullmatch(text) for text in names.keys() - minus]
        signed = bool(rest) and all(number and number[1] == "1" for number in rest)
        read = names | dict.fromkeys(minus, "0" if signed else None)
        return cls([read.get(text) for text in texts])

    def among(self, rows: Sequence[int]) -> Self:
        return replace(self, names=[self.names[row] for row in rows])


def label_images(
    source: object,
    given: Classes,
    classes: Sequence[str] | None = None,
    groups: Sequence[object] | None = None,
) -> Labelling:
    """The images of the `classes`, or of all. Those whose class is unknown are left out."""
    names, known = given.names, given.known
    if unknown := sum(name is None for name in names):
        what = f"label {known[1]}" if known and given.all_labels else "class"
        say_once(
            f"Leaving out {unknown:,} images of {source} whose {what} is unknown or uncertain "
            "(blank, NaN or -1)."
        )
    numbers = {name: _INTEGER.fullmatch(name) for name in set(names) if name is not None}
    if numbered := known is None and all(numbers.values()):
        names = [match[1] if name and (match := numbers[name]) else None for name in names]
    elif known is None:
        _check_spelling(source, set(numbers))
    present = {name for name in names if name is not None}
    known = known or sorted(present, key=int if numbered else None)
    wanted = present if classes is None else set(map(to_nfc, classes))
    if missing := sorted(wanted - present):
        raise InputError(
            f"'{source}' has no class {listing(missing)}.{suggestion(missing[0], present)} "
            "Check `classes`."
        )
    places = {name: int(name) if numbered else n for n, name in enumerate(known) if name in wanted}
    if len(places) < 2:
        found = f"only the class '{next(iter(places))}'" if places else "no labelled images"
        raise InputError(f"'{source}' gives {found}. At least two classes are needed.")
    label_of: dict[str | None, int] = {name: label for label, name in enumerate(places)}
    rows = [row for row, name in enumerate(names) if name in label_of]
    return Labelling(
        rows,
        torch.tensor([label_of[names[row]] for row in rows]),
        tuple(places),
        None if groups is None else group_numbers([groups[row] for row in rows]),
        ClassOrder(tuple(places.values()), None if numbered else len(known), given.all_labels),
    )


def unique_names(classes: Sequence[object]) -> list[str]:
    """Two classes of one name, as ImageNet's two cranes are, get their numbers after it."""
    names = [to_nfc(name[0] if isinstance(name, tuple) else name).strip() for name in classes]
    counts = Counter(names)
    return [f"{name} ({at})" if counts[name] > 1 else name for at, name in enumerate(names)]


def tell_classes(source: object, labels: Tensor, class_names: Sequence[str]) -> None:
    """So that a user sees at once if folders or a column were taken for the wrong thing."""
    counts = zip(class_names, torch.bincount(labels).tolist(), strict=True)
    each = listing((f"{name} ({count:,})" for name, count in counts), 20)
    say_once(f"Found {len(labels):,} images of {len(class_names):,} classes in {source}: {each}.")


def group_name(group: object) -> str:
    """Return the text that stands for a group, which may be a vector of values."""
    value = group.tolist() if hasattr(group, "tolist") else group
    if isinstance(value, list | tuple):
        return ", ".join(map(group_name, value))
    return normalise_name(str(value))


def group_numbers(groups: Sequence[object]) -> Tensor:
    keys = list(map(group_name, groups))
    numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
    return torch.tensor([numbers[key] for key in keys])


def _check_spelling(source: object, names: set[str]) -> None:
    spellings = defaultdict(list)
    for name in sorted(names):
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(f"'{name}'")
    if mixed := [" and ".join(found) for found in spellings.values() if len(found) > 1]:
        raise InputError(f"'{source}' has the labels {mixed[0]}. Spell a class in one way.")
