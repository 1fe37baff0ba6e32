"""The results that users hold, which can also draw themselves."""

import os
from dataclasses import dataclass
from pathlib import Path

from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.auditing.side_by_side import SideBySide


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult(Outcome):
    """What `audit` returns. Its attributes are those of `Outcome`."""

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the tables, masks, figures and HTML page, and return the page's path."""
        from freq_shortcuts.report.audit_exhibits import audit_exhibits
        from freq_shortcuts.report.page import Report

        return Report(self, audit_exhibits(self)).save(Path(folder).expanduser())


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(SideBySide):
    """What `compare` returns. Its attributes are those of `SideBySide`."""

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self.studies)})"

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the tables, figures and HTML page, and return the page's path."""
        from freq_shortcuts.report.comparison_exhibits import comparison_report

        return comparison_report(self).save(Path(folder).expanduser())
