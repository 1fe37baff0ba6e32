"""Images, models and labelled cases: what a user can bring."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from kedro_datasets._typing import ImagePreview, TablePreview

from freq_shortcuts.base.fingerprints import fingerprint
from freq_shortcuts.datasets.base import Metadata, SuppliableDataset
from freq_shortcuts.datasets.previews import class_rows, images_preview, table_preview
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.options import ImageOptions, Purpose
from freq_shortcuts.images.renditions import OodImages, open_ood_images
from freq_shortcuts.images.sources import open_images
from freq_shortcuts.loading.options import ModelOptions
from freq_shortcuts.loading.specs import load_classifier
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.verdicts.tuning import read_cases


class ImagesDataset(SuppliableDataset):
    """`options` and `purpose` say how to read the user's `source`."""

    def __init__(
        self, options: Mapping[str, Any] | None = None, purpose: Purpose = "test", **rest: Any
    ) -> None:
        super().__init__(**rest)
        self._options, self._purpose = options, purpose

    def read(self, location: str) -> ImageSource:
        options = ImageOptions.parse(self._options if self.supplied else None)
        return open_images(location, options, self._purpose)

    def preview(self) -> ImagePreview:
        images = self.load()
        return images_preview([] if images is None else class_rows(images))


class ClassifierDataset(SuppliableDataset):
    def __init__(self, options: Mapping[str, Any] | None = None, **rest: Any) -> None:
        super().__init__(**rest)
        self._options = options

    def read(self, location: str) -> Classifier:
        return load_classifier(
            location, ModelOptions.parse(self._options if self.supplied else None)
        )

    def preview(self) -> TablePreview:
        return table_preview(self.load().records.get("history", pd.DataFrame()))


class OodImagesDataset(SuppliableDataset):
    def __init__(
        self,
        source: str | None,
        class_map: Mapping[str, str] | str | None,
        metadata: Metadata = None,
    ) -> None:
        super().__init__(source=source, supplied=True, metadata=metadata)
        self._class_map = class_map

    def read(self, location: str) -> OodImages:
        return open_ood_images(location, self._class_map)


class CasesDataset(SuppliableDataset):
    def __init__(self, source: str | None, metadata: Metadata = None) -> None:
        super().__init__(source=source, supplied=True, metadata=metadata)

    def read(self, location: str) -> pd.DataFrame:
        return read_cases(Path(location).expanduser())

    def source_fingerprint(self) -> str | None:
        return None if self._given is None else fingerprint(self._given.to_dict("list"))
