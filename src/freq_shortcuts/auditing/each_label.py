"""The audits of a multi-label model, in each of which one label is set against its absence."""

from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import quote

import pandas as pd

from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.verdicts.decision import VERDICTS

R = TypeVar("R", bound=Outcome)
_LONGEST_NAME = 80


def folder_name(place: int, label: str) -> str:
    """For any text, on any file system."""
    return f"{place}-{quote(label, safe=' ')[:_LONGEST_NAME]}".rstrip(". ")


@dataclass(frozen=True, eq=False)
class EachLabel(Generic[R]):
    """`results` has each label's whole audit."""

    results: dict[str, R]

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each label: the more urgent of its two classes', or else the present one's."""
        rows = []
        for place, (name, result) in enumerate(self.results.items()):
            both = result.verdicts[::-1]
            urgent = both.iloc[[int(both["verdict"].map(VERDICTS.index).argmin())]]
            rows.append(urgent.assign(label=place, display_name=name, **{"class": name}))
        return pd.concat(rows, ignore_index=True)
