"""The report of an inspection."""

from dataclasses import dataclass
from pathlib import Path

from freq_shortcuts.auditing.inspection.inspection import TABLES, Inspected, worst_first
from freq_shortcuts.report import pictures
from freq_shortcuts.report.inspection_summary import inspection_summary
from freq_shortcuts.report.page import PAGE
from freq_shortcuts.report.rendering import write_page
from freq_shortcuts.utils.folders import result_folder
from freq_shortcuts.utils.storage import write_json
from freq_shortcuts.utils.tables import write_csv

INSPECTION_FILES = [PAGE, "inspection.json", *(f"{name}.csv" for name in TABLES)]


@dataclass(frozen=True, eq=False)
class InspectionReport:
    """An inspection that is ready to be written, with the `command` that reproduces it."""

    found: Inspected
    title: str = ""
    command: str = ""

    def save(self, folder: Path) -> Path:
        """Write the page, its tables and inspection.json to `folder`, and return the page's path.

        They replace any earlier report there, once they are whole.
        """
        found = self.found
        rows = worst_first(found.verdicts)
        with result_folder(folder) as scratch:
            for name in TABLES:
                write_csv(getattr(found, name), scratch / f"{name}.csv")
            write_json(scratch / "inspection.json", "inspection", found.about)
            write_page(
                scratch / PAGE,
                "inspection.html",
                report=self,
                found=found,
                summary=inspection_summary(found),
                verdicts=rows.to_dict("records"),
                class_examples=pictures.class_galleries(
                    found.verdicts["class"], found.class_examples
                ),
                copies=pictures.copy_pairs(found),
                galleries=pictures.galleries(found.images, found.galleries),
            )
        return folder / PAGE
