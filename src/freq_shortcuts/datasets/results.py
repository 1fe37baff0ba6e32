"""What the pipelines make, beside the tables and the JSON, which kedro-datasets stores."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd

from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.auditing.result_files import AUDIT_FILES
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.datasets.base import StoredDataset
from freq_shortcuts.datasets.inputs import OwnImagesDataset, OwnModelDataset
from freq_shortcuts.datasets.previews import (
    ImagePreview,
    TablePreview,
    images_preview,
    maps_preview,
    table_preview,
)
from freq_shortcuts.images.export import read_prepared, write_class_folders, write_prepared
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.loading.specs import OWN_FILE, own_weights
from freq_shortcuts.paper.filtered_sets import FilteredSets
from freq_shortcuts.report.comparison_exhibits import COMPARISON_FILES
from freq_shortcuts.report.inspection_page import INSPECTION_FILES
from freq_shortcuts.report.page import PAGE, Report
from freq_shortcuts.utils.folders import check_free, check_replaceable, copy_result, listed_files
from freq_shortcuts.utils.progress import say
from freq_shortcuts.utils.records import read_record, write_record
from freq_shortcuts.utils.storage import stored_kind, write_tensors

_WEIGHTS, _REJECTED = "weights.safetensors", "rejected.safetensors"
_REPORT_FILES = {
    "audit": AUDIT_FILES,
    "inspection": INSPECTION_FILES,
    "comparison": COMPARISON_FILES,
}
_FILES_OF_PARTS = {"train": "train_images", "test": "images", "unplanted": "unplanted_images"}


class RecordDataset(StoredDataset):
    """Dataclasses with their tensors and tables. The preview is of the attribute `shown`."""

    def __init__(self, shown: str = "", **rest: Any) -> None:
        super().__init__(**rest)
        self._shown = shown

    def read(self) -> Any:
        return read_record(self.location)

    def write(self, data: Any) -> None:
        write_record(self.location, data)

    def preview(self) -> TablePreview:
        record = self.load()
        shown = getattr(record, self._shown, record)
        return table_preview(shown) if isinstance(shown, pd.DataFrame) else _fields_preview(shown)


def _fields_preview(data: Any) -> TablePreview:
    """Return a row for each item of a dict, or each field of a record."""
    items = data if isinstance(data, dict) else vars(data)
    values = [getattr(value, "words", value) for value in items.values()]  # of a `Difference`
    return table_preview(pd.DataFrame({"key": list(items), "value": values}))


class MapsDataset(RecordDataset):
    """A spectrum for each class: ADCS, or what the searches for masks have found."""

    def preview(self) -> ImagePreview:  # type: ignore[override]
        found = self.load()
        if not hasattr(found, "masks"):
            return maps_preview({"ADCS": found})
        return maps_preview(
            {f"top {100 * top:g}%": m for top, m in found.masks.get("dfm", {}).items()}
        )


class DrawnImagesDataset(StoredDataset):
    """A folder with a file for each set of images."""

    def read(self) -> dict[str, ImageSet]:
        return {p.stem: ImageSet.load(p) for p in sorted(self.location.glob("*.safetensors"))}

    def write(self, data: dict[str, ImageSet]) -> None:
        check_replaceable(self.location, [f"{name}.safetensors" for name in data])
        for name, images in data.items():
            images.save(self.location / f"{name}.safetensors")

    def preview(self) -> ImagePreview:
        return images_preview(self.load().get("syn_b1_test"))


class StudyImagesDataset(StoredDataset):
    """The parts that the study has drawn or planted. The user's `own` stay where they are."""

    def __init__(self, own: dict[str, Any], **rest: Any) -> None:
        super().__init__(**rest)
        self._own = OwnImagesDataset(own)

    @property
    def _files(self) -> dict[str, Path]:
        return {part: self.location / f"{n}.safetensors" for part, n in _FILES_OF_PARTS.items()}

    def read(self) -> ImageSets:
        stored = {part: path for part, path in self._files.items() if stored_kind(path)}
        return self._own.load().having(**{part: ImageSet.load(p) for part, p in stored.items()})

    def write(self, data: ImageSets) -> None:
        """Planted images are also written as PNG files, for other tools."""
        planted = "unplanted" in data.made or any(part in data.own for part in data.made)
        read = {Path(how["location"]).expanduser().resolve() for how in self._own.source.values()}
        for part, path in self._files.items():
            images = data.made.get(part)
            if isinstance(images, ImageSet):
                check_replaceable(path.parent, [path.name])
                images.save(path)
            elif stored_kind(path) and path.resolve() not in read:
                path.unlink()
            folder = self.location / f"planted_{part}"
            if isinstance(images, ImageSet) and planted and part != "unplanted":
                write_class_folders(images, folder)

    def preview(self) -> ImagePreview:
        return images_preview(self.load().get("test"))


class ClassifierDataset(StoredDataset):
    """A model that was trained here. A user's `own` is read in its place, and never written."""

    def __init__(self, own: dict[str, Any], **rest: Any) -> None:
        super().__init__(**rest)
        self.own = OwnModelDataset(**own)

    def read(self) -> Classifier:
        return self.own.load() or Classifier.load(self.location)

    def write(self, data: Classifier) -> None:
        if not self.own.source:
            data.save(self.location)

    def targets(self) -> list[Path]:
        return [] if self.own.source else [self.destination]

    def preview(self) -> TablePreview:
        return table_preview(self.load().records.get("history", pd.DataFrame()))


class BoundModelDataset(StoredDataset):
    """A bound model. Only its binding is stored, and the model is that of the dataset `classifier`.

    Args:
        classifier: the catalog's entry for the model.
        compute: the study's settings for running it.
        jobs: has the `path` of the cache, for where `compute` names none.
    """

    def __init__(
        self,
        classifier: dict[str, Any],
        compute: dict[str, Any],
        jobs: dict[str, str],
        **rest: Any,
    ) -> None:
        super().__init__(**rest)
        self._classifier = ClassifierDataset(**classifier)
        self._compute = compute | {"cache": compute.get("cache") or jobs["path"]}

    def read(self) -> BoundModel:
        compute = ComputeSettings.parse(self._compute)
        return BoundModel(self._classifier.load(), read_record(self.location), compute)

    def write(self, data: BoundModel) -> None:
        write_record(self.location, data.binding)

    def preview(self) -> TablePreview:
        return _fields_preview(read_record(self.location).description)


class SampleDataset(StoredDataset):
    """The audited images as the model takes them, so that later nodes need neither it nor files.

    The pixels are in Parquet, which is read batch by batch. The rest is in a hidden file beside it.
    """

    @property
    def _rest(self) -> Path:
        return self.location.with_name(f".{self.location.name}.safetensors")

    def read(self) -> AuditSample:
        return AuditSample(images=read_prepared(self.location), **read_record(self._rest))

    def write(self, data: AuditSample) -> None:
        write_record(self._rest, {k: v for k, v in vars(data).items() if k != "images"})
        write_prepared(data.images, self.location)

    def preview(self) -> ImagePreview:
        return images_preview(self.load().images)


class FilteredSetsDataset(StoredDataset):
    def read(self) -> FilteredSets:
        return FilteredSets.load(self.location)

    def preview(self) -> ImagePreview:
        return images_preview(self.load().images)


class AuditDataset(StoredDataset):
    loads_what_it_saves = False

    def read(self) -> AuditResult:
        return AuditResult.load(self.location)

    def write(self, data: AuditResult) -> None:
        data.store(self.location)

    def preview(self) -> TablePreview:
        columns = ["class", "verdict", "cause", "gap", "lost", "drawn_in", "sentence"]
        return table_preview(by_urgency(self.load().verdicts)[columns])


class _CopiedDataset(StoredDataset):
    """A folder that is also written in the user's folder `copy_to`. It loads as a path."""

    loads_what_it_saves = False

    def __init__(self, copy_to: str | None = None, **rest: Any) -> None:
        super().__init__(**rest)
        self.copy = Path(copy_to).expanduser().absolute() if copy_to else None

    @property
    def _places(self) -> list[Path]:
        """The folders that a save writes."""
        return [self.destination, self.copy] if self.copy else [self.destination]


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

    def read(self) -> Path:
        return (self.copy or self.location) / PAGE

    def write(self, data: Any) -> None:
        data.save(self.location)
        if self.copy:
            copy_result(self.location, self.copy)

    def preview(self) -> ImagePreview:
        figures = sorted((self.location / "figures").glob("*.png"))
        content = min(figures, key=lambda path: path.stem != "overview").read_bytes()
        return ImagePreview(base64.b64encode(content).decode())

    def _exists(self) -> bool:
        return (self.location / PAGE).exists()


class FirstReportDataset(ReportDataset):
    """A list with at most one report, which the whole one replaces later."""

    def write(self, data: list[Report]) -> None:
        for report in data:
            super().write(report)
            print(f"Report, to which the paper's measures will be added: {self.read()}", flush=True)


class NewModelDataset(_CopiedDataset):
    """A mitigated model, and whether it is rejected. Of a user's, only the weights are kept."""

    def read(self) -> Path:
        return self.copy or self.location

    def targets(self) -> list[Path]:
        return [
            folder / name for folder in self._places for name in (OWN_FILE, _WEIGHTS, _REJECTED)
        ]

    def check_replaceable(self) -> None:
        for file in self.targets():
            check_replaceable(file.parent, [file.name])

    def write(self, data: tuple[Classifier, bool]) -> None:
        model, rejected = data
        self.check_replaceable()
        name = _REJECTED if rejected else OWN_FILE if model.storable else _WEIGHTS
        for file in (folder / name for folder in self._places):
            model.save(file) if model.storable else write_tensors(
                file, "weights", own_weights(model)
            )
        for earlier in (path for path in self.targets() if path.name != name and stored_kind(path)):
            earlier.replace(earlier.with_name(f"earlier_{earlier.name}"))
        say(
            f"The new model is worse, so don't ship it: {file}"
            if rejected
            else f"The new model: {file}"
        )
