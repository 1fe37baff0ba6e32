"""From the labels that a source gives its images to numbered classes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from freq_shortcuts.base.errors import InputError, listing, suggestion
from freq_shortcuts.base.tables import composed, plain

_INTEGER = re.compile(r"(0|[1-9]\d*)(?:[.,]0+)?")


@dataclass(frozen=True)
class ClassOrder:
    """Each class's place among the source's `total` classes, some of which may be left out.

    With no `total`, the source numbered its classes itself, and the numbers are a model's outputs.
    """

    places: tuple[int, ...]
    total: int | None = None


@dataclass(frozen=True, eq=False)
class Labelling:
    """`rows` are the numbers, in the source, of the images of the chosen classes."""

    rows: list[int]
    labels: Tensor
    class_names: tuple[str, ...]
    groups: Tensor | None
    order: ClassOrder


def label_images(
    source: object,
    names: Sequence[str],
    classes: Sequence[str] | None = None,
    groups: Sequence[object] | None = None,
    known: Sequence[str] | None = None,
) -> Labelling:
    """`names` has each image's class. `known` lists all the classes, if the source orders them."""
    numbers = {name: _INTEGER.fullmatch(name) for name in set(names)}
    numbered = known is None and all(numbers.values())
    if numbered:
        names = [match[1] for name in names if (match := numbers[name])]
    elif known is None:
        _check_spelling(source, set(names))
    present = set(names)
    known = known or sorted(present, key=int if numbered else None)
    wanted = present if classes is None else set(map(composed, classes))
    if missing := sorted(wanted - present):
        raise InputError(
            f"'{source}' has no class {listing(missing)}.{suggestion(missing[0], present)} "
            "Check `classes`."
        )
    places = {name: int(name) if numbered else n for n, name in enumerate(known) if name in wanted}
    if len(places) < 2:
        raise InputError(f"'{source}' gives {len(places)} classes. At least two are needed.")
    label_of = {name: label for label, name in enumerate(places)}
    rows = [row for row, name in enumerate(names) if name in label_of]
    return Labelling(
        rows,
        torch.tensor([label_of[names[row]] for row in rows]),
        tuple(places),
        None if groups is None else group_numbers([groups[row] for row in rows]),
        ClassOrder(tuple(places.values()), None if numbered else len(known)),
    )


def group_numbers(groups: Sequence[object]) -> Tensor:
    keys = [plain(str(group.item() if hasattr(group, "item") else group)) for group in groups]
    numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
    return torch.tensor([numbers[key] for key in keys])


def _check_spelling(source: object, names: set[str]) -> None:
    spellings = defaultdict(list)
    for name in sorted(names):
        spellings[name.casefold()].append(f"'{name}'")
    if mixed := [" and ".join(found) for found in spellings.values() if len(found) > 1]:
        raise InputError(f"'{source}' has the labels {mixed[0]}. Spell a class in one way.")
