"""What the pipelines make, beside the tables and the JSON, which `stock.py` stores."""

from pathlib import Path
from typing import Any

import pandas as pd

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.result_files import AUDIT_FILES
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.datasets import sheets
from freq_shortcuts.datasets.base import PicturedDataset, StoredDataset
from freq_shortcuts.datasets.inputs import OwnImagesDataset, OwnModelDataset
from freq_shortcuts.datasets.previews import NOT_STORED, NoPreview, if_empty
from freq_shortcuts.datasets.tables import as_table, settings_table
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

_WEIGHTS = "weights.safetensors"  # a new model of the user's own architecture
_REJECTED = "rejected.safetensors"  # a new model that is worse than the old one
_REPORT_FILES = {
    "audit": AUDIT_FILES,
    "inspection": INSPECTION_FILES,
    "comparison": COMPARISON_FILES,
}
# A file that only this kind of report has. A study's kinds may share a folder.
_TELLTALE_FILES = {
    "audit": "about.json",
    "comparison": "accuracy.csv",
    "reproduction": "tables/claims.csv",
}
# The stem of the file in which each part of a study's images is stored.
_FILES_OF_PARTS = {"train": "train_images", "test": "images", "unplanted": "unplanted_images"}


class RecordDataset(StoredDataset):
    """This stores dataclasses with their tensors and tables. It previews the attribute `shown`."""

    def __init__(self, shown: str = "", **rest: Any) -> None:
        super().__init__(**rest)
        self._shown = shown

    def read(self) -> Any:
        return read_record(self.location)

    def write(self, data: Any) -> None:
        write_record(self.location, data)

    def table(self) -> pd.DataFrame:
        """Return the attribute `shown` as a table, or the whole record if none is named."""
        shown = self.load()
        for name in filter(None, self._shown.split(".")):
            shown = None if shown is None else getattr(shown, name)
        return as_table(shown)


class MapsDataset(RecordDataset, PicturedDataset):
    """This stores a spectrum for each class: ADCS, or what the searches for masks have found."""

    def picture(self) -> bytes:
        """Return a figure of the ADCS maps, or else of the DFMs of each size."""
        stored = self.load()
        if hasattr(stored, "masks"):
            dfms = stored.masks.get("dfm", {})
            rows = {f"top {100 * top:g}%": masks for top, masks in dfms.items()}
        else:
            rows = {"ADCS": stored} if len(stored) else {}
        if not rows:
            raise if_empty(self.metadata)
        return sheets.maps_sheet(rows)


class DrawnImagesDataset(PicturedDataset):
    """This stores the built-in datasets, in a folder with a file for each set of images."""

    def read(self) -> dict[str, ImageSet]:
        files = sorted(self.location.glob("*.safetensors"))
        return {file.stem: ImageSet.load(file) for file in files}

    def write(self, data: dict[str, ImageSet]) -> None:
        check_replaceable(self.location, [f"{name}.safetensors" for name in data])
        for name, images in data.items():
            images.save(self.location / f"{name}.safetensors")

    def check_stored(self) -> None:
        if not any(self.location.glob("*.safetensors")):
            raise if_empty(self.metadata)

    def picture(self) -> bytes:
        drawn = self.load()
        names = [name.removesuffix("_test") for name in drawn if name.endswith("_test")]
        return sheets.datasets_sheet({name: drawn[f"{name}_test"] for name in names})


class StudyImagesDataset(PicturedDataset):
    """This stores the parts of the images that the study has drawn or planted.

    The user's images stay where they are. `own` is the `source` of their `OwnImagesDataset`.
    """

    def __init__(self, own: dict[str, Any], **rest: Any) -> None:
        super().__init__(**rest)
        self._own = OwnImagesDataset(own)

    @property
    def _files(self) -> dict[str, Path]:
        """The file for each part that can be stored."""
        return {
            part: self.location / f"{stem}.safetensors" for part, stem in _FILES_OF_PARTS.items()
        }

    def read(self) -> ImageSets:
        """Return the user's images, with the stored parts in place of theirs."""
        own = self._own.load()
        stored = {
            part: ImageSet.load(file) for part, file in self._files.items() if stored_kind(file)
        }
        return own.having(**stored)

    def write(self, data: ImageSets) -> None:
        """Store the parts that were made, and delete our files of any other part.

        Planted images are also written as PNG files, for other tools. A file that the user has
        given as an input is never deleted.
        """
        is_planted = "unplanted" in data.made or any(part in data.own for part in data.made)
        sources = self._own.source.values()
        input_paths = {Path(source["location"]).expanduser().resolve() for source in sources}
        for part, file in self._files.items():
            images = data.made.get(part)
            if isinstance(images, ImageSet):
                check_replaceable(file.parent, [file.name])
                images.save(file)
                if is_planted and part != "unplanted":
                    write_class_folders(images, self.location / f"planted_{part}")
            elif stored_kind(file) and file.resolve() not in input_paths:
                file.unlink()

    def check_stored(self) -> None:
        if not self._own.source.keys() & {"train", "test"}:
            super().check_stored()

    def picture(self) -> bytes:
        """Return a sheet of the test images, or of the training images if there are only those."""
        parts = self.load()
        images = parts.get("test") or parts.get("train")
        if images is None:
            raise if_empty(self.metadata)
        return sheets.class_sheet(images)


class ClassifierDataset(StoredDataset):
    """This stores a model that was trained here.

    A user's model is read in its place, and never written. `own` is the catalog's entry for that.
    """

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

    def check_stored(self) -> None:
        if not self.own.source:
            super().check_stored()

    def table(self) -> pd.DataFrame:
        """Return the model's name, size and classes. A user's model is not loaded for this."""
        if self.own.source:
            return self.own.table()
        model = self.load()
        facts = {
            "model": model.name,
            "parameters": sum(weights.numel() for weights in model.module.parameters()),
            "classes": ", ".join(names[0] for names in model.output_names),
            "fingerprint": model.fingerprint(),
        }
        return settings_table(facts)


class BoundModelDataset(StoredDataset):
    """This stores a bound model's binding. The model itself is that of the dataset `classifier`.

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

    def table(self) -> pd.DataFrame:
        return as_table(read_record(self.location).description)


class SampleDataset(PicturedDataset):
    """This stores the audited images as the model takes them.

    Later nodes then need neither the model nor the user's files. The pixels are in Parquet, which
    is read batch by batch. The rest is in a hidden file beside it.
    """

    @property
    def _record_file(self) -> Path:
        """The hidden file with every field of the sample but its images."""
        return self.location.with_name(f".{self.location.name}.safetensors")

    def read(self) -> AuditSample:
        return AuditSample(images=read_prepared(self.location), **read_record(self._record_file))

    def write(self, data: AuditSample) -> None:
        other_fields = {name: value for name, value in vars(data).items() if name != "images"}
        write_record(self._record_file, other_fields)
        write_prepared(data.images, self.location)

    def picture(self) -> bytes:
        return sheets.class_sheet(self.load().images)


class FilteredSetsDataset(PicturedDataset):
    """This stores a sample of the test images, with the masks of the filters."""

    def read(self) -> FilteredSets:
        return FilteredSets.load(self.location)

    def picture(self) -> bytes:
        return sheets.filtered_sheet(self.load())


class AuditDataset(StoredDataset):
    """This stores an audit's result in a folder, from which every load reads it afresh."""

    loads_what_it_saves = False

    def read(self) -> AuditResult:
        return AuditResult.load(self.location)

    def write(self, data: AuditResult) -> None:
        data.store(self.location)


class _CopiedDataset(StoredDataset):
    """This is the base of the folders that are also written at `copy_to`. They load as a path."""

    loads_what_it_saves = False

    def __init__(self, copy_to: str | None = None, **rest: Any) -> None:
        super().__init__(**rest)
        self.copy = Path(copy_to).expanduser().absolute() if copy_to else None

    @property
    def _folders(self) -> list[Path]:
        """The folders that a save writes."""
        return [self.destination, self.copy] if self.copy else [self.destination]


class ReportDataset(_CopiedDataset, PicturedDataset):
    """This saves a `Report`, and loads the path of its page.

    `of` is the kind of report, such as `audit` or `inspection`, which decides its files' names.
    """

    def __init__(self, of: str = "audit", **rest: Any) -> None:
        super().__init__(**rest)
        self._files = _REPORT_FILES.get(of, [PAGE])
        self._telltale_file = _TELLTALE_FILES.get(of, PAGE)

    def check_replaceable(self) -> None:
        """Refuse a folder where the report would replace a file that isn't ours.

        The names of the figures are only known later, and are checked then.
        """
        for folder in self._folders:
            check_free(folder, {*self._files, *listed_files(folder)})

    def targets(self) -> list[Path]:
        return [folder / name for folder in self._folders for name in listed_files(folder)]

    def read(self) -> Path:
        return (self.copy or self.location) / PAGE

    def write(self, data: Any) -> None:
        data.save(self.location)
        if self.copy:
            copy_result(self.location, self.copy)

    def check_stored(self) -> None:
        if not (self.location / self._telltale_file).is_file():
            raise NoPreview(NOT_STORED)

    def picture(self) -> bytes:
        """Return the overview figure, or the first figure of a report that has no overview."""
        figures = sorted((self.location / "figures").glob("*.png"))
        if not figures:
            raise NoPreview(f"This report has no figure. Open {PAGE} in its folder.")
        overviews = [figure for figure in figures if figure.stem == "overview"]
        return sheets.figure_sheet(min(overviews or figures).read_bytes())

    def _exists(self) -> bool:
        return (self.location / PAGE).exists()


class FirstReportDataset(ReportDataset):
    """This saves the verdicts' report, which the whole one replaces later."""

    def write(self, data: list[Report]) -> None:
        """Store and announce the report in `data`. The list is empty if there is to be none."""
        for report in data:
            super().write(report)
            print(f"Report, to which the paper's measures will be added: {self.read()}", flush=True)

    def check_stored(self) -> None:
        raise NoPreview(
            "This is a first report of the verdicts, which is written only if the paper's measures "
            "will take minutes. The full report then replaces it."
        )


class NewModelDataset(_CopiedDataset):
    """This saves a mitigated model, and loads its folder. Of a user's, only weights are kept."""

    def read(self) -> Path:
        return self.copy or self.location

    def targets(self) -> list[Path]:
        return [
            folder / name for folder in self._folders for name in (OWN_FILE, _WEIGHTS, _REJECTED)
        ]

    def check_replaceable(self) -> None:
        for file in self.targets():
            check_replaceable(file.parent, [file.name])

    def write(self, data: tuple[Classifier, bool]) -> None:
        """Store the model, and say where. `data` is the model, and whether it is rejected."""
        model, rejected = data
        self.check_replaceable()
        name = _model_file_name(model, rejected)
        files = [folder / name for folder in self._folders]
        for file in files:
            if model.storable:
                model.save(file)
            else:
                write_tensors(file, "weights", own_weights(model), model.adaptation)
        self._set_aside_all_but(name)
        if rejected:
            say(f"The new model is worse, so don't ship it: {files[-1]}")
        else:
            say(f"The new model: {files[-1]}")

    def check_stored(self) -> None:
        if not any(file.is_file() for file in self.targets()):
            raise NoPreview(NOT_STORED)

    def table(self) -> pd.DataFrame:
        """Return the model's file, and any copy of it, with their sizes."""
        rows = [(file.name, file.stat().st_size, file) for file in self.targets() if file.is_file()]
        return pd.DataFrame(rows, columns=["file", "bytes", "path"])

    def _set_aside_all_but(self, name: str) -> None:
        """Rename any model that an earlier run stored under another name than this run's."""
        for file in self.targets():
            if file.name != name and stored_kind(file):
                file.replace(file.with_name(f"earlier_{file.name}"))


def _model_file_name(model: Classifier, rejected: bool) -> str:
    """Return the name of a new model's file, which tells what it holds."""
    if rejected:
        return _REJECTED
    return OWN_FILE if model.storable else _WEIGHTS
