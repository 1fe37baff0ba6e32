"""One self-contained HTML page, with its figures and tables as files beside it."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import pandas as pd

from freq_shortcuts.auditing.outcome import Outcome, by_urgency
from freq_shortcuts.base.folders import result_folder
from freq_shortcuts.base.tables import write_csv
from freq_shortcuts.report.exhibit import Exhibit, cell_text
from freq_shortcuts.verdicts.wording import percent

PAGE = "report.html"


@dataclass(frozen=True, eq=False)
class Report:
    """A grid or a comparison has no `result` of its own, but may have `tables` to write."""

    result: Outcome | None
    exhibits: list[Exhibit]
    title: str = ""
    command: str = ""  # that reproduces it
    lead: str = ""
    notices: tuple[str, ...] = ()
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def save(self, folder: Path) -> Path:
        """Replace any earlier report in `folder`, once this one is whole. Returns the page."""
        with result_folder(folder) as scratch:
            if self.result:
                self.result.write(scratch)
            for name, table in self.tables.items():
                write_csv(table, scratch / f"{name}.csv")
            images = {exhibit.name: exhibit.write(scratch) for exhibit in self.exhibits}
            (scratch / PAGE).write_text(self._html(images), encoding="utf-8", errors="replace")
        return folder / PAGE

    def _html(self, images: dict[str, str | None]) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("freq_shortcuts.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters.update(cell=cell_text, percent=percent)
        result = self.result
        return templates.get_template(PAGE).render(
            report=self,
            result=result,
            images=images,
            by_name={exhibit.name: exhibit for exhibit in self.exhibits},
            illustrated={e.label for e in self.exhibits if e.name == f"class_{e.label}"},
            general=[e for e in self.exhibits if e.label is None],
            verdicts=by_urgency(result.verdicts).to_dict("records") if result else [],
            frequencies=result.frequencies.to_dict("records") if result else [],
            about=json.dumps(result.about, indent=2, ensure_ascii=False) if result else "",
        )
