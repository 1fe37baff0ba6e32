"""One self-contained HTML page, with its figures and tables as files beside it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.auditing.shifted.features import count_reference_images
from freq_shortcuts.auditing.shifted.pictures import probably_wrong, unfamiliar
from freq_shortcuts.report import pictures
from freq_shortcuts.report.comparison_summary import ComparisonScreen
from freq_shortcuts.report.exhibit import Exhibit
from freq_shortcuts.report.labelling_page import write_labelling_page
from freq_shortcuts.report.markdown import markdown_summary
from freq_shortcuts.report.rendering import write_page
from freq_shortcuts.report.shift_exhibits import PREFIX
from freq_shortcuts.report.summary import audit_summary
from freq_shortcuts.utils.folders import result_folder
from freq_shortcuts.utils.progress import tracked
from freq_shortcuts.utils.tables import write_csv

PAGE = "report.html"
SUMMARY = "summary.md"
# Figures of single classes take about 0.3 MB each. A page with more than this embeds lossy copies.
_MOST_LOSSLESS = 16


@dataclass(frozen=True, eq=False)
class Report:
    """The content of a report, ready to be written.

    Attributes:
        result: the audit. A comparison or a reproduction has none, and its page lists the exhibits.
        command: the command that reproduces the report.
        tables: further tables to write as CSV, by the stems of their files.
        first_screen: what a comparison shows above its exhibits.
        in_mitigation: whether the audit is part of a mitigation, and so must not advise one.
    """

    result: AuditResult | None
    exhibits: list[Exhibit]
    title: str = ""
    command: str = ""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    first_screen: ComparisonScreen | None = None
    in_mitigation: bool = False

    def save(self, folder: Path) -> Path:
        """Write the report to `folder`, and return the path of its page.

        It replaces any earlier report there, once it is whole.
        """
        with result_folder(folder) as scratch:
            if self.result:
                self.result.write(scratch)
                markdown = markdown_summary(self.result, self.in_mitigation)
                (scratch / SUMMARY).write_text(markdown, encoding="utf-8", errors="replace")
                write_labelling_page(self.result, scratch)
            for name, table in self.tables.items():
                write_csv(table, scratch / f"{name}.csv")
            general = [exhibit for exhibit in self.exhibits if exhibit.label is None]
            values = {
                "report": self,
                "images": self._write_exhibits(scratch),
                "general": [each for each in general if not each.name.startswith(PREFIX)],
                "of_the_shift": [each for each in general if each.name.startswith(PREFIX)],
            }
            if self.result:
                write_page(
                    scratch / PAGE, "audit.html", **values, **self._audit_values(self.result)
                )
            elif self.first_screen:
                write_page(scratch / PAGE, "comparison.html", **values, screen=self.first_screen)
            else:
                write_page(scratch / PAGE, "exhibits.html", **values)
        return folder / PAGE

    def _write_exhibits(self, folder: Path) -> dict[str, str | None]:
        """Write every exhibit's files, and return each one's data URI by name: None for a table."""
        class_exhibits = [exhibit for exhibit in self.exhibits if exhibit.label is not None]
        has_many_classes = len(class_exhibits) > _MOST_LOSSLESS
        uris = {}
        with tracked("Drawing the figures", self.exhibits) as exhibits:
            for exhibit in exhibits:
                compact = has_many_classes and exhibit.label is not None
                uris[exhibit.name] = exhibit.write(folder, compact)
        return uris

    def _audit_values(self, result: AuditResult) -> dict[str, Any]:
        """Return the variables that the template audit.html needs beyond those of every page."""
        labels_with_a_figure = {
            exhibit.label for exhibit in self.exhibits if exhibit.name == f"class_{exhibit.label}"
        }
        return {
            "probably_wrong": pictures.shifted_gallery(result.shift, probably_wrong),
            "unfamiliar": pictures.shifted_gallery(result.shift, unfamiliar),
            "reference_images": count_reference_images(result.test_recall),
            "result": result,
            "summary": audit_summary(result, self.in_mitigation),
            "picture": pictures.leading_picture(result),
            "class_examples": pictures.audit_examples(result),
            "galleries": pictures.galleries(result.images, result.galleries),
            "by_name": {exhibit.name: exhibit for exhibit in self.exhibits},
            "illustrated": labels_with_a_figure,
            "verdicts": by_urgency(result.verdicts).to_dict("records"),
            "frequencies": result.frequencies.to_dict("records"),
            "about": json.dumps(result.about, indent=2, ensure_ascii=False),
        }
