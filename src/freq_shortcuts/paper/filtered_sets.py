"""Band-stop, low-pass and high-pass test sets, and a model's answers on them."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import pandas as pd
import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.spectrum.grid import FrequencyGrid
from freq_shortcuts.spectrum.masks import BandShape, band_numbers, low_pass
from freq_shortcuts.utils.config import Settings
from freq_shortcuts.utils.progress import progress
from freq_shortcuts.utils.storage import read_tensors, write_tensors

ORIGINAL = "original"


class FilteringSettings(Settings):
    shapes: tuple[BandShape, ...] = Field(default=("square",), min_length=1)
    cutoff: float = Field(default=0.25, gt=0, le=1)
    images_per_class: PositiveInt = 200


def band_stop_masks(grid: FrequencyGrid, shape: BandShape) -> dict[str, Tensor]:
    band, pairs = band_numbers(grid, shape), itertools.combinations(range(1, 5), 2)
    return {f"B{a}{b}": (band == a) | (band == b) for a, b in pairs}


def filter_masks(grid: FrequencyGrid, settings: FilteringSettings) -> dict[str, Tensor]:
    """`B13` keeps the square bands 1 and 3, and `B13_circular` the circular ones."""
    masks = {ORIGINAL: torch.ones(grid.count, dtype=torch.bool)}
    for shape in settings.shapes:
        suffix = "_circular" * (shape == "circular")
        masks |= {name + suffix: mask for name, mask in band_stop_masks(grid, shape).items()}
    low = low_pass(grid, settings.cutoff)
    return masks | {"low_pass": low, "high_pass": ~low}


@dataclass(frozen=True, eq=False)
class FilteredSets:
    """The images are held once, and filtered on demand."""

    images: ImageSet
    masks: dict[str, Tensor]

    def __getitem__(self, name: str) -> Tensor:
        """The test set `name` as the model takes it, `[N, C, H, W]`."""
        return filtered(self.images.inputs(), self.masks[name])

    def save(self, path: Path) -> None:
        images = self.images
        tensors = {"pixels": images.store[images.rows], "labels": images.labels}
        tensors["masks"] = torch.stack(list(self.masks.values()))
        content = {"sets": list(self.masks), "class_names": images.class_names}
        write_tensors(
            path, "filtered sets", tensors, content | {"mean": images.mean, "std": images.std}
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, content = read_tensors(path, "filtered sets")
        names, mean, std = (tuple(content[key]) for key in ("class_names", "mean", "std"))
        rows = torch.arange(len(tensors["labels"]))
        images = ImageSet(tensors["pixels"], rows, tensors["labels"], names, mean, std)
        return cls(images, dict(zip(content["sets"], tensors["masks"], strict=True)))


def confusion_counts(evaluator: Evaluator, sets: FilteredSets) -> pd.DataFrame:
    edits = {name: partial(filtered, keep=mask) for name, mask in sets.masks.items()}
    return edited_confusion(evaluator, sets.images, edits)


def edited_confusion(
    evaluator: Evaluator, images: ImageSet, edits: Mapping[str, Callable[[Tensor], Tensor]]
) -> pd.DataFrame:
    """`test_set`, `class`, `predicted`, `count`, for the cells that aren't empty."""
    names, tables = pd.Series([*images.class_names, "(another output)"]), []
    with progress("Classifying the filtered test sets", len(edits)) as advance:
        for name, edit in edits.items():
            answers = evaluator.edited(images, edit).argmax(1)
            pairs = torch.stack([images.labels, answers.clamp(max=len(names) - 1)])
            (true, predicted), counts = pairs.unique(dim=1, return_counts=True)
            cells = {
                "class": names[true.tolist()].array,
                "predicted": names[predicted.tolist()].array,
            }
            tables.append(pd.DataFrame({"test_set": name, **cells, "count": counts.numpy()}))
            advance(1)
    return pd.concat(tables, ignore_index=True)


def class_rates(confusion: pd.DataFrame) -> pd.DataFrame:
    """Recall (TPR), FPR, precision and F1 for each test set and class."""
    keys = ["test_set", "class"]
    size = confusion.groupby(keys, sort=False)["count"].sum()

    def total(cells: pd.DataFrame) -> pd.Series:
        answered = cells.groupby(["test_set", "predicted"])["count"].sum()
        return answered.rename_axis(keys).reindex(size.index, fill_value=0)

    hits, answers = total(confusion[confusion["class"] == confusion["predicted"]]), total(confusion)
    rates = {
        "recall": hits / size,
        "fpr": (answers - hits) / (size.groupby("test_set").transform("sum") - size),
        "precision": hits / answers.clip(lower=1),
        "f1": 2 * hits / (size + answers),
        "n_images": size,
    }
    return pd.DataFrame(rates).reset_index()


def relative_confusion(confusion: pd.DataFrame) -> pd.DataFrame:
    """`delta`: the change from the original set, in percent of the class. Cells left out are 0."""
    counts = confusion.set_index(["class", "predicted", "test_set"])["count"].unstack(fill_value=0)
    size = counts[ORIGINAL].groupby("class").transform("sum")
    names = [name for name in confusion["test_set"].unique() if name != ORIGINAL]
    delta = counts[names].sub(counts[ORIGINAL], axis=0).mul(100).div(size, axis=0)
    return delta.melt(value_name="delta", ignore_index=False).reset_index()[
        ["test_set", "class", "predicted", "delta"]
    ]
