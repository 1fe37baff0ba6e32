"""What a user can bring: images, a model, labelled cases, and finished studies."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import pandas as pd

from freq_shortcuts.auditing.one_label import one_label
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.side_by_side import study_names
from freq_shortcuts.base.errors import InputError, listing, suggestion
from freq_shortcuts.base.fingerprints import file_fingerprint, fingerprint
from freq_shortcuts.datasets.base import StoredDataset
from freq_shortcuts.datasets.previews import (
    ImagePreview,
    TablePreview,
    images_preview,
    table_preview,
)
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.options import ImageOptions, Purpose
from freq_shortcuts.images.renditions import OodImages, open_ood_images
from freq_shortcuts.images.sources import every_split, further_images, open_images
from freq_shortcuts.loading.options import ModelOptions
from freq_shortcuts.loading.tasks import Task, is_made_here, unfitted_half
from freq_shortcuts.models.cifar_resnets import cifar_resnet
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.results import AuditResult
from freq_shortcuts.tracking.model_store import open_model
from freq_shortcuts.verdicts.tuning import read_cases


class ImagesDataset(StoredDataset):
    """`options` and `purpose` say how to read the user's `source`.

    With a `probe_seed`, the half that a linear probe is fitted on is left out.
    """

    def __init__(
        self,
        options: Mapping[str, Any] | None = None,
        purpose: Purpose = "test",
        probe_seed: int | None = None,
        **rest: Any,
    ) -> None:
        super().__init__(**rest)
        self._options, self.purpose = options if self.supplied else None, purpose
        self._probe_seed = probe_seed if self.supplied else None

    def read(self, location: str) -> ImageSource:
        images = open_images(location, ImageOptions.parse(self._options), self.purpose)
        return images if self._probe_seed is None else unfitted_half(images, self._probe_seed)

    def preview(self) -> ImagePreview:
        return images_preview(self.load())


class FurtherImagesDataset(ImagesDataset):
    """A second set, which may lack the label and the groups of the first."""

    def read(self, location: str) -> ImageSource:
        return further_images(location, ImageOptions.parse(self._options))


class SplitsDataset(ImagesDataset):
    """Every split of the user's `source`, by name."""

    def read(self, location: str) -> Any:
        return every_split(location, ImageOptions.parse(self._options))

    def preview(self) -> ImagePreview:
        return images_preview(next(iter(self.load().values())))


class ClassifierDataset(StoredDataset):
    """`task` has the parameters about the images, for a model that follows from them."""

    def __init__(
        self,
        options: Mapping[str, Any] | None = None,
        task: Mapping[str, Any] | None = None,
        **rest: Any,
    ) -> None:
        super().__init__(**rest)
        self._options = dict(options or {}) if self.supplied else {}
        self._task = dict(task or {}) if self.supplied else {}

    def read(self, location: str) -> Classifier:
        above = self.filepath.parents
        workspace = next(
            (folder.parent for folder in above if folder.name == ".freq_shortcuts"), None
        )
        task = self._read_task() if self._task else None
        model = open_model(location, ModelOptions.parse(self._options), workspace, task)
        if task is None or is_made_here(location):
            return model
        given = self._task
        settings = AuditSettings.parse(given["audit"]), ComputeSettings.parse(given["compute"])
        return cast(
            Classifier, one_label(model, task.images, given["class_map"], *settings, task.seed)
        )

    def _read_task(self) -> Task:
        given, options = self._task, ImageOptions.parse(self._task["options"])
        images, training = open_images(given["images"], options), given["train_images"]
        training = open_images(training, options, "train") if training else None
        return Task(images, training, given["seed"], given["compute"]["device"])

    def origin(self) -> str:
        """A fingerprint of the user's model that doesn't load it: its name, options and files."""
        names = (self.source, str(self.source).rpartition(":")[0], self._options.get("weights"))
        paths = [Path(name).expanduser() for name in names if name]
        files = [
            f for p in paths for f in (sorted(p.iterdir()) if p.is_dir() else [p]) if f.is_file()
        ]
        return fingerprint(
            self.source, self._options, self._task, list(map(file_fingerprint, files))
        )

    def preview(self) -> TablePreview:
        return table_preview(self.load().records.get("history", pd.DataFrame()))


class CifarResnetDataset(StoredDataset):
    def read(self, location: str) -> Classifier:
        return cifar_resnet(Path(location).expanduser())


class OodImagesDataset(StoredDataset):
    def __init__(self, class_map: Mapping[str, str] | str | None, **rest: Any) -> None:
        super().__init__(**rest)
        self._class_map = class_map

    def read(self, location: str) -> OodImages:
        return open_ood_images(location, self._class_map)


class CasesDataset(StoredDataset):
    def read(self, location: str) -> pd.DataFrame:
        return read_cases(Path(location).expanduser())


class StudiesDataset(StoredDataset):
    """Each of the `source` is the name of a folder in `path`, or else a report's folder."""

    content = None  # what is made from it is never reused

    def __init__(self, path: str, **rest: Any) -> None:
        super().__init__(**rest)
        self._reports = Path(path)

    def read(self, location: Sequence[str]) -> dict[str, AuditResult]:
        folders = [self._folder(study) for study in location]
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
