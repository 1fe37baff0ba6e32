"""The audits of a multi-label model, in each of which one label is set against its absence."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar
from urllib.parse import quote

import pandas as pd

from freq_shortcuts.auditing.findings import Finding, Kind
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.verdicts.limits import VERDICTS
from freq_shortcuts.utils.errors import AuditWarning, InputError, input_error_in
from freq_shortcuts.utils.schemas import VERDICT_TABLE

R = TypeVar("R", bound=AuditResult)
_LONGEST_NAME = 80  # characters of a label in its folder's name
_NOT_AUDITED = "This label could not be audited. Audit it alone, with --label, to see why."


def folder_name(place: int, label: str) -> str:
    """Return the name of the folder for a label's audit, which is valid on any file system.

    The label may be any text. Its `place` among the labels keeps the names distinct.
    """
    escaped = quote(label, safe=" ")[:_LONGEST_NAME]
    return f"{place}-{escaped}".rstrip(". ")  # Windows drops these from the end of a name


@dataclass(frozen=True, eq=False)
class EachLabel(Generic[R]):
    """These are the audits of a multi-label model, one for each label.

    Attributes:
        results: by label, its whole audit.
        failures: by label, the reason why it has no audit.
        labels: those of both, in the source's order.
    """

    results: dict[str, R]
    failures: dict[str, str] = field(default_factory=dict)
    labels: tuple[str, ...] = ()

    @classmethod
    def of(cls, labels: Sequence[str], audit: Callable[[str], R]) -> Self:
        """Return the results of calling `audit` with each of the `labels`.

        A label whose input is refused gets a warning, and doesn't stop the others. If all are
        refused, the first one's error is raised.
        """
        results: dict[str, R] = {}
        errors: dict[str, InputError] = {}
        for label in labels:
            try:
                results[label] = audit(label)
            except Exception as error:
                reason = input_error_in(error)
                if reason is None:
                    raise
                errors[label] = reason
        if not results:
            raise next(iter(errors.values()))
        for label, reason in errors.items():
            warnings.warn(f"{label} could not be audited. {reason}", AuditWarning, stacklevel=2)
        failures = {label: str(reason) for label, reason in errors.items()}
        return cls(results, failures, tuple(labels))

    @property
    def places(self) -> dict[str, int]:
        """Each label's place among all the labels, from 0."""
        return {label: place for place, label in enumerate(self.labels or self.results)}

    @property
    def gate(self) -> list[Finding]:
        """The open findings of every label. One that could not be audited is a doubt."""
        findings = [finding for result in self.results.values() for finding in result.gate]
        unjudged = [Finding(Kind.UNJUDGED, False, label) for label in self.failures]
        return findings + unjudged

    @property
    def passes(self) -> bool:
        """Whether the gate has no open finding."""
        return not self.gate

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each label: the more urgent of its two classes', or else the present one's."""
        rows = [
            self._verdict_of(name).assign(label=place, display_name=name, **{"class": name})
            for name, place in self.places.items()
        ]
        return pd.concat(rows, ignore_index=True)[list(VERDICT_TABLE.columns)]

    def _verdict_of(self, label: str) -> pd.DataFrame:
        """Return a table of one row, with the verdict that stands for a `label`."""
        if label in self.failures:  # its reason may name files, so it isn't stored
            row = {"verdict": "inconclusive", "cause": "", "sentence": _NOT_AUDITED}
            return pd.DataFrame([row])
        present_first = self.results[label].verdicts[::-1]
        most_urgent = int(present_first["verdict"].map(VERDICTS.index).argmin())
        return present_first.iloc[[most_urgent]]
