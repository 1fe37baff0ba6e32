"""The report of an inspection."""

from dataclasses import dataclass
from pathlib import Path

from freq_shortcuts.auditing.inspection.inspection import TABLES, VERDICTS, Inspected
from freq_shortcuts.report import pictures
from freq_shortcuts.report.inspection_summary import inspection_summary
from freq_shortcuts.report.page import PAGE, write_page
from freq_shortcuts.utils.folders import result_folder
from freq_shortcuts.utils.storage import write_json
from freq_shortcuts.utils.tables import write_csv

INSPECTION_FILES = [PAGE, "inspection.json", *(f"{name}.csv" for name in TABLES)]


@dataclass(frozen=True, eq=False)
class InspectionReport:
    found: Inspected
    title: str = ""
    command: str = ""

    def save(self, folder: Path) -> Path:
        found = self.found
        ordered = found.verdicts.sort_values(
            "verdict", key=lambda v: v.map(VERDICTS.index), kind="stable"
        )
        with result_folder(folder) as scratch:
            for name in TABLES:
                write_csv(getattr(found, name), scratch / f"{name}.csv")
            write_json(scratch / "inspection.json", "inspection", found.about)
            write_page(
                scratch,
                "inspection.html",
                report=self,
                found=found,
                summary=inspection_summary(found),
                verdicts=ordered.to_dict("records"),
                galleries=pictures.galleries(found.images, found.galleries),
            )
        return folder / PAGE
