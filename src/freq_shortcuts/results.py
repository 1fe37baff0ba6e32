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

_EVERY_LABEL = "labels.csv"  # the table of verdicts, beside the folders of a multi-label audit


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


def audit_as_html(result: AuditResult) -> str:
    """Return an audit's summary, as a notebook shows it."""
    from freq_shortcuts.report.notebook import audit_html

    return audit_html(result)


def audit_as_markdown(result: AuditResult) -> str:
    """Return an audit's summary, for a notebook that shows no HTML."""
    from freq_shortcuts.report.markdown import markdown_summary

    return markdown_summary(result)


@dataclass(frozen=True, eq=False)
class LabelResults(EachLabel[AuditResult]):
    """These are the audits that `audit` returns for multi-label images, one for each label.

    `verdicts` has a row for each label, and `gate` and `passes` are over all of them.

    Attributes:
        results: by label, its whole audit.
        failures: by label, the reason why it has no audit.
        labels: those of both, in the source's order.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> flags = torch.tensor([[0, 0], [0, 1], [1, 0], [1, 1]]).repeat(2, 1)
        >>> images = torch.rand(8, 1, 8, 8)
        >>> images[:, 0, 0, :2] = flags  # two pixels show the two labels
        >>> def model(x):
        ...     return 8 * x[:, 0, 0, :2] - 4
        >>> names = ["cat", "dog"]
        >>> audits = fs.audit(model, images, flags, class_names=names, paper=False, quiet=True)
        >>> audits.verdicts["class"].tolist()
        ['cat', 'dog']
        >>> audits.results["dog"].verdicts["class"].tolist()
        ['no dog', 'dog']
    """

    def save(self, folder: str | os.PathLike[str], pictures: bool = True) -> Path:
        """Write a folder for each label, and return the path of the table of their verdicts.

        Args:
            folder: where to write.
            pictures: if False, no file holds any of the images, the name of one, or the value of
                a column.
        """
        root = Path(folder).expanduser()
        check_label_folders(root, list(self.places))
        folders = {label: root / folder_name(self.places[label], label) for label in self.results}
        for label, result in self.results.items():
            _check_not_its_baseline(result, folders[label])
        for label, result in self.results.items():
            result.save(folders[label], pictures)
        return self.save_verdicts(root, pictures)

    def save_verdicts(self, folder: str | os.PathLike[str], pictures: bool = True) -> Path:
        """Write only the table of verdicts, and return its path. The arguments are `save`'s."""
        root = Path(folder).expanduser()
        shown = self
        if not pictures:
            results = {label: result.without_pictures() for label, result in self.results.items()}
            shown = replace(self, results=results)
        with result_folder(root) as scratch:
            write_csv(shown.verdicts, scratch / _EVERY_LABEL)
        return root / _EVERY_LABEL

    def _repr_html_(self) -> str:
        from freq_shortcuts.report.notebook import labels_html

        return labels_html(self)


def _check_not_its_baseline(result: AuditResult, folder: Path) -> None:
    """Refuse to save a result that fails the gate in the `folder` that holds its baseline.

    A failing result that replaced its baseline would excuse itself in the next run.
    """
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
    """Return the earlier audit, or of a multi-label model that of one `label`, if it has any.

    Args:
        baseline: an earlier result, or the folder that it was saved in.
        label: the one that is being audited, or None unless the images are multi-label.
    """
    if isinstance(baseline, LabelResults):
        if label is None:
            raise InputError("The baseline has several labels. Give one of its `results`.")
        return baseline.results.get(label)
    if baseline is None or isinstance(baseline, AuditResult):
        return baseline
    root = Path(baseline).expanduser()
    if label is None or not _holds_several_labels(root):
        return AuditResult.load(root)
    for folder in sorted(root.iterdir()):  # a label's place changes when others are added
        place = folder.name.partition("-")[0]
        if place.isdecimal() and folder.name == folder_name(int(place), label):
            return AuditResult.load(folder)
    return None


def _holds_several_labels(folder: Path) -> bool:
    """Return whether a `folder` holds the audits of a multi-label model, and not one audit."""
    return not (folder / "about.json").is_file() and (folder / _EVERY_LABEL).is_file()


def check_label_folders(root: Path, labels: Sequence[str]) -> None:
    """Refuse `root` at once if the audits of these `labels` would overwrite a file in it."""
    check_free(root, [_EVERY_LABEL])
    for place, label in enumerate(labels):
        check_free(root / folder_name(place, label), AUDIT_FILES)


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Inspected):
    """This is what `inspect` returns. docs/inspecting.md describes the tables' columns.

    Attributes:
        verdicts: a row for each class.
        findings: a row for each class, with its gap in each signature.
        files: a row for each class and trait of its files that tells it apart.
        images: a row for each image and each trace that a verdict is about.
        columns: a row for each class and each other column of the user's list.
        copies: a row for each image that repeats one of another class or split.
        galleries: by label, some images' numbers and their thumbnails.
        provenance: the number of images, the splits, the seed, skipped files and the versions.
            `about` gives the same as a dict.
        splits: a row for each class in each split, where there are several.
        differences: a row for each split that is set against the training split.
        class_examples: by label, uint8 `[image, C, H, W]`: a few thumbnails of the first classes.
        copy_pictures: for each of the first `copies`, uint8 `[2, C, H, W]`: it and its original.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> inspection = fs.inspect(images, labels)
        >>> inspection.about["images"], len(inspection.verdicts)
        (8, 2)
    """

    def save(self, folder: str | os.PathLike[str], pictures: bool = True) -> Path:
        """Write the tables and the HTML page, and return the page's path.

        Args:
            folder: where to write.
            pictures: if False, no file holds any of the images, the name of one, or the value of
                a column.
        """
        from freq_shortcuts.report.inspection_page import InspectionReport

        shown = self if pictures else self.without_pictures()
        return InspectionReport(shown).save(Path(folder).expanduser())

    def _repr_html_(self) -> str:
        from freq_shortcuts.report.notebook import inspection_html

        return inspection_html(self)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(SideBySide):
    """This is what `compare` returns. docs/mitigation.md describes the tables' columns.

    `outcome` and `proof` say whether the last study has fixed what the first one found.
    `dfm_rates` has the paper's table for every study, in long form.

    Attributes:
        studies: the audits by name. The first is the baseline.
        verdicts: a row for each study and class.
        accuracy: a row for each set of images and study, with the change from the first study.
        recall: a row for each study, set of images and class.
        overlap: a row for each pair of studies, size of DFM and class.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> def model(x):
        ...     return x.mean((1, 2, 3))[:, None] - 1
        >>> result = fs.audit(model, images, labels, paper=False, quiet=True)
        >>> comparison = fs.compare({"before": result, "after": result})
        >>> comparison.accuracy["change"].tolist()
        [nan, 0.0]
    """

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self.studies)}: {self.outcome})"

    def _repr_html_(self) -> str:
        from freq_shortcuts.report.notebook import comparison_html

        return comparison_html(self)

    def _repr_markdown_(self) -> str:
        from freq_shortcuts.report.markdown import markdown_proof

        return markdown_proof(self.proof)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the tables, figures and HTML page into `folder`, and return the page's path."""
        from freq_shortcuts.report.comparison_exhibits import comparison_report

        return comparison_report(self).save(Path(folder).expanduser())
