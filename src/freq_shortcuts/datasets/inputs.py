"""What a user can bring: images, a model, labelled cases, and finished studies."""

from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import pandas as pd

from freq_shortcuts.auditing.one_label import one_label
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.side_by_side import study_names
from freq_shortcuts.auditing.verdicts.cases import labelled_cases, read_cases
from freq_shortcuts.datasets.base import GivenDataset
from freq_shortcuts.datasets.previews import TablePreview, table_preview
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.renditions import OodImages, open_ood_images
from freq_shortcuts.images.sources import every_split, further_images, open_images
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.loading.options import ModelOptions
from freq_shortcuts.models.loading.tasks import Task, is_made_here, unfitted_half
from freq_shortcuts.opening import open_model
from freq_shortcuts.results import baseline_for
from freq_shortcuts.utils.errors import InputError, listing, suggestion
from freq_shortcuts.utils.fingerprints import file_fingerprint, fingerprint


def _opened(
    part: str, location: str, options: Mapping[str, Any], probe_seed: int | None
) -> ImageSource:
    """With a `probe_seed`, the half that a linear probe is fitted on is left out."""
    if part == "shifted":
        return further_images(location, ImageOptions.parse(options))
    images = open_images(
        location, ImageOptions.parse(options), "test" if part == "test" else "train"
    )
    return images if probe_seed is None else unfitted_half(images, probe_seed)


class OwnImagesDataset(GivenDataset):
    """`source` has, for each part of `ImageSets` that the user gives, its location and options."""

    def load(self) -> ImageSets:
        return super().load() or ImageSets()

    def read(self) -> ImageSets:
        return ImageSets(
            {part: cache(partial(_opened, part, **how)) for part, how in self.source.items()}
        )

    def fingerprint(self) -> str:
        return fingerprint(self.load().some(*self.source))


class SplitsDataset(GivenDataset):
    """Every split of the user's images, by name."""

    def read(self) -> dict[str, ImageSource]:
        return every_split(self.source, ImageOptions.parse(self.options["options"]))


class OwnModelDataset(GivenDataset):
    """The option `task` has the parameters about the images, for a model that follows from them."""

    def read(self) -> Classifier:
        given, root = self.options["task"], Path(self.options["path"])
        task = self._task(given) if given else None
        workspace = root.parents[1] if root.parent.name == ".freq_shortcuts" else None
        model = open_model(
            self.source, ModelOptions.parse(self.options["options"]), task, workspace
        )
        if task is None or is_made_here(self.source):
            return model
        settings = AuditSettings.parse(given["audit"]), ComputeSettings.parse(given["compute"])
        return cast(
            Classifier, one_label(model, task.images, given["class_map"], *settings, task.seed)
        )

    @staticmethod
    def _task(given: Mapping[str, Any]) -> Task:
        options = ImageOptions.parse(given["options"])
        images, training = open_images(given["images"], options), given["train_images"]
        training = open_images(training, options, "train") if training else None
        return Task(images, training, given["seed"], given["compute"]["device"])

    def fingerprint(self) -> str:
        """Of its name, its options and its files, so that the model need not be loaded."""
        names = (
            self.source,
            str(self.source).rpartition(":")[0],
            self.options["options"].get("weights"),
        )
        paths = [Path(name).expanduser() for name in names if name]
        files = [
            f for p in paths for f in (sorted(p.iterdir()) if p.is_dir() else [p]) if f.is_file()
        ]
        return fingerprint(self.source, self.options, list(map(file_fingerprint, files)))


class OodImagesDataset(GivenDataset):
    def read(self) -> OodImages:
        return open_ood_images(self.source, self.options["class_map"])


class CasesDataset(GivenDataset):
    """The user's own cases, which are added to those that come with the package."""

    def read(self) -> pd.DataFrame:
        return read_cases(Path(self.source).expanduser())

    def preview(self) -> TablePreview:
        return table_preview(labelled_cases(self.load()))


class StudyDataset(GivenDataset):
    """A finished audit: its folder, or its name among the reports at the option `path`.

    Of the audits of a multi-label model, it is that of the option `label`.
    """

    def read(self) -> Any:
        return baseline_for(self.folder(self.source), self.options.get("label"))

    def folder(self, study: str) -> Path:
        reports = Path(self.options["path"])
        for folder in (reports / study, Path(study).expanduser()):
            if folder.is_dir():
                return folder
        known = sorted(path.parent.name for path in reports.glob("*/about.json"))
        hint = suggestion(study, known) or f" There are {listing(known)}." * bool(known)
        raise InputError(f"'{study}' is neither a study nor a report's folder.{hint}")


class StudiesDataset(StudyDataset):
    def read(self) -> dict[str, AuditResult]:
        folders = [self.folder(study) for study in self.source]
        if len(names := study_names(list(map(str, folders)))) < 2:
            raise InputError("Set compare to two or more studies, as in compare=[a,b].")
        return dict(zip(names, map(AuditResult.load, folders), strict=True))
