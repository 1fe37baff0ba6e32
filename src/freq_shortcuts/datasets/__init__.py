"""The Kedro datasets of the catalog."""

from freq_shortcuts.datasets.base import OptionalDataset, ScratchDataset, SuppliableDataset
from freq_shortcuts.datasets.inputs import (
    CasesDataset,
    ClassifierDataset,
    ImagesDataset,
    OodImagesDataset,
)
from freq_shortcuts.datasets.results import (
    AuditDataset,
    FilteredSetsDataset,
    ModelFileDataset,
    PictureFolderDataset,
    ReportDataset,
)
from freq_shortcuts.datasets.studies import StudiesDataset

__all__ = [
    "AuditDataset",
    "CasesDataset",
    "ClassifierDataset",
    "FilteredSetsDataset",
    "ImagesDataset",
    "ModelFileDataset",
    "OodImagesDataset",
    "OptionalDataset",
    "PictureFolderDataset",
    "ReportDataset",
    "ScratchDataset",
    "StudiesDataset",
    "SuppliableDataset",
]
