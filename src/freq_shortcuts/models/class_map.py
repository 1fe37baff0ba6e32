"""Which output of a model stands for which class of the images."""

import itertools
import json
import operator
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from freq_shortcuts.images.labelling import ClassOrder
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.paths import local
from freq_shortcuts.utils.tables import normalise_name, read_table, text_of, to_nfc

ClassMap = Mapping[Any, int | str] | Iterable[int | str] | str | os.PathLike[str]
Names = Sequence[Sequence[str]]
BY_ORDER = "order"
_CLASS_COLUMNS = ("class", "folder", "class_name", "name", "label")
_OUTPUT_COLUMNS = ("output", "index", "idx")


def class_outputs(
    class_names: Sequence[str],
    output_count: int,
    output_names: Names = (),
    class_map: ClassMap | None = None,
    order: ClassOrder | None = None,
) -> list[int]:
    """The output of each class: from `class_map`, else by name, else by number or in order.

    Order is used unasked only if the outputs have no names and are as many as the source's classes.
    """
    order = order or ClassOrder(tuple(range(len(class_names))), len(class_names))
    numbered = order.total is None and not {n[0] for n in output_names} >= set(class_names)
    if isinstance(class_map, str) and class_map == BY_ORDER:
        outputs = list(order.places)
    elif class_map is not None:
        outputs = _given(class_names, class_map, output_names)
    elif output_names and not numbered:
        outputs = _by_name(class_names, output_names)
    elif numbered or output_count == order.total:
        outputs = list(order.places)
    else:
        raise InputError(
            f"The images have {order.total} classes, but the model has {output_count} "
            "outputs. Give each class's output in class_map."
        )
    if len(set(outputs)) < len(outputs) or not all(0 <= n < output_count for n in outputs):
        raise InputError(
            f"The classes map to outputs {listing(outputs)}. Give each class an output of its "
            f"own, from 0 to {output_count - 1}, in class_map."
        )
    return outputs


def in_natural_order(names: Sequence[str], order: ClassOrder | None) -> ClassOrder | None:
    """timm's training script sorts class folders with no regard to case, and digits as numbers."""

    def key(name: str) -> list[Any]:
        return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name.lower())]

    if order is None or order.total is None:
        return order
    if order.total == len(names):
        return ClassOrder(tuple(map(sorted(names, key=key).index, names)), order.total)
    raise InputError(
        "timm's training script sorts class folders in natural order (2 before 10), which can't be "
        "told from some of the classes. Give their outputs in class_map."
    )


def read_class_map(path: Path) -> dict[str, int | str]:
    """CSV with the columns `class` and `output`, or JSON: a mapping, or the outputs' names."""
    if path.suffix.lower() == ".json":
        try:
            content = json.loads(text_of(path), object_pairs_hook=lambda pairs: _once(pairs, path))
        except json.JSONDecodeError as error:
            raise InputError(f"{path} is not JSON ({error}). Mend it.") from None
        if isinstance(content, list):
            return _once([(str(name), output) for output, name in enumerate(content)], path)
        if not isinstance(content, dict):
            raise InputError(f'{path} holds no mapping. Write {{"cat": 0, "dog": 1}}.')
        return content
    table = read_table(path, *itertools.product(_CLASS_COLUMNS, _OUTPUT_COLUMNS))
    columns = [
        next(c for c in names if c in table.cells) for names in (_CLASS_COLUMNS, _OUTPUT_COLUMNS)
    ]
    table.check_filled(*columns)
    return _once(list(table.cells[columns].itertuples(index=False, name=None)), path)


def _once(pairs: list[tuple[str, Any]], path: Path) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for name, output in pairs:
        if mapping.setdefault(to_nfc(name), output) != output:
            raise InputError(f"{path} gives the class '{name}' two outputs. Keep one.")
    return mapping


def _given(class_names: Sequence[str], class_map: ClassMap, output_names: Names) -> list[int]:
    source = "class_map"
    if isinstance(class_map, str | os.PathLike):
        source, class_map = str(class_map), read_class_map(Path(local(class_map)).expanduser())
    if isinstance(class_map, Mapping):
        by_text = {to_nfc(key): output for key, output in class_map.items()}
        class_names = list(map(to_nfc, class_names))
        numbers = [str(label) for label in range(len(class_names))]
        by_label = by_text.keys() == set(numbers) != set(class_names)
        keys = numbers if by_label and source == "class_map" else class_names
        if missing := [key for key in keys if key not in by_text]:
            raise InputError(
                f"{source} gives no output for {listing(missing)}; it has {listing(by_text, 3)}. "
                "Give class_map an output for each class."
            )
        class_map = [by_text[key] for key in keys]
    outputs = [_output(entry, output_names, source) for entry in class_map]
    if len(outputs) != len(class_names):
        raise InputError(
            f"class_map has {len(outputs)} entries for {len(class_names)} classes. "
            "Give one output for each class."
        )
    return outputs


def _output(entry: Any, output_names: Names, source: str) -> int:
    written = isinstance(entry, str) and re.fullmatch(r"\d+([.,]\d+)?([eE]\+?\d\d?)?", entry)
    number = float(entry.replace(",", ".")) if written else entry
    if isinstance(number, float) and number.is_integer():
        return int(number)
    if isinstance(entry, str) and output_names:
        return _by_name([entry], output_names)[0]
    try:
        return operator.index(entry)
    except TypeError:
        raise InputError(f"{source} gives the output {entry!r}. Give its number, from 0.") from None


def _by_name(class_names: Sequence[str], output_names: Names) -> list[int]:
    exact = {names[0]: output for output, names in enumerate(output_names)}
    loose = defaultdict(set)
    for output, names in enumerate(output_names):
        for name in names:
            loose[normalise_name(name)].add(output)
    matches = {n: {exact[n]} if n in exact else loose[normalise_name(n)] for n in class_names}
    if unmatched := [name for name, outputs in matches.items() if len(outputs) != 1]:
        raise InputError(
            f"These classes don't name exactly one output of the model: {listing(unmatched)}. "
            f"Its outputs are {listing((names[0] for names in output_names), 4)}. Name the class "
            "folders after them, give each class's output in class_map, or set class_map=order. "
            "If the model never learned these classes, fit a probe on it: probe:timm:NAME."
        )
    return [min(outputs) for outputs in matches.values()]
