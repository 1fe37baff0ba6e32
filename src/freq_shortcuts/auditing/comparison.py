"""What `compare` returns."""

import os
from dataclasses import dataclass
from pathlib import Path

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.verdicts.side_by_side import SideBySide


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(SideBySide):
    """Its attributes are those of `SideBySide`."""

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self.studies)})"

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the tables, figures and HTML page, and return the page's path."""
        from freq_shortcuts.report.comparison_exhibits import comparison_report

        return comparison_report(self).save(Path(folder).expanduser())


def study_names(folders: list[str]) -> list[str]:
    """The folders' names, with as much of their paths as tells them apart."""
    paths = [Path(folder).expanduser().resolve().parts for folder in folders]
    for depth in range(1, max(map(len, paths), default=0) + 1):
        if len(set(names := ["/".join(parts[-depth:]) for parts in paths])) == len(paths):
            return names
    raise InputError("Name two or more studies to compare, each of them once.")
