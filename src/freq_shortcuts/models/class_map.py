"""Which output of a model stands for which class of the images."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.tables import composed, plain

ClassMap = Mapping[Any, int] | Iterable[int]


def class_outputs(
    class_names: Sequence[str],
    output_count: int,
    output_names: Sequence[Sequence[str]] = (),
    class_map: ClassMap | None = None,
) -> list[int]:
    """The output of each class: from `class_map`, else by name, else in order.

    Order is used only if the outputs have no names and are as many as the classes.
    """
    if class_map is not None:
        outputs = _given(class_names, class_map)
    elif output_names:
        outputs = _by_name(class_names, output_names)
    elif output_count == len(class_names):
        outputs = list(range(output_count))
    else:
        raise InputError(
            f"The images have {len(class_names)} classes, but the model has {output_count} "
            "outputs. Give each class's output in class_map."
        )
    if len(set(outputs)) < len(outputs) or not all(0 <= n < output_count for n in outputs):
        raise InputError(
            f"The classes map to outputs {listing(outputs)}. Give each class an output of its "
            f"own, from 0 to {output_count - 1}, in class_map."
        )
    return outputs


def _given(class_names: Sequence[str], class_map: ClassMap) -> list[int]:
    if isinstance(class_map, Mapping):
        by_text = {composed(key): output for key, output in class_map.items()}
        class_names = list(map(composed, class_names))
        numbers = [str(label) for label in range(len(class_names))]
        keys = numbers if by_text.keys() == set(numbers) != set(class_names) else class_names
        if missing := [key for key in keys if key not in by_text]:
            raise InputError(f"class_map gives no output for {listing(missing)}. Add them.")
        class_map = [by_text[key] for key in keys]
    try:
        outputs = [operator.index(output) for output in class_map]
    except TypeError:
        raise InputError("class_map must give each class's output as an integer.") from None
    if len(outputs) != len(class_names):
        raise InputError(
            f"class_map has {len(outputs)} entries for {len(class_names)} classes. "
            "Give one output for each class."
        )
    return outputs


def _by_name(class_names: Sequence[str], output_names: Sequence[Sequence[str]]) -> list[int]:
    exact = {names[0]: output for output, names in enumerate(output_names)}
    loose = defaultdict(set)
    for output, names in enumerate(output_names):
        for name in names:
            loose[plain(name)].add(output)
    matches = {n: {exact[n]} if n in exact else loose[plain(n)] for n in class_names}
    if unmatched := [name for name, outputs in matches.items() if len(outputs) != 1]:
        raise InputError(
            f"These classes don't name exactly one output of the model: {listing(unmatched)}. "
            f"Its outputs are {listing((names[0] for names in output_names), 4)}. Name the class "
            "folders after them, or give each class's output in class_map."
        )
    return [min(outputs) for outputs in matches.values()]
