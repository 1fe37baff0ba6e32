"""Finished studies, for a comparison."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError

from freq_shortcuts.auditing.comparison import study_names
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.base.errors import InputError, listing, suggestion
from freq_shortcuts.datasets.base import Metadata


class StudiesDataset(AbstractDataset[Any, Any]):
    """Each of `studies` is the name of a folder in `path`, or else a report's folder."""

    def __init__(self, path: str, studies: Sequence[str], metadata: Metadata = None) -> None:
        self._reports, self._studies, self.metadata = Path(path), studies, metadata

    def load(self) -> dict[str, AuditResult]:
        folders = [self._folder(study) for study in self._studies]
        names = study_names(list(map(str, folders)))
        if len(names) < 2:
            raise InputError("Set compare to two or more studies, as in compare=[a,b].")
        return dict(zip(names, map(AuditResult.load, folders), strict=True))

    def _folder(self, study: str) -> Path:
        for folder in (self._reports / study, Path(study).expanduser()):
            if folder.is_dir():
                return folder
        known = sorted(path.parent.name for path in self._reports.glob("*/about.json"))
        hint = suggestion(study, known) or f" There are {listing(known)}." * bool(known)
        raise InputError(f"'{study}' is neither a study nor a report's folder.{hint}")

    def save(self, data: Any) -> None:
        raise DatasetError("Compared studies are never written.")

    def _describe(self) -> dict[str, Any]:
        return {"studies": list(self._studies)}
