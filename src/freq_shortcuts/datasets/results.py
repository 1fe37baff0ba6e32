"""What the pipelines make."""

import base64
from pathlib import Path

import torch
from kedro_datasets._typing import ImagePreview, TablePreview

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.base.folders import copy_result
from freq_shortcuts.base.progress import say
from freq_shortcuts.base.storage import write_tensors
from freq_shortcuts.datasets.base import Metadata, ScratchDataset, StoredDataset
from freq_shortcuts.datasets.previews import images_preview, table_preview
from freq_shortcuts.experiments.filtered_sets import FilteredSets
from freq_shortcuts.images.export import write_class_folders
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.loading.specs import OWN_FILE, own_weights
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.report.page import PAGE, Report
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.verdicts.findings import by_urgency


class PictureFolderDataset(ScratchDataset):
    """A copy of planted images as PNG files, for other tools. Saving no images empties it."""

    def save(self, data: list[ImageSet]) -> None:
        if data or self._held.exists():
            write_class_folders(data[0] if data else None, self._held)


class ModelFileDataset(ScratchDataset):
    """A trained model for the user, in the folder `path` and in `copy_to`.

    A model of the user's own is written as its weights alone, under their own names.
    """

    def __init__(self, path: str, copy_to: str | None = None, metadata: Metadata = None) -> None:
        super().__init__(path, metadata)
        self._folders = [Path(path), *([Path(copy_to).expanduser()] if copy_to else [])]

    def save(self, data: Classifier) -> None:
        for folder in self._folders:
            if data.storable:
                data.save(file := folder / OWN_FILE)
            else:
                write_tensors(file := folder / "weights.safetensors", "weights", own_weights(data))
        self._held = file
        say(f"The new model: {file}")


class FilteredSetsDataset(StoredDataset):
    def load(self) -> FilteredSets:
        return FilteredSets.load(self.path)

    def save(self, data: FilteredSets) -> None:
        data.save(self.path)

    def preview(self) -> ImagePreview:
        sets = self.load()
        few = sets.images.inputs(torch.linspace(0, len(sets.images) - 1, 6).long())
        return images_preview(
            [sets.images.denormalise(filtered(few, m)) for m in sets.masks.values()]
        )


class AuditDataset(StoredDataset):
    def load(self) -> AuditResult:
        return AuditResult.load(self.path)

    def save(self, data: AuditResult) -> None:
        data.store(self.path)

    def preview(self) -> TablePreview:
        columns = ["class", "verdict", "severity", "paper_rule", "sentence"]
        return table_preview(by_urgency(self.load().verdicts)[columns].head(20))


class ReportDataset(StoredDataset):
    """Saves a `Report`, also in the folder `copy_to`, and loads the path of its page."""

    def __init__(
        self, filepath: str, copy_to: str | None = None, metadata: Metadata = None
    ) -> None:
        super().__init__(filepath, metadata)
        self._second = Path(copy_to).expanduser().absolute() if copy_to else None

    def load(self) -> Path:
        return (self._second or self.path) / PAGE

    def save(self, data: Report) -> None:
        data.save(self.path)
        if self._second:
            copy_result(self.path, self._second)

    def preview(self) -> ImagePreview:
        figures = sorted((self.path / "figures").glob("*.png"))
        content = min(figures, key=lambda path: path.stem != "overview").read_bytes()
        return ImagePreview(base64.b64encode(content).decode())
