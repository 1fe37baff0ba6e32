"""One self-contained HTML page, with its figures and tables as files beside it."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup, escape

from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.auditing.verdicts.wording import percent
from freq_shortcuts.report import pictures
from freq_shortcuts.report.exhibit import Exhibit, cell_text
from freq_shortcuts.report.markdown import markdown_summary
from freq_shortcuts.report.summary import Summary, audit_summary, in_words
from freq_shortcuts.utils.folders import result_folder
from freq_shortcuts.utils.progress import tracked
from freq_shortcuts.utils.tables import write_csv

PAGE, SUMMARY = "report.html", "summary.md"
_MOST_LOSSLESS = 16  # figures of single classes, which take about 0.3 MB each


@dataclass(frozen=True, eq=False)
class Report:
    """A comparison has no `result` of its own, but a `summary`, and `tables` to write."""

    result: AuditResult | None
    exhibits: list[Exhibit]
    title: str = ""
    command: str = ""  # that reproduces it
    lead: str = ""
    notices: tuple[str, ...] = ()
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    summary: Summary | None = None

    def save(self, folder: Path) -> Path:
        """Replace any earlier report in `folder`, once this one is whole. Returns the page."""
        with result_folder(folder) as scratch:
            if self.result:
                self.result.write(scratch)
                (scratch / SUMMARY).write_text(markdown_summary(self.result), "utf-8", "replace")
            for name, table in self.tables.items():
                write_csv(table, scratch / f"{name}.csv")
            images = self._write_exhibits(scratch)
            general = [exhibit for exhibit in self.exhibits if exhibit.label is None]
            template, more = (
                ("audit.html", self._audit(self.result)) if self.result else ("exhibits.html", {})
            )
            write_page(scratch, template, report=self, images=images, general=general, **more)
        return folder / PAGE

    def _write_exhibits(self, folder: Path) -> dict[str, str | None]:
        many = sum(exhibit.label is not None for exhibit in self.exhibits) > _MOST_LOSSLESS
        with tracked("Drawing the figures", self.exhibits) as exhibits:
            return {e.name: e.write(folder, many and e.label is not None) for e in exhibits}

    def _audit(self, result: AuditResult) -> dict[str, Any]:
        return {
            "result": result,
            "summary": audit_summary(result),
            "picture": pictures.leading_picture(result),
            "galleries": pictures.galleries(result.images, result.galleries),
            "by_name": {exhibit.name: exhibit for exhibit in self.exhibits},
            "illustrated": {e.label for e in self.exhibits if e.name == f"class_{e.label}"},
            "verdicts": by_urgency(result.verdicts).to_dict("records"),
            "frequencies": result.frequencies.to_dict("records"),
            "about": json.dumps(result.about, indent=2, ensure_ascii=False),
        }


def _names(text: str) -> Markup:
    """Sentences put names in backticks."""
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(text))))


def write_page(folder: Path, template: str, **values: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("freq_shortcuts.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(cell=cell_text, percent=percent, names=_names, in_words=in_words)
    page = templates.get_template(template).render(values)
    (folder / PAGE).write_text(page, encoding="utf-8", errors="replace")
