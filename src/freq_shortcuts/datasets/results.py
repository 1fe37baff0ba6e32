"""What the pipelines make."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd
from kedro_datasets.pandas import ParquetDataset

from freq_shortcuts.auditing.outcome import AUDIT_FILES, Outcome, by_urgency
from freq_shortcuts.base import schemas
from freq_shortcuts.base.folders import check_free, check_replaceable, copy_result, listed_files
from freq_shortcuts.base.progress import say
from freq_shortcuts.base.records import read_record, write_record
from freq_shortcuts.base.storage import atomic_file, write_tensors
from freq_shortcuts.datasets.base import StoredDataset
from freq_shortcuts.datasets.previews import (
    ImagePreview,
    TablePreview,
    images_preview,
    table_preview,
)
from freq_shortcuts.images.export import read_prepared, write_class_folders, write_prepared
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.loading.specs import OWN_FILE, own_weights
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.paper.filtered_sets import FilteredSets
from freq_shortcuts.report.comparison_exhibits import COMPARISON_FILES
from freq_shortcuts.report.inspection_page import INSPECTION_FILES
from freq_shortcuts.report.page import PAGE, Report
from freq_shortcuts.results import AuditResult

_WEIGHTS = "weights.safetensors"
_REPORT_FILES = {
    "audit": AUDIT_FILES,
    "inspection": INSPECTION_FILES,
    "comparison": COMPARISON_FILES,
}


class RecordDataset(StoredDataset):
    exact = True

    def read(self, location: Path) -> Any:
        return read_record(location)

    def write(self, data: Any) -> None:
        write_record(self.filepath, data)

    def preview(self) -> TablePreview:
        data = self.load()
        text = pd.DataFrame({"content": repr(data)[:2000].splitlines()})
        return table_preview(data if isinstance(data, pd.DataFrame) else text)


class TableDataset(StoredDataset):
    """Parquet. `schema` is a name in `base.schemas`."""

    def __init__(self, schema: str, **rest: Any) -> None:
        super().__init__(**rest)
        self._schema: schemas.Schema = getattr(schemas, schema)

    def read(self, location: Path) -> pd.DataFrame:
        return self._schema.read(location)

    def write(self, data: pd.DataFrame) -> None:
        with atomic_file(self.filepath) as scratch:
            self._schema.write(data, scratch)

    def preview(self) -> TablePreview:
        return table_preview(ParquetDataset(filepath=str(self.filepath)).load())


class PreparedImagesDataset(StoredDataset):
    """Images as the model takes them, so that later nodes need neither it nor the files."""

    exact = True

    def read(self, location: Path) -> ImageSet:
        return read_prepared(location)

    def write(self, data: ImageSet) -> None:
        write_prepared(data, self.filepath)

    def preview(self) -> ImagePreview:
        return images_preview(self.load())


class PictureFolderDataset(StoredDataset):
    """A copy of planted images as PNG files, for other tools. It loads as its path."""

    def read(self, location: Path) -> Path:
        return location

    def write(self, data: ImageSet | None) -> None:
        if data or self.filepath.exists():
            write_class_folders(data, self.filepath)


class FilteredSetsDataset(StoredDataset):
    def read(self, location: Path) -> FilteredSets:
        return FilteredSets.load(location)

    def preview(self) -> ImagePreview:
        return images_preview(self.load().images)


class AuditDataset(StoredDataset):
    def read(self, location: Path) -> AuditResult:
        return AuditResult.load(location)

    def write(self, data: Outcome) -> None:
        data.store(self.filepath)

    def preview(self) -> TablePreview:
        columns = ["class", "verdict", "severity", "paper_rule", "sentence"]
        return table_preview(by_urgency(self.load().verdicts)[columns])


class _CopiedDataset(StoredDataset):
    """It is written on every run, also in the user's folder `copy_to`."""

    reusable = False

    def __init__(self, copy_to: str | None = None, **rest: Any) -> None:
        super().__init__(**rest)
        self.copy = Path(copy_to).expanduser().absolute() if copy_to else None

    @property
    def _places(self) -> list[Path]:
        return [self.filepath, self.copy] if self.copy else [self.filepath]


class ReportDataset(_CopiedDataset):
    """Saves a `Report`, and loads the path of its page. `of` says whose report it is."""

    def __init__(self, of: str = "audit", **rest: Any) -> None:
        super().__init__(**rest)
        self._files = _REPORT_FILES.get(of, [PAGE])

    def check_replaceable(self) -> None:
        """The names of the figures are only known later, and are checked then."""
        for folder in self._places:
            check_free(folder, {*self._files, *listed_files(folder)})

    def targets(self) -> list[Path]:
        return [folder / name for folder in self._places for name in listed_files(folder)]

    def read(self, location: Path) -> Path:
        return (self.copy or location) / PAGE

    def write(self, data: Report) -> None:
        data.save(self.filepath)
        if self.copy:
            copy_result(self.filepath, self.copy)

    def preview(self) -> ImagePreview:
        figures = sorted((self.filepath / "figures").glob("*.png"))
        content = min(figures, key=lambda path: path.stem != "overview").read_bytes()
        return ImagePreview(base64.b64encode(content).decode())


class PreviewDataset(ReportDataset):
    """A first report, which the whole one replaces. It loads as None unless this run wrote it."""

    written = False

    def read(self, location: Path) -> Any:
        return super().read(location) if self.written else None

    def write(self, data: Report | None) -> None:
        if data:
            super().write(data)
        self.written = bool(data)

    @property
    def _stamp(self) -> Path:
        return super()._stamp.with_suffix(".preview")


class ModelFileDataset(_CopiedDataset):
    """A model of the user's own is written beside `filepath` as its weights, under their names."""

    exact = True

    def read(self, location: Path) -> Classifier:
        return Classifier.load(location)

    def targets(self) -> list[Path]:
        folders = [self.filepath.parent, *self._places[1:]]
        return [folder / name for folder in folders for name in (OWN_FILE, _WEIGHTS)]

    def check_replaceable(self) -> None:
        for file in self.targets():
            check_replaceable(file.parent, [file.name])

    def write(self, data: Classifier) -> None:
        self.filepath = self.filepath.with_name(OWN_FILE if data.storable else _WEIGHTS)
        for file in (self.filepath, *([self.copy / self.filepath.name] if self.copy else [])):
            if data.storable:
                data.save(file)
            else:
                write_tensors(file, "weights", own_weights(data))
        say(f"The new model: {file}")
