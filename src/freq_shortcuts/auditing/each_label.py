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
_LONGEST_NAME = 80
_NOT_AUDITED = "This label could not be audited. Audit it alone, with --label, to see why."


def folder_name(place: int, label: str) -> str:
    """For any text, on any file system."""
    return f"{place}-{quote(label, safe=' ')[:_LONGEST_NAME]}".rstrip(". ")


@dataclass(frozen=True, eq=False)
class EachLabel(Generic[R]):
    """`results` has each label's whole audit, and `failures` the reason where there is none."""

    results: dict[str, R]
    failures: dict[str, str] = field(default_factory=dict)
    labels: tuple[str, ...] = ()  # of both, in the source's order

    @classmethod
    def of(cls, labels: Sequence[str], audit: Callable[[str], R]) -> Self:
        """One label that can't be audited doesn't stop the others."""
        results, errors = dict[str, R](), dict[str, InputError]()
        for label in labels:
            try:
                results[label] = audit(label)
            except Exception as error:
                if (reason := input_error_in(error)) is None:
                    raise
                errors[label] = reason
        if not results:
            raise next(iter(errors.values()))
        for label, reason in errors.items():
            warnings.warn(f"{label} could not be audited. {reason}", AuditWarning, stacklevel=2)
        return cls(results, {label: str(error) for label, error in errors.items()}, tuple(labels))

    @property
    def places(self) -> dict[str, int]:
        return {label: place for place, label in enumerate(self.labels or self.results)}

    @property
    def gate(self) -> list[Finding]:
        """The open findings of every label. One that could not be audited is a doubt."""
        unjudged = [Finding(Kind.UNJUDGED, False, label) for label in self.failures]
        return [*(f for result in self.results.values() for f in result.gate), *unjudged]

    @property
    def passes(self) -> bool:
        """Whether the gate has no open finding."""
        return not self.gate

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each label: the more urgent of its two classes', or else the present one's."""
        rows = []
        for name, place in self.places.items():
            if name in self.failures:  # its reason may name files, so it isn't stored
                found = {"verdict": "inconclusive", "cause": "", "sentence": _NOT_AUDITED}
                urgent = pd.DataFrame([found])
            else:
                both = self.results[name].verdicts[::-1]
                urgent = both.iloc[[int(both["verdict"].map(VERDICTS.index).argmin())]]
            rows.append(urgent.assign(label=place, display_name=name, **{"class": name}))
        return pd.concat(rows, ignore_index=True)[list(VERDICT_TABLE.columns)]
