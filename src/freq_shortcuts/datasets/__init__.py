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
    PictureFolderDataset,
    ReportDataset,
)

__all__ = [
    "AuditDataset",
    "CasesDataset",
    "ClassifierDataset",
    "FilteredSetsDataset",
    "ImagesDataset",
    "OodImagesDataset",
    "OptionalDataset",
    "PictureFolderDataset",
    "ReportDataset",
    "ScratchDataset",
    "SuppliableDataset",
]
