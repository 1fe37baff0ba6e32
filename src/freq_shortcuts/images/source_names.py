"""The names of sources, such as sites or cameras, as people type them into a list."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from freq_shortcuts.utils.tables import normalise_name

UNKNOWN = ""
# What people and programs write for a missing value, as `normalise_name` gives it.
_NOT_GIVEN = {
    *("", "?", "??", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "none", "null", "nil"),
    *("unknown", "unk", "missing", "unspecified", "undefined", "tbd", "empty", "(empty)", "blank"),
    *("not known", "not given", "not available", "not recorded", "not specified", "anonymized"),
    *("anonymised", "anonymous", "removed", "–", "—"),
}


def source_names(cells: Iterable[Any]) -> list[str]:
    """Return the source of each cell, which is `UNKNOWN` where the cell names none.

    Names that differ only in case or spacing are one source, spelled as it first occurs.

    >>> source_names(["North", "north ", "", "n/a", "South"])
    ['North', 'North', '', '', 'South']
    """
    spellings = dict.fromkeys(_NOT_GIVEN, UNKNOWN)
    texts = (UNKNOWN if pd.isna(cell) else str(cell) for cell in cells)
    return [spellings.setdefault(normalise_name(text), text.strip()) for text in texts]
