"""The results that users hold, which can also draw themselves."""

import os
from dataclasses import dataclass
from pathlib import Path

from freq_shortcuts.auditing.each_label import EachLabel, folder_name
from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.auditing.side_by_side import SideBySide
from freq_shortcuts.base.tables import write_csv
from freq_shortcuts.inspecting.inspection import Inspected


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult(Outcome):
    """What `audit` returns. Its attributes are those of `Outcome`."""

    def save(self, folder: str | os.PathLike[str], pictures: bool = True) -> Path:
        """Write the tables, masks, figures and HTML page, and return the page's path.

        Without `pictures`, no file holds any of the images, or the name of one.
        """
        from freq_shortcuts.report.audit_exhibits import audit_exhibits
        from freq_shortcuts.report.page import Report

        shown = self if pictures else self.without_pictures()
        return Report(shown, audit_exhibits(shown)).save(Path(folder).expanduser())


@dataclass(frozen=True, eq=False)
class LabelResults(EachLabel[AuditResult]):
    """What `audit` returns for multi-label images."""

    def save(self, folder: str | os.PathLike[str], pictures: bool = True) -> Path:
        """Write a folder for each label, and return the path of the table of their verdicts."""
        for place, (label, result) in enumerate(self.results.items()):
            result.save(Path(folder, folder_name(place, label)), pictures)
        return self.save_verdicts(folder)

    def save_verdicts(self, folder: str | os.PathLike[str]) -> Path:
        write_csv(self.verdicts, path := Path(folder, "labels.csv").expanduser())
        return path


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Inspected):
    """What `inspect` returns. Its attributes are those of `Inspected`."""

    def save(self, folder: str | os.PathLike[str], pictures: bool = True) -> Path:
        """Write the tables and the HTML page, and return the page's path."""
        from freq_shortcuts.report.inspection_page import InspectionReport

        shown = self if pictures else self.without_pictures()
        return InspectionReport(shown).save(Path(folder).expanduser())


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(SideBySide):
    """What `compare` returns. Its attributes are those of `SideBySide`."""

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self.studies)})"

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the tables, figures and HTML page, and return the page's path."""
        from freq_shortcuts.report.comparison_exhibits import comparison_report

        return comparison_report(self).save(Path(folder).expanduser())
