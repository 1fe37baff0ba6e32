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

ORIGINAL = "original"  # the name of the unfiltered test set
BANDS = (1, 2, 3, 4)  # as `band_numbers` numbers them, from the lowest frequencies
CIRCULAR_SUFFIX = "_circular"  # ends the name of a test set with circular bands
_OTHER_OUTPUT = "(another output)"  # the prediction of an output that is none of the classes


class FilteringSettings(Settings):
    """Which filtered test sets are made.

    Attributes:
        shapes: of the bands. Each shape gives a band-stop set for each pair of bands.
        cutoff: where the low-pass set ends and the high-pass begins, over the Nyquist radius.
        images_per_class: the most images of a class in each set.
    """

    shapes: tuple[BandShape, ...] = Field(default=("square",), min_length=1)
    cutoff: float = Field(default=0.25, gt=0, le=1)
    images_per_class: PositiveInt = 200


def band_stop_masks(grid: FrequencyGrid, shape: BandShape) -> dict[str, Tensor]:
    """Return a mask `[F]` for each pair of bands, by name: `B13` keeps the bands 1 and 3."""
    band = band_numbers(grid, shape)
    return {
        f"B{first}{second}": (band == first) | (band == second)
        for first, second in itertools.combinations(BANDS, 2)
    }


def filter_masks(grid: FrequencyGrid, settings: FilteringSettings) -> dict[str, Tensor]:
    """Return the mask `[F]` of the frequencies that each test set keeps, by the set's name.

    `B13` keeps the square bands 1 and 3, and `B13_circular` the circular ones.
    """
    masks = {ORIGINAL: torch.ones(grid.count, dtype=torch.bool)}
    for shape in settings.shapes:
        suffix = CIRCULAR_SUFFIX if shape == "circular" else ""
        masks |= {name + suffix: mask for name, mask in band_stop_masks(grid, shape).items()}
    low = low_pass(grid, settings.cutoff)
    return masks | {"low_pass": low, "high_pass": ~low}


@dataclass(frozen=True, eq=False)
class FilteredSets:
    """Test sets by name. The images are held once, and filtered by a set's mask on demand."""

    images: ImageSet
    masks: dict[str, Tensor]

    def __getitem__(self, name: str) -> Tensor:
        """Return the test set `name` as the model takes it, `[N, C, H, W]`."""
        return filtered(self.images.inputs(), self.masks[name])

    def save(self, path: Path) -> None:
        """Write the unfiltered images and the masks to one safetensors file."""
        images = self.images
        tensors = {
            "pixels": images.store[images.rows],
            "labels": images.labels,
            "masks": torch.stack(list(self.masks.values())),
        }
        content = {
            "sets": list(self.masks),
            "class_names": images.class_names,
            "mean": images.mean,
            "std": images.std,
        }
        write_tensors(path, "filtered sets", tensors, content)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Return the test sets that `save` wrote to `path`."""
        tensors, content = read_tensors(path, "filtered sets")
        images = ImageSet(
            store=tensors["pixels"],
            rows=torch.arange(len(tensors["labels"])),
            labels=tensors["labels"],
            class_names=tuple(content["class_names"]),
            mean=tuple(content["mean"]),
            std=tuple(content["std"]),
        )
        masks = dict(zip(content["sets"], tensors["masks"], strict=True))
        return cls(images, masks)


def confusion_counts(evaluator: Evaluator, sets: FilteredSets) -> pd.DataFrame:
    """Return the model's confusion matrix on each filtered set, as `edited_confusion` does."""
    edits = {name: partial(filtered, keep=mask) for name, mask in sets.masks.items()}
    return edited_confusion(evaluator, sets.images, edits)


def edited_confusion(
    evaluator: Evaluator, images: ImageSet, edits: Mapping[str, Callable[[Tensor], Tensor]]
) -> pd.DataFrame:
    """Return the model's confusion matrix under each edit, with a row for each cell that isn't 0.

    The columns are `test_set`, which is the edit's name, `class`, `predicted` and `count`.
    """
    names = pd.Series([*images.class_names, _OTHER_OUTPUT])
    tables = []
    with progress("Classifying the filtered test sets", len(edits)) as advance:
        for test_set, edit in edits.items():
            predictions = evaluator.edited(images, edit).argmax(1)
            predictions = predictions.clamp(max=len(names) - 1)  # all other outputs count as one
            pairs = torch.stack([images.labels, predictions])
            (true, predicted), counts = pairs.unique(dim=1, return_counts=True)
            columns = {
                "test_set": test_set,
                "class": names[true.tolist()].array,
                "predicted": names[predicted.tolist()].array,
                "count": counts.numpy(),
            }
            tables.append(pd.DataFrame(columns))
            advance(1)
    return pd.concat(tables, ignore_index=True)


def class_rates(confusion: pd.DataFrame) -> pd.DataFrame:
    """Return the recall (TPR), FPR, precision and F1 for each test set and class.

    `confusion` is as from `edited_confusion`.
    """
    keys = ["test_set", "class"]
    support = confusion.groupby(keys, sort=False)["count"].sum()

    def count_predictions(cells: pd.DataFrame) -> pd.Series:
        """Return how often each class is predicted in `cells`, with the index of `support`."""
        counts = cells.groupby(["test_set", "predicted"])["count"].sum()
        return counts.rename_axis(keys).reindex(support.index, fill_value=0)

    true_positives = count_predictions(confusion[confusion["class"] == confusion["predicted"]])
    predictions = count_predictions(confusion)
    negatives = support.groupby("test_set").transform("sum") - support
    rates = {
        "recall": true_positives / support,
        "fpr": (predictions - true_positives) / negatives,
        "precision": true_positives / predictions.clip(lower=1),
        "f1": 2 * true_positives / (support + predictions),
        "n_images": support,
    }
    return pd.DataFrame(rates).reset_index()


def relative_confusion(confusion: pd.DataFrame) -> pd.DataFrame:
    """Return each cell's change from the original set as `delta`, in percent of the true class.

    `confusion` is as from `edited_confusion`. Cells that are left out are 0.
    """
    # A row for each cell of the matrix, and a column for each test set.
    counts = confusion.set_index(["class", "predicted", "test_set"])["count"].unstack(fill_value=0)
    support = counts[ORIGINAL].groupby("class").transform("sum")
    edited_sets = [name for name in confusion["test_set"].unique() if name != ORIGINAL]
    changes = counts[edited_sets].sub(counts[ORIGINAL], axis=0)
    deltas = changes.mul(100).div(support, axis=0)
    table = deltas.melt(value_name="delta", ignore_index=False).reset_index()
    return table[["test_set", "class", "predicted", "delta"]]
