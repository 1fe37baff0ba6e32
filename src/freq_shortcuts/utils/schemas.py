"""The columns of every stored table. docs/outputs.md says what they mean."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.version import FORMAT_VERSION, check_format

PATTERN = "pattern"  # an edit that is tried alone if it closes the gap, and else not at all
TRACE = "trace"  # an edit that applies the named trace which fits the class's difference

# The type of a column that holds a class, which is its name, or its label if it has no name.
_NAME_OR_LABEL = None
# For each type of column, the codes of the NumPy dtypes that a stored table may have for it.
_DTYPE_KINDS: dict[type | None, str] = {
    int: "iu",
    float: "iuf",
    bool: "b",
    str: "O",
    _NAME_OR_LABEL: "iO",
}


@dataclass(frozen=True)
class Schema:
    """The columns of one kind of table.

    Attributes:
        columns: each column's type, in the table's order.
        added: for each column that a table of an earlier format may lack, its value there, or a
            function that computes it from that table. A column of floats needs none: it is empty.
    """

    columns: Mapping[str, type | None]
    added: Mapping[str, str | float | Callable[[pd.DataFrame], pd.Series]] = field(
        default_factory=dict
    )

    def of(self, rows: Any = None) -> pd.DataFrame:
        """Return a table with just the declared columns of `rows`, in their order and types.

        Only floats and flags may be missing. With no `rows`, the table is empty.
        """
        table = pd.DataFrame(rows, columns=list(self.columns)).reset_index(drop=True)
        inferred = {}
        dtypes: dict[str, Any] = {}
        for name, kind in self.columns.items():
            if kind is _NAME_OR_LABEL:
                inferred[name] = table[name].infer_objects()
            elif kind is bool and table[name].hasnans:
                dtypes[name] = "boolean"  # pandas' flags that may be missing
            else:
                dtypes[name] = kind
        return table.assign(**inferred).astype(dtypes)

    def write(self, table: pd.DataFrame, path: Path) -> None:
        """Check the table's columns, and write it as Parquet with the format's version."""
        self._check(table, path)
        stamped = table.copy(deep=False)
        stamped.attrs = {"format_version": FORMAT_VERSION}
        stamped.to_parquet(path)

    def read(self, path: Path) -> pd.DataFrame:
        """Return a stored table of any released format, with today's columns."""
        try:
            table = pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise InputError(f"{path} can't be read ({error}). Make it again.") from None
        version = table.attrs.pop("format_version", 1)
        check_format(path, version)
        if version < FORMAT_VERSION:
            table = self._with_added_columns(table)
        self._check(table, path)
        return table

    def _with_added_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table of an earlier format with the columns that it lacks filled in."""
        empty_floats = {name: math.nan for name, kind in self.columns.items() if kind is float}
        defaults = {**empty_floats, **self.added}
        missing = {name: value for name, value in defaults.items() if name not in table}
        return table.assign(**missing)

    def _check(self, table: pd.DataFrame, path: Path) -> None:
        """Refuse a table that lacks a column, or has rows and a column of the wrong type."""
        for name, kind in self.columns.items():
            if name in table and (table.empty or table[name].dtype.kind in _DTYPE_KINDS[kind]):
                continue
            raise InputError(f"{path} lacks the column {name}, or its type. Make it again.")


def _cause_from_mask(table: pd.DataFrame) -> pd.Series:
    """Return the causes for a table of verdicts from before that column.

    Such a table only describes each class's mask in words, which for a band speak of periods.
    """
    is_band = table["mask"].str.contains("periods")
    causes = is_band.map({True: "band", False: "pattern"})
    return causes.where(table["verdict"] == "shortcut", "")


def _one_unit_per_image(table: pd.DataFrame) -> pd.Series:
    """Return `n_units` for a table from before that column."""
    return table["n_images"]


# Groups of columns that several tables share.

_CLASS: dict[str, type | None] = {
    "class": _NAME_OR_LABEL,
    "label": int,
}

# What is known of a class, whatever the edit.
_CLASS_FACTS: dict[str, type] = {
    "gap": float,
    "gap_low": float,
    "gap_high": float,
    "tone_gap": float,
    "shape_gap": float,
    "crossed_gap": float,
    "recall": float,
    "fallback_rate": float,
    "at_home": float,
    "complete": bool,
    "tied": bool,
    "fell": bool,
    "explained": float,
    "gap_left": float,
    "trace": str,
    "files": str,
    "files_persist": bool,
    "own_source": bool,
    "second_source_valid": bool,
    "shift_lost": float,
}

# The values, in earlier tables, of the facts that came with format 4.
_FACTS_BEFORE_FORMAT_4: dict[str, Any] = {
    "trace": "",
    "files": "",
    "files_persist": False,
    "own_source": False,
    "second_source_valid": True,
}

# What an edit does to the model's answers.
_EFFECTS: dict[str, type] = {
    "lost": float,
    "lost_low": float,
    "lost_high": float,
    "drawn_in": float,
    "drawn_in_low": float,
    "drawn_in_high": float,
    "recall_with": float,
    "recall_without": float,
    "taken": float,
}

# The same, on images from another source.
_SOURCE_EFFECTS: dict[str, type] = {
    "source_lost": float,
    "source_lost_low": float,
    "source_lost_high": float,
    "source_drawn_in": float,
    "source_drawn_in_low": float,
    "source_drawn_in_high": float,
    "source_recall_with": float,
    "source_recall_without": float,
    "source_taken": float,
    "source_n_units": float,
    "source_taken_by": float,
}

# A class's verdict, with the measures behind it.
_JUDGEMENT: dict[str, type] = {
    "verdict": str,
    "cause": str,
    "severity": float,
    "reason": str,
    "sentence": str,
    "edit": str,
    "label": int,
    "n_images": int,
    "n_units": int,
    "is_fallback": bool,
    "files_unexplained": bool,
    **_EFFECTS,
    "by_detail": float,
    "reach": float,
    "tpr_clean": float,
    "fpr_clean": float,
    **_CLASS_FACTS,
    **_SOURCE_EFFECTS,
}

# A class's true and false positive rates, and the numbers of images behind them.
_POSITIVE_RATES: dict[str, type] = {
    "tpr": float,
    "tpr_low": float,
    "tpr_high": float,
    "fpr": float,
    "fpr_low": float,
    "fpr_high": float,
    "n_images": float,
    "n_others": float,
}

# The tables.

OBSERVATIONS = Schema(
    {
        "label": int,
        "name": str,
        "edit": str,
        "fine": bool,
        "own": bool,
        "image": int,
        "group": int,
        "truth": int,
        "before": float,
        "after": float,
        "cause": str,
        "difference": str,
        "likeness": str,
        "files_described": str,
        **_CLASS_FACTS,
    },
    added={**_FACTS_BEFORE_FORMAT_4, "files_described": ""},
)

FINDINGS = Schema(
    {
        **_CLASS,
        "edit": str,
        "fine": bool,
        **_EFFECTS,
        "n_images": int,
        "n_units": int,
    }
)

IMAGES = Schema(
    {
        "file": str,
        "class": _NAME_OR_LABEL,
        "predicted": _NAME_OR_LABEL,
        "cause": str,
        "strength": float,
        "relies": bool,
        "cue_class": _NAME_OR_LABEL,
        "label": int,
        "cue_label": int,
        "image": int,
    }
)

COLUMNS = Schema(
    {
        **_CLASS,
        "column": str,
        "with_label": float,
        "with_cue": float,
        "value": str,
        "in_class": float,
        "in_others": float,
    }
)

JUDGEMENTS = Schema(
    {
        "class": str,
        **_JUDGEMENT,
    }
)

VERDICT_TABLE = Schema(
    {
        "class": _NAME_OR_LABEL,
        **_JUDGEMENT,
        "display_name": str,
        "paper_measures": str,
        "paper_rule": bool,
        "tuned_rule": bool,
        "dfm_top": float,
        "dfm_tpr": float,
        "dfm_fpr": float,
        "dfm_lead": float,
    },
    added={
        **_FACTS_BEFORE_FORMAT_4,
        "files_unexplained": False,
        "paper_measures": "measured",
        "edit": "",
        "complete": True,
        "tied": False,
        "fell": False,
        "n_units": _one_unit_per_image,
        "cause": _cause_from_mask,
    },
)

BY_SOURCE = Schema(
    {
        "class": _NAME_OR_LABEL,
        "source": str,
        "images": int,
        "recall": float,
        "low": float,
        "high": float,
        "usual": bool,
        "label": int,
        "n_units": int,
    }
)

RATES = Schema(
    {
        **_CLASS,
        "search": str,
        "top": float,
        "size": int,
        "control": str,
        "filter": str,
        **_POSITIVE_RATES,
    }
)

TRANSFER = Schema(
    {
        **_CLASS,
        "ood_class": str,
        "group": str,
        "rendition": str,
        "filter": str,
        "top": float,
        **_POSITIVE_RATES,
    }
)

RECALL = Schema(
    {
        "images": str,
        **_CLASS,
        "recall": float,
        "n_images": int,
        "low": float,
        "high": float,
        "n_units": int,
    },
    added={"n_units": _one_unit_per_image},
)

FREQUENCIES = Schema(
    {
        **_CLASS,
        "u": int,
        "v": int,
        "period_px": float,
        "orientation_deg": float,
    }
)

# It also has a column for each threshold that was tried, and for what the trial gave.
TRIALS = Schema({"trial": int, "study": str})

# This takes a table with whatever columns it has.
AS_STORED = Schema({})
