"""Which output of a model stands for which class of the images."""

import itertools
import json
import operator
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from freq_shortcuts.images.labelling import ClassOrder
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.paths import local
from freq_shortcuts.utils.tables import normalise_name, read_table, text_of, to_nfc

ClassMap = Mapping[Any, int | str] | Iterable[int | str] | str | os.PathLike[str]
Names = Sequence[Sequence[str]]  # for each output, its main name and then any others
BY_ORDER = "order"  # the class map that gives each class the output at its own place
_CLASS_COLUMNS = ("class", "folder", "class_name", "name", "label")
_OUTPUT_COLUMNS = ("output", "index", "idx")
# A spreadsheet may write the output 7 as 7.0, 7,0 or 7E+00.
_WRITTEN_NUMBER = re.compile(r"\d+([.,]\d+)?([eE]\+?\d\d?)?")


def class_outputs(
    class_names: Sequence[str],
    output_count: int,
    output_names: Names = (),
    class_map: ClassMap | None = None,
    order: ClassOrder | None = None,
) -> list[int]:
    """Return each class's output: from `class_map`, else by name, else by number or in order.

    Order is used unasked only if the outputs have no names and are as many as the source's classes.
    """
    order = order or ClassOrder(tuple(range(len(class_names))), len(class_names))
    main_names = {names[0] for names in output_names}
    # A source with no total has numbered its classes itself, as the outputs of a model.
    numbered = order.total is None and not main_names.issuperset(class_names)
    if isinstance(class_map, str) and class_map == BY_ORDER:
        outputs = list(order.places)
    elif class_map is not None:
        outputs = _outputs_from_map(class_names, class_map, output_names)
    elif output_names and not numbered:
        outputs = _outputs_by_name(class_names, output_names)
    elif numbered or output_count == order.total:
        outputs = list(order.places)
    else:
        raise InputError(
            f"The images have {order.total} classes, but the model has {output_count} "
            "outputs. Give each class's output in class_map."
        )
    all_distinct = len(set(outputs)) == len(outputs)
    all_exist = all(0 <= output < output_count for output in outputs)
    if not (all_distinct and all_exist):
        raise InputError(
            f"The classes map to outputs {listing(outputs)}. Give each class an output of its "
            f"own, from 0 to {output_count - 1}, in class_map."
        )
    return outputs


def in_natural_order(names: Sequence[str], order: ClassOrder | None) -> ClassOrder | None:
    """Return the order that timm's training script gives the class folders `names`.

    It sorts them with no regard to case, and digits as numbers. Classes that the source has
    numbered itself keep their `order`.
    """
    if order is None or order.total is None:
        return order
    if order.total == len(names):
        in_order = sorted(names, key=_natural_key)
        places = tuple(in_order.index(name) for name in names)
        return ClassOrder(places, order.total)
    raise InputError(
        "timm's training script sorts class folders in natural order (2 before 10), which can't be "
        "told from some of the classes. Give their outputs in class_map."
    )


def _natural_key(name: str) -> list[Any]:
    """Return a key that sorts names with no regard to case, and runs of digits as numbers."""
    parts = re.split(r"(\d+)", name.lower())
    return [int(part) if part.isdigit() else part for part in parts]


def read_class_map(path: Path) -> dict[str, int | str]:
    """Return each class's output from a table with the columns `class` and `output`, or JSON."""
    if path.suffix.lower() == ".json":
        return _read_json_map(path)
    table = read_table(path, *itertools.product(_CLASS_COLUMNS, _OUTPUT_COLUMNS))
    class_column = next(name for name in _CLASS_COLUMNS if name in table.cells)
    output_column = next(name for name in _OUTPUT_COLUMNS if name in table.cells)
    table.check_filled(class_column, output_column)
    pairs = zip(table.cells[class_column], table.cells[output_column], strict=True)
    return _unambiguous(pairs, path)


def _read_json_map(path: Path) -> dict[str, int | str]:
    """Return each class's output from JSON that is such a mapping, or lists the outputs' names."""
    try:
        content = json.loads(text_of(path), object_pairs_hook=partial(_unambiguous, path=path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON ({error}). Correct it.") from None
    if isinstance(content, list):
        return _unambiguous([(str(name), output) for output, name in enumerate(content)], path)
    if not isinstance(content, dict):
        raise InputError(f'{path} holds no mapping. Write {{"cat": 0, "dog": 1}}.')
    return content


def _unambiguous(pairs: Iterable[tuple[str, Any]], path: Path) -> dict[str, Any]:
    """Return the (class, output) pairs of the file `path` as a dict, and refuse a conflict."""
    mapping: dict[str, Any] = {}
    for name, output in pairs:
        first_output = mapping.setdefault(to_nfc(name), output)
        if first_output != output:
            raise InputError(f"{path} gives the class '{name}' two outputs. Keep one.")
    return mapping


def _outputs_from_map(
    class_names: Sequence[str], class_map: ClassMap, output_names: Names
) -> list[int]:
    """Return each class's output from the user's `class_map`: a file, a mapping or a list."""
    entries: Iterable[int | str]
    if isinstance(class_map, str | os.PathLike):
        source = str(class_map)
        mapping = read_class_map(Path(local(class_map)).expanduser())
        entries = _entries_in_class_order(mapping, class_names, source, allow_labels=False)
    elif isinstance(class_map, Mapping):
        source = "class_map"
        entries = _entries_in_class_order(class_map, class_names, source, allow_labels=True)
    else:
        source = "class_map"
        entries = class_map
    outputs = [_output_number(entry, output_names, source) for entry in entries]
    if len(outputs) != len(class_names):
        raise InputError(
            f"class_map has {len(outputs)} entries for {len(class_names)} classes. "
            "Give one output for each class."
        )
    return outputs


def _entries_in_class_order(
    mapping: Mapping[Any, int | str], class_names: Sequence[str], source: str, allow_labels: bool
) -> list[int | str]:
    """Return the mapping's entry for each class, and refuse it if it lacks one.

    Its keys are the classes' names. With `allow_labels` they may be the labels 0 to K - 1 instead.
    `source` names the mapping in the message.
    """
    entries = {to_nfc(key): entry for key, entry in mapping.items()}
    names = [to_nfc(name) for name in class_names]
    labels = [str(label) for label in range(len(names))]
    keyed_by_label = set(entries) == set(labels) and set(labels) != set(names)
    keys = labels if allow_labels and keyed_by_label else names
    missing = [key for key in keys if key not in entries]
    if missing:
        raise InputError(
            f"{source} gives no output for {listing(missing)}; it has {listing(entries, 3)}. "
            "Give class_map an output for each class."
        )
    return [entries[key] for key in keys]


def _output_number(entry: Any, output_names: Names, source: str) -> int:
    """Return the output that an entry of a class map means, by its number or by its name."""
    number = entry
    if isinstance(entry, str) and _WRITTEN_NUMBER.fullmatch(entry):
        number = float(entry.replace(",", "."))
    if isinstance(number, float) and number.is_integer():
        return int(number)
    if isinstance(entry, str) and output_names:
        return _outputs_by_name([entry], output_names)[0]
    try:
        return operator.index(entry)
    except TypeError:
        raise InputError(f"{source} gives the output {entry!r}. Give its number, from 0.") from None


def _outputs_by_name(class_names: Sequence[str], output_names: Names) -> list[int]:
    """Return the one output that each class names, and refuse a class that names none or several.

    An output whose main name is exactly the class's wins. Otherwise any of its names may match,
    with no regard to case and separators.
    """
    by_main_name = {names[0]: output for output, names in enumerate(output_names)}
    by_any_name = defaultdict(set)
    for output, names in enumerate(output_names):
        for name in names:
            by_any_name[normalise_name(name)].add(output)

    matches = {}
    for name in class_names:
        if name in by_main_name:
            matches[name] = {by_main_name[name]}
        else:
            matches[name] = by_any_name[normalise_name(name)]
    unmatched = [name for name, outputs in matches.items() if len(outputs) != 1]
    if unmatched:
        raise InputError(
            f"These classes don't name exactly one output of the model: {listing(unmatched)}. "
            f"Its outputs are {listing((names[0] for names in output_names), 4)}. Name the class "
            "folders after them, give each class's output in class_map, or set class_map=order. "
            "If the model never learned these classes, fit a probe on it: probe:timm:NAME."
        )
    return [min(outputs) for outputs in matches.values()]
