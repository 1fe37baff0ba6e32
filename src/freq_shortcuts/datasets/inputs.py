"""What a user can bring: images, a model, labelled cases, and finished studies."""

from collections.abc import Callable, Mapping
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
from freq_shortcuts.datasets.tables import as_table, counts_table, settings_table
from freq_shortcuts.images.built_in import stand_in_images
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.options import ImageOptions, Purpose, ShiftedOptions
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.renditions import OodImages, open_ood_images
from freq_shortcuts.images.sources import every_split, further_images, open_images
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.loading.options import ModelOptions
from freq_shortcuts.models.loading.tasks import Task, is_made_here, unfitted_half
from freq_shortcuts.models.reference import ReferenceChoice
from freq_shortcuts.opening import open_model
from freq_shortcuts.results import baseline_for
from freq_shortcuts.utils.errors import InputError, listing, suggestion
from freq_shortcuts.utils.fingerprints import file_fingerprint, fingerprint
from freq_shortcuts.utils.paths import DATA_FOLDER


class OwnImagesDataset(GivenDataset):
    """This loads the user's images, each part of which is opened when it is first needed.

    `source` has the arguments of `_open_part` for each part of `ImageSets` that the user gives.
    """

    def load(self) -> ImageSets:
        """Return the user's sets of images, of which there may be none."""
        return super().load() or ImageSets()

    def read(self) -> ImageSets:
        openers: dict[str, Callable[[], ImageSource]] = {
            part: cache(partial(_open_part, part, **arguments))
            for part, arguments in self.source.items()
            if part != "shifted"
        }
        if "shifted" in self.source:
            audited = openers.get("test") or openers.get("train")
            openers["shifted"] = cache(partial(_open_shifted, audited, **self.source["shifted"]))
        return ImageSets(openers)

    def table(self) -> pd.DataFrame:
        counts = counts_table(self.load().some(*self.source))
        return counts.assign(location=[self.source[part]["location"] for part in counts["set"]])

    def fingerprint(self) -> str:
        """Return a digest of all the parts, which opens them."""
        return fingerprint(self.load().some(*self.source))


def _open_part(
    part: str, location: str, options: Mapping[str, Any], probe_seed: int | None
) -> ImageSource:
    """Return one `part` of the user's images, such as `train`.

    With a `probe_seed`, the half that a linear probe is fitted on is left out.
    """
    purpose: Purpose = "test" if part == "test" else "train"
    images = open_images(location, ImageOptions.parse(options), purpose)
    return images if probe_seed is None else unfitted_half(images, probe_seed)


def _open_shifted(
    audited: Callable[[], ImageSource] | None,
    location: str,
    options: Mapping[str, Any],
    dataset: str,
) -> ImageSource:
    """Return the shifted images, for the classes of the `audited` ones or a built-in `dataset`."""
    class_names = (audited() if audited else stand_in_images(dataset, "test")).class_names
    return further_images(location, ShiftedOptions.of(ImageOptions.parse(options), class_names))


class SplitsDataset(GivenDataset):
    """This loads every split of the user's images, by name."""

    def read(self) -> dict[str, ImageSource]:
        return every_split(self.source, ImageOptions.parse(self.options["options"]))

    def table(self) -> pd.DataFrame:
        return counts_table(self.load())


class OwnModelDataset(GivenDataset):
    """This loads the user's model, which `source` names.

    The catalog's entry also has:
        options: the `ModelOptions`.
        task: the parameters about the images, for a model that depends on them. Else it is empty.
        path: the project's folder `data`, by which the workspace is found.
    """

    def read(self) -> Classifier:
        """Return the model. Of a multi-label model, only the chosen label's output is kept."""
        parameters = self.options["task"]
        task = _open_task(parameters) if parameters else None
        options = ModelOptions.parse(self.options["options"])
        model = open_model(self.source, options, task, self._workspace())
        if task is None or is_made_here(self.source):
            return model
        audit = AuditSettings.parse(parameters["audit"])
        compute = ComputeSettings.parse(parameters["compute"])
        class_map = parameters["class_map"]
        return cast(Classifier, one_label(model, task.images, class_map, audit, compute, task.seed))

    def table(self) -> pd.DataFrame:
        """Return the model's name and options, without loading the model."""
        return settings_table({"model": self.source, **self.options["options"]})

    def _workspace(self) -> Path | None:
        """Return the workspace if the project is a command's hidden one, and else None."""
        project = Path(self.options["path"]).parent
        return project.parent if project.name == DATA_FOLDER else None

    def fingerprint(self) -> str:
        """Return a digest of the model's name, options and files, without loading the model."""
        weights = self.options["options"].get("weights")
        return fingerprint(self.source, self.options, _digests_of_files(self.source, weights))


class ReferenceModelDataset(GivenDataset):
    """This loads the choice of a reference model, which `source` names, with its `size`."""

    def read(self) -> ReferenceChoice:
        return ReferenceChoice(self.source, self.options["size"])

    def table(self) -> pd.DataFrame:
        return settings_table({"model": self.source, "size": self.options["size"]})

    def fingerprint(self) -> str:
        """Return a digest of the model's name, size and files, without loading the model."""
        return fingerprint(self.source, self.options, _digests_of_files(self.source))


def _digests_of_files(model: str, weights: str | None = None) -> list[str]:
    """Return a digest of each file that a `model` and its `weights` name."""
    code_file = model.rpartition(":")[0]  # of FILE.py:FUNCTION
    paths = (Path(name).expanduser() for name in (model, code_file, weights) if name)
    return [file_fingerprint(file) for path in paths for file in _files_at(path)]


def _open_task(parameters: Mapping[str, Any]) -> Task:
    """Return the task with the test images, and any training images, that `parameters` name."""
    options = ImageOptions.parse(parameters["options"])
    images = open_images(parameters["images"], options)
    training = None
    if parameters["train_images"]:
        training = open_images(parameters["train_images"], options, "train")
    return Task(images, training, parameters["seed"], parameters["compute"]["device"])


def _files_at(path: Path) -> list[Path]:
    """Return the files directly in a folder, or the file at `path`, or nothing if it is neither."""
    candidates = sorted(path.iterdir()) if path.is_dir() else [path]
    return [candidate for candidate in candidates if candidate.is_file()]


class OodImagesDataset(GivenDataset):
    """This loads out-of-distribution images, whose classes the option `class_map` may rename."""

    def read(self) -> OodImages:
        return open_ood_images(self.source, self.options["class_map"])

    def table(self) -> pd.DataFrame:
        return settings_table({"location": self.source, "images": len(self.load().paths)})


class CasesDataset(GivenDataset):
    """This loads the user's labelled cases, which are added to those that come with the package."""

    def read(self) -> pd.DataFrame:
        return read_cases(Path(self.source).expanduser())

    def preview(self) -> TablePreview:
        """Return the user's cases, or if there are none, those of the package."""
        return table_preview(self.load if self.source else labelled_cases, self.metadata)


class StudyDataset(GivenDataset):
    """This loads a finished audit, by its folder or its name in the folder at the option `path`.

    Of the audits of a multi-label model, it loads that of the option `label`.
    """

    def read(self) -> Any:
        return baseline_for(self.folder(self.source), self.options.get("label"))

    def folder(self, study: str) -> Path:
        """Return the folder of a report. `study` is a study's name, or else the folder's path."""
        reports = Path(self.options["path"])
        for folder in (reports / study, Path(study).expanduser()):
            if folder.is_dir():
                return folder
        known = sorted(path.parent.name for path in reports.glob("*/about.json"))
        hint = suggestion(study, known)
        if known and not hint:
            hint = f" There are {listing(known)}."
        raise InputError(f"'{study}' is neither a study nor a report's folder.{hint}")


class StudiesDataset(StudyDataset):
    """This loads the finished audits that `source` lists, under names that tell them apart."""

    def read(self) -> dict[str, AuditResult]:
        folders = [self.folder(study) for study in self.source]
        names = study_names([str(folder) for folder in folders])
        if len(names) < 2:
            raise InputError("Set compare to two or more studies, as in compare=[a,b].")
        return {name: AuditResult.load(folder) for name, folder in zip(names, folders, strict=True)}

    def table(self) -> pd.DataFrame:
        tables = {study: as_table(result) for study, result in self.load().items()}
        return pd.concat(tables, names=["study"]).reset_index("study")
