"""Everything in a result that speaks against shipping the model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.verdicts.judgeable import UNJUDGED
from freq_shortcuts.auditing.verdicts.second_source import falls, is_measured
from freq_shortcuts.utils.limits import A_COLLAPSE, HARMLESS_DROP, ROUNDING
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.tables import to_nfc

if TYPE_CHECKING:
    from freq_shortcuts.auditing.result import AuditResult


class Kind(StrEnum):
    """The kind of evidence behind a finding."""

    EDITS = "edits"  # the model's answers follow the edits
    FILES = "files"  # the class's files show a source of their own
    SOURCES = "sources"  # a failure on a second source, where a class went with a source
    CLASS_SHIFT = "class_shift"  # a class fails on a second source, though none went with one
    MENDED = "mended"  # the model is at chance on mended images
    UNJUDGED = "unjudged"  # the class can't be judged
    SHIFT = "shift"  # the accuracy falls on the shifted images
    PART = "part"  # or at one of their sites, or in one of their periods
    SOURCE_SHIFT = "source_shift"  # or on the test images that are from a second source
    REPEATS = "repeats"  # too few of the shifted images are independent
    ACCURACY = "accuracy"  # it is below the least that the user asks for
    EARLIER = "earlier"  # the result is of format 1 or 2, and lacks today's tests


_COLUMNS = (
    *("class", "label", "verdict", "reason", "cause", "severity", "files", "files_unexplained"),
    *("lost", "drawn_in", "source_lost", "source_drawn_in"),
)
_KIND_OF_REASON = {
    **dict.fromkeys(("sources", "undecided", "absorbs", "victim", "model_labelled"), Kind.SOURCES),
    **dict.fromkeys(UNJUDGED, Kind.UNJUDGED),
    "only_shortcut": Kind.MENDED,
    "files": Kind.FILES,
}


@dataclass(frozen=True)
class Finding(Record):
    """One reason not to ship a model.

    Attributes:
        kind: the kind of evidence, which is one of `Kind`.
        confirmed: False where the evidence leaves a doubt, as for an `inconclusive` class.
        class_name: the class that it is about, or None if it is about the whole model.
        cause: what the class differs by, or why it can't be judged.
        severity: the share of the answers that it affects.
    """

    kind: str
    confirmed: bool
    class_name: str | None = None
    cause: str = ""
    severity: float = 0.0

    @property
    def identity(self) -> tuple[str | None, str, str]:
        """What two audits must agree on for a finding to be the same one."""
        return self.class_name, self.cause, self.kind


def findings_of(result: "AuditResult") -> list[Finding]:
    """Return all that was found, whether or not the user has accepted it. Classes come first."""
    columns = {name: result.verdicts[name].tolist() for name in _COLUMNS}
    columns["falls"] = falls(result.verdicts).tolist()
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    of_classes = [finding for row in rows for finding in _of_a_class(row, result)]
    return [*of_classes, *_of_the_model(result)]


def _of_a_class(row: Mapping[Any, Any], result: "AuditResult") -> Iterator[Finding]:
    name = to_nfc(row["class"])
    kind = _kind(row, result.verdicts)
    if kind is not None and kind != Kind.FILES:
        confirmed = row["verdict"] == "shortcut"
        cause = row["reason"] if kind == Kind.UNJUDGED else _cause(row, result)
        yield Finding(kind, confirmed, name, cause, _severity(row, kind))
    if row["files_unexplained"]:
        yield Finding(Kind.FILES, False, name, row["files"])
    if row["falls"] and row["source_lost"] >= A_COLLAPSE and kind != Kind.SOURCES:
        yield Finding(Kind.CLASS_SHIFT, True, name, severity=row["source_lost"])


def _kind(row: Mapping[Any, Any], verdicts: pd.DataFrame) -> Kind | None:
    """Return the kind of evidence behind a class's verdict, or None if the class is cleared."""
    if row["verdict"] not in ("shortcut", "inconclusive"):
        return None
    reason = row["reason"]
    if reason == "other_class":
        reason = verdicts["reason"].iloc[1 - row["label"]]
    return _KIND_OF_REASON.get(reason, Kind.EDITS)


def _cause(row: Mapping[Any, Any], result: "AuditResult") -> str:
    """The table gives the cause of a shortcut alone, but a doubt has one too."""
    difference = result.differences.get(row["label"])
    cause: str = difference.cause if difference else row["cause"]
    return cause or "spectrum"


def _severity(row: Mapping[Any, Any], kind: Kind) -> float:
    if row["verdict"] == "shortcut":
        return float(row["severity"])
    effects = {
        Kind.EDITS: (row["lost"] + row["drawn_in"]) / 2,
        Kind.SOURCES: np.fmax(row["source_lost"], row["source_drawn_in"]),
    }
    return float(np.nan_to_num(effects.get(kind, 0.0)))


def _of_the_model(result: "AuditResult") -> Iterator[Finding]:
    if shift := result.shift:
        if shift.outcome != "holds":
            severity = max(shift.drop.value, 0.0)
            yield Finding(Kind.SHIFT, shift.outcome == "fails", None, shift.reason, severity)
        if shift.outcome != "fails" and shift.fails_somewhere:
            yield Finding(Kind.PART, True, severity=float(shift.failing_parts["drop"].max()))
    elif result.verdicts["tied"].any():
        crossed = result.verdicts[is_measured(result.verdicts)]
        drop = crossed["source_lost"].mean()
        if _exceeds(drop, HARMLESS_DROP) and not falls(crossed).any():
            yield Finding(Kind.SOURCE_SHIFT, False, severity=drop)
    if result.left_out.depleted_classes:
        yield Finding(Kind.REPEATS, False)
    if result.earlier:
        yield Finding(Kind.EARLIER, False)


def _exceeds(value: float, limit: float) -> bool:
    """Rates are ratios of counts, so a value often lies on the limit but for rounding."""
    return bool(value > limit + ROUNDING)
