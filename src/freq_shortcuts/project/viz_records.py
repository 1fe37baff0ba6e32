"""Which study `kedro viz` shows, and that study's own row counts and node statuses.

kedro-viz knows nothing of studies. It builds one catalog from the parameters, and its hooks keep
the row counts and the statuses of whichever run came last. So each run leaves a record for its
study, which is put back in place when `kedro viz` starts.
"""

import json
import shutil
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.storage import atomic_file, read_json, write_json

_VIZ_FOLDER = ".viz"
_ROW_COUNTS = "stats.json"
_STATUSES = "kedro_pipeline_events.json"
_RECORD = "run.json"
_KIND = "study's run"


@dataclass(frozen=True)
class StudyRun:
    """This is how a study ran last: its Kedro environment, its pipelines and every parameter."""

    study: str
    env: str | None
    pipelines: list[str]
    parameters: dict[str, Any]


def is_kedro_viz() -> bool:
    """Return whether this process serves the command `kedro viz`, which calls no project's hook."""
    return sys.argv[1:2] == ["viz"]


def clear_viz_files(root: Path) -> None:
    """Delete the row counts and statuses in the project `root`, which are another run's."""
    for name in (_ROW_COUNTS, _STATUSES):
        (root / _VIZ_FOLDER / name).unlink(missing_ok=True)


def keep_run(root: Path, run: StudyRun, datasets: Collection[str]) -> None:
    """Store a `run` that has ended, with what kedro-viz's hooks have written of its `datasets`.

    Those hooks write no statuses for a part of a pipeline. The study then keeps its earlier ones,
    and the pipelines that they belong to.
    """
    folder = _studies_folder(root) / run.study
    with suppress(OSError):  # on a full disk, the run's own error is the one to report
        _keep_counts(root, folder, datasets)
        statuses = root / _VIZ_FOLDER / _STATUSES
        if statuses.is_file():
            shutil.copyfile(statuses, folder / _STATUSES)
        elif (folder / _STATUSES).is_file() and (earlier := stored_runs(root).get(run.study)):
            run = replace(run, pipelines=earlier.pipelines)
        write_json(folder / _RECORD, _KIND, asdict(run))


def _keep_counts(root: Path, folder: Path, datasets: Collection[str]) -> None:
    """Add the row counts that were just written for `datasets` to those in a study's `folder`."""
    written = _read_counts(root / _VIZ_FOLDER / _ROW_COUNTS)
    counts = _read_counts(folder / _ROW_COUNTS)
    counts |= {name: written[name] for name in datasets if name in written}
    with atomic_file(folder / _ROW_COUNTS) as scratch:
        scratch.write_text(json.dumps(counts), encoding="utf-8")


def stored_runs(root: Path) -> dict[str, StudyRun]:
    """Return each study's last run in the project `root`, by name and with the latest first."""
    files = _studies_folder(root).glob(f"*/{_RECORD}")
    runs = {}
    for file in sorted(files, key=lambda file: file.stat().st_mtime_ns, reverse=True):
        with suppress(InputError):  # the study's next run replaces a damaged record
            runs[file.parent.name] = StudyRun(**read_json(file, _KIND))
    return runs


def restore_viz_files(root: Path, study: str) -> None:
    """Put a study's row counts and statuses where kedro-viz reads them, in place of any others."""
    clear_viz_files(root)
    for name in (_ROW_COUNTS, _STATUSES):
        file = _studies_folder(root) / study / name
        if file.is_file():
            shutil.copyfile(file, root / _VIZ_FOLDER / name)


def _studies_folder(root: Path) -> Path:
    return root / _VIZ_FOLDER / "studies"


def _read_counts(file: Path) -> dict[str, Mapping[str, int]]:
    """Return the row counts by dataset. There are none if another run is just writing the file."""
    try:
        return dict(json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}
