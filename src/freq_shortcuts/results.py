"""Saving, showing and logging the results that users hold.

The reports are imported only when they are needed, since matplotlib and MLflow are slow to import.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from freq_shortcuts.auditing.each_label import EachLabel, folder_name
from freq_shortcuts.auditing.inspection.inspection import Inspected
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.result_files import AUDIT_FILES
from freq_shortcuts.auditing.side_by_side import SideBySide
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.folders import check_free, result_folder
from freq_shortcuts.utils.tables import write_csv

_EVERY_LABEL = "labels.csv"


def save_audit(result: AuditResult, folder: Path, pictures: bool) -> Path:
    """Write an audit's report, and return the path of its page."""
    from freq_shortcuts.report.audit_exhibits import audit_exhibits
    from freq_shortcuts.report.page import Report

    _check_not_its_baseline(result, folder)
    shown = result if pictures else result.without_pictures()
    return Report(shown, audit_exhibits(shown)).save(folder)


def log_audit_to_mlflow(result: AuditResult, step: int | None) -> None:
    """Log an audit into the caller's active run."""
    from freq_shortcuts.tracking.recording import log_to_the_active_run

    log_to_the_active_run(result, step)


def audit_as_markdown(result: AuditResult) -> str:
    """Return an audit's summary, as a notebook shows it."""
    from freq_shortcuts.report.markdown import markdown_summary

    return markdown_summary(result)


@dataclass(frozen=True, eq=False)
class LabelResults(EachLabel[AuditResult]):
    """What `audit` returns for multi-label images."""

    def save(self, folder: str | os.PathLike[str], pictures: bool = True) -> Path:
        """Write a folder for each label, and return the path of the table of their verdicts."""
        root = Path(folder).expanduser()
        check_label_folders(root, list(self.places))
        folders = {label: root / folder_name(self.places[label], label) for label in self.results}
        for label, result in self.results.items():
            _check_not_its_baseline(result, folders[label])
        for label, result in self.results.items():
            result.save(folders[label], pictures)
        return self.save_verdicts(root, pictures)

    def save_verdicts(self, folder: str | os.PathLike[str], pictures: bool = True) -> Path:
        root, results = Path(folder).expanduser(), self.results.items()
        shown = replace(
            self, results={n: r if pictures else r.without_pictures() for n, r in results}
        )
        with result_folder(root) as scratch:
            write_csv(shown.verdicts, scratch / _EVERY_LABEL)
        return root / _EVERY_LABEL


def _check_not_its_baseline(result: AuditResult, folder: Path) -> None:
    """A failing result that replaced its baseline would excuse itself in the next run."""
    if result.baseline is None or result.passes or not (folder / "about.json").is_file():
        return
    if result.baseline.describes(AuditResult.load(folder)):
        raise InputError(
            f"'{folder}' holds the baseline of this audit, which fails the gate. Save the audit in "
            "another folder."
        )


def baseline_for(
    baseline: AuditResult | LabelResults | str | os.PathLike[str] | None, label: str | None
) -> AuditResult | None:
    """Return the earlier audit, or of a multi-label model that of one `label`, if it has any."""
    if isinstance(baseline, LabelResults):
        if label is None:
            raise InputError("The baseline has several labels. Give one of its `results`.")
        return baseline.results.get(label)
    if baseline is None or isinstance(baseline, AuditResult):
        return baseline
    root = Path(baseline).expanduser()
    if label is None or (root / "about.json").is_file() or not (root / _EVERY_LABEL).is_file():
        return AuditResult.load(root)
    for folder in sorted(root.iterdir()):  # a label's place changes when others are added
        place = folder.name.partition("-")[0]
        if place.isdecimal() and folder.name == folder_name(int(place), label):
            return AuditResult.load(folder)
    return None


def check_label_folders(root: Path, labels: Sequence[str]) -> None:
    """Refuse `root` at once if the audits of these `labels` would overwrite a file in it."""
    check_free(root, [_EVERY_LABEL])
    for place, label in enumerate(labels):
        check_free(root / folder_name(place, label), AUDIT_FILES)


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Inspected):
    """What `inspect` returns. Its attributes are those of `Inspected`."""

    def save(self, folder: str | os.PathLike[str], pictures: bool = True) -> Path:
        """Write the tables and the HTML page, and return the page's path."""
        from freq_shortcuts.report.inspection_page import InspectionReport

        shown = self if pictures else self.without_pictures()
        return InspectionReport(shown).save(Path(folder).expanduser())

    def _repr_html_(self) -> str:
        return self.verdicts[["class", "verdict", "cause", "sentence"]].to_html(index=False)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(SideBySide):
    """What `compare` returns. Its attributes are those of `SideBySide`."""

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self.studies)}: {self.outcome})"

    def _repr_markdown_(self) -> str:
        from freq_shortcuts.report.markdown import markdown_proof

        return markdown_proof(self.proof)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the tables, figures and HTML page, and return the page's path."""
        from freq_shortcuts.report.comparison_exhibits import comparison_report

        return comparison_report(self).save(Path(folder).expanduser())
