"""The columns of every stored table. docs/outputs.md says what they mean."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.version import FORMAT_VERSION, check_format


@dataclass(frozen=True)
class Schema:
    """`types` has the columns in order, several to a key. A class's name or label has None.

    `added` has the value of each column that a table of an earlier format may lack. A number with
    a fraction is then empty.
    """

    types: Mapping[str, Any]
    added: Mapping[str, str | float | Callable[[pd.DataFrame], pd.Series]] = field(
        default_factory=dict
    )

    @property
    def columns(self) -> dict[str, Any]:
        return {name: kind for names, kind in self.types.items() for name in names.split()}

    def of(self, rows: Any = None) -> pd.DataFrame:
        """The declared columns of `rows`. Only numbers with a fraction and flags may be missing."""
        table = pd.DataFrame(rows, columns=list(self.columns)).reset_index(drop=True)
        table = table.assign(
            **{n: table[n].infer_objects() for n, k in self.columns.items() if not k}
        )
        kinds = {name: kind for name, kind in self.columns.items() if kind}
        gaps = [name for name, kind in kinds.items() if kind is bool and table[name].hasnans]
        return table.astype(kinds | dict.fromkeys(gaps, "boolean"))

    def write(self, table: pd.DataFrame, path: Path) -> None:
        stamped = self._checked(table, path).copy(deep=False)
        stamped.attrs = {"format_version": FORMAT_VERSION}
        stamped.to_parquet(path)

    def read(self, path: Path) -> pd.DataFrame:
        """A table of any released format, as today's."""
        try:
            table = pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise InputError(f"{path} can't be read ({error}). Make it again.") from None
        check_format(path, version := table.attrs.pop("format_version", 1))
        if version < FORMAT_VERSION:
            empty = {name: math.nan for name, kind in self.columns.items() if kind is float}
            table = table.assign(
                **{n: v for n, v in {**empty, **self.added}.items() if n not in table}
            )
        return self._checked(table, path)

    def _checked(self, table: pd.DataFrame, path: Path) -> pd.DataFrame:
        allowed = {int: "iu", float: "iuf", bool: "b", str: "O", None: "iO"}
        for name, kind in self.columns.items():
            if name not in table or (len(table) and table[name].dtype.kind not in allowed[kind]):
                raise InputError(f"{path} lacks the column {name}, or its type. Make it again.")
        return table


def _each(names: str, ends: str = "_low _high") -> str:
    return " ".join(name + end for name in names.split() for end in ("", *ends.split()))


_CLASS = {"class": None, "label": int}
_OF_A_CLASS: dict[str, type] = {
    _each("gap") + " tone_gap shape_gap crossed_gap recall fallback_rate at_home": float,
    "complete tied fell": bool,
    "explained gap_left": float,
    "trace files": str,
    "files_persist own_source second_source_valid": bool,
}
_SINCE_FORMAT_4: dict[str, Any] = {
    "trace": "",
    "files": "",
    "files_persist": False,
    "own_source": False,
    "second_source_valid": True,
}
_EFFECTS = _each("lost drawn_in") + " recall_with recall_without taken"
_JUDGED = {
    "verdict cause": str,
    "severity": float,
    "reason sentence edit": str,
    "label n_images n_units": int,
    "is_fallback files_unexplained": bool,
    f"{_EFFECTS} by_detail reach tpr_clean fpr_clean": float,
    **_OF_A_CLASS,
    " ".join(f"source_{name}" for name in f"{_EFFECTS} n_units taken_by".split()): float,
}
PATTERN = "pattern"  # an edit that is tried alone if it closes the gap, and else not at all
TRACE = "trace"  # an edit that applies the named trace which fits the class's difference
OBSERVATIONS = Schema(
    {"label": int, "name edit": str, "fine own": bool, "image group truth": int}
    | {"before after": float, "cause difference likeness files_described": str}
    | _OF_A_CLASS,
    _SINCE_FORMAT_4 | {"files_described": ""},
)
FINDINGS = Schema(_CLASS | {"edit": str, "fine": bool, _EFFECTS: float, "n_images n_units": int})
IMAGES = Schema(
    {"file": str, "class predicted": None, "cause": str, "strength": float, "relies": bool}
    | {"cue_class": None, "label cue_label image": int}
)
COLUMNS = Schema(
    _CLASS
    | {"column": str, "with_label with_cue": float, "value": str, "in_class in_others": float}
)
JUDGEMENTS = Schema({"class": str} | _JUDGED)
VERDICT_TABLE = Schema(
    {"class": None}
    | _JUDGED
    | {"display_name paper_measures": str, "paper_rule tuned_rule": bool}
    | {"dfm_top dfm_tpr dfm_fpr dfm_lead": float},
    {
        **_SINCE_FORMAT_4,
        "files_unexplained": False,
        "paper_measures": "measured",
        "edit": "",
        "complete": True,
        "tied": False,
        "fell": False,
        "n_units": lambda table: table["n_images"],
        "cause": lambda table: (
            table["mask"]
            .str.contains("periods")
            .map({True: "band", False: "pattern"})
            .where(table["verdict"] == "shortcut", "")
        ),
    },
)
BY_SOURCE = Schema(
    {"class": None, "source": str, "images": int, "recall low high": float, "usual": bool}
    | {"label n_units": int}
)
_RATED = {_each("tpr fpr"): float, "n_images n_others": float}
RATES = Schema(_CLASS | {"search": str, "top": float, "size": int, "control filter": str} | _RATED)
TRANSFER = Schema(_CLASS | {"ood_class group rendition filter": str, "top": float} | _RATED)
RECALL = Schema(
    {"images": str}
    | _CLASS
    | {"recall": float, "n_images": int, "low high": float, "n_units": int},
    {"n_units": lambda table: table["n_images"]},
)
FREQUENCIES = Schema(_CLASS | {"u v": int, "period_px orientation_deg": float})
TRIALS = Schema({"trial": int, "study": str})  # and the thresholds tried, with what they gave
AS_STORED = Schema({})
CONFUSION = Schema({"test_set class predicted": str, "count": int})
FILTERED_RATES = Schema({"test_set class": str, "recall fpr precision f1": float, "n_images": int})
RELATIVE_CONFUSION = Schema({"test_set class predicted": str, "delta": float})
